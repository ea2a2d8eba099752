package route

import (
	"time"

	"github.com/caravan/caravan"
)

// An Event is something that happened in an engine; see [WithListener]. Fields
// that do not apply to its kind are empty.
type Event struct {
	Kind      EventKind
	Time      time.Time
	RouteID   string
	Input     string // its name within its source, such as a file's
	MessageID string
	Outcome   caravan.Outcome
	Err       error // of a step's event, a *caravan.Failure
}

// An EventKind says what an [Event] is about.
type EventKind string

// The kinds of event.
const (
	EngineStarted   EventKind = "engine started"
	EngineStopping  EventKind = "engine stopping"
	EngineStopped   EventKind = "engine stopped"
	RouteStarted    EventKind = "route started"
	RouteStopped    EventKind = "route stopped"
	RoutePaused     EventKind = "route paused"
	RouteResumed    EventKind = "route resumed"
	ArrivalMissed   EventKind = "arrival missed"   // see [Route.ExpectArrival]
	InputEnded      EventKind = "input ended"      // an input had its turn, was skipped or held, or an operator acted on it
	StepRedelivered EventKind = "step redelivered" // a step that failed is about to be called again
	StepFailed      EventKind = "step failed"      // for good; Outcome says what was done about it
	DuplicateFound  EventKind = "duplicate found"  // by an IdempotentConsumer
	SourceTroubled  EventKind = "source troubled"  // a poll, a download or a move failed
)

func (e *Engine) emit(event Event) {
	for _, listen := range e.listeners {
		event.Time = time.Now()
		e.tell(listen, event)
	}
}

// tell keeps a listener's panic from deciding the fate of a message.
func (e *Engine) tell(listen func(Event), event Event) {
	defer func() {
		if value := recover(); value != nil {
			e.logger.Error("A listener panicked", "event", event.Kind, "panic", value)
		}
	}()
	listen(event)
}

func (r *compiledRoute) emit(event Event) {
	event.RouteID = r.id
	r.engine.emit(event)
}

func (r *compiledRoute) redelivering(ex *caravan.Exchange) {
	r.tally.redeliveries.Add(1)
	r.emit(Event{Kind: StepRedelivered, MessageID: ex.ID(), Err: ex.Failure()})
}

func (r *compiledRoute) concluded(ex *caravan.Exchange) {
	if ex.Failure().Outcome == caravan.Continued {
		r.tally.continued.Add(1)
	}
	r.emit(Event{Kind: StepFailed, MessageID: ex.ID(), Outcome: ex.Failure().Outcome, Err: ex.Failure()})
}
