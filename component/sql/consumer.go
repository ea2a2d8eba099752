package sql

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/sqldb"
	"github.com/caravan/caravan/state"
)

var (
	pollBackoff = backoff.Policy{First: time.Second, Multiplier: 2, Max: time.Minute, Jitter: 0.1}
	rowBackoff  = backoff.Policy{First: time.Second, Multiplier: 2, Max: 5 * time.Minute, Jitter: 0.1}
)

type consumer struct {
	source                     source
	onConsume, onConsumeFailed string
	keyColumns                 string
	delay                      time.Duration
	maxMessages                int

	address          string
	state            *state.State
	logger           *slog.Logger
	db               *sqldb.Database
	query            *statement
	consumed, failed *statement // may be nil
	keys             []string
}

var _ component.Poller = (*consumer)(nil)

func (c *consumer) declare() []component.Option {
	return append(c.source.declare(),
		component.Text(&c.onConsume, "onConsume", "", "A statement that takes a row out of the query, run once its work is durable."),
		component.Text(&c.onConsumeFailed, "onConsumeFailed", "", "A statement that is run each time a row fails unhandled."),
		component.Text(&c.keyColumns, "keyColumns", "", "The columns, with commas, that tell rows apart. By default all do."),
		component.Duration(&c.delay, "delay", "500", "The wait after each poll."),
		component.Int(&c.maxMessages, "maxMessagesPerPoll", "0", 0, math.MaxInt, "How many new rows one poll delivers, and how many that failed before. 0 is all."),
	)
}

// NewConsumer implements [component.Source].
func (c *Component) NewConsumer(endpoint *component.Endpoint) (component.Consumer, error) {
	made := &consumer{address: "sql:" + strings.Join(strings.Fields(endpoint.Path), " "), state: endpoint.State, logger: endpoint.Logger}
	mistakes := []error{endpoint.Decode(made.declare()...)}
	var err error
	if made.db, err = c.database(endpoint, made.source); err != nil {
		return nil, errors.Join(append(mistakes, err)...)
	}
	if name, given := endpoint.Parameter("dataSource"); given {
		made.address += " on " + name
	}
	for column := range strings.SplitSeq(made.keyColumns, ",") {
		if column = strings.TrimSpace(column); column != "" {
			made.keys = append(made.keys, column)
		}
	}

	made.query, err = parseStatement(endpoint.Path, made.db.Kind, endpoint.Scope.Simple)
	if err == nil && !made.query.readOnly() {
		err = errors.New("a source needs a query that only reads, or a crash would lose its rows; change them in onConsume")
	}
	mistakes = append(mistakes, err)
	follower := func(option, text string) *statement {
		if text == "" {
			return nil
		}
		s, err := parseStatement(text, made.db.Kind, endpoint.Scope.Simple)
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("option %s: %w", option, err))
		}
		return s
	}
	made.consumed, made.failed = follower("onConsume", made.onConsume), follower("onConsumeFailed", made.onConsumeFailed)
	return made, errors.Join(mistakes...)
}

func (c *consumer) Address() string { return c.address }

func (*consumer) Polls() {}

func (c *consumer) Consume(ctx context.Context, intake component.Intake) {
	s := &session{consumer: c, intake: intake}
	if intake.Once() {
		s.hadTurn = map[string]bool{}
	}
	for failures, wait := 0, time.Duration(0); intake.Once() || s.awaitPoll(ctx, wait); {
		more, err := s.poll(ctx)
		switch {
		case s.stopped(ctx):
			return
		case err != nil:
			intake.Trouble("", fmt.Errorf("poll: %w", err))
			failures++
			wait = max(c.delay, pollBackoff.Wait(failures))
		default:
			intake.Recovered("")
			failures, wait = 0, max(c.delay, time.Millisecond)
		}
		if intake.Once() && (err != nil || !more) {
			return
		}
	}
}

// awaitPoll reports false if the intake stops first.
func (s *session) awaitPoll(ctx context.Context, wait time.Duration) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-s.intake.Stopping():
			return false
		case <-s.intake.PollAsked():
			return true
		case <-timer.C:
		}
		if wait = s.intake.OffSchedule(); wait == 0 {
			return true
		}
		timer.Reset(wait)
	}
}

func (c *consumer) read(ctx context.Context) (found rows, err error) {
	text, values, err := c.query.bind(caravan.NewExchange(nil))
	if err != nil {
		return found, err
	}
	err = c.db.Alone(ctx, true, func() error {
		result, err := c.source.query(ctx, c.db.Pool, c.db.Kind, text, values)
		found.spool = result.Rows
		return err
	})
	return found, err
}
