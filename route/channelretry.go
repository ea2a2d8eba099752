package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/backoff"
	"github.com/caravan/caravan/internal/origin"
)

// A RetryStrategy says how the wait changes from one retry to the next.
type RetryStrategy string

// The strategies of [ChannelRetry].
const (
	ConstantDelay    RetryStrategy = "CONSTANT"
	ExponentialDelay RetryStrategy = "EXPONENTIAL" // each wait is twice the one before
)

type retrySettings struct {
	uri             string
	attempts        int
	delay, maxDelay time.Duration
	strategy        RetryStrategy
	retriable       []errorhandler.Matcher
	retriableRefs   []string
}

// ChannelRetry sends the original of a failed message to a retry channel, and goes
// on with the next. The engine reads that channel, and returns each message, once
// it is due, to the route or split block that it failed in. A message that has used
// up its attempts, or whose error is not retriable, goes to the failure channel.
//
// The retry channel is an endpoint of a broker, or a queue:. It may be "" if
// MaximumAttempts is 0. The failure channel is as for [DeadLetterChannel].
func ChannelRetry(retryURI, failureURI string) *ErrorHandler {
	h := newErrorHandler(channelRetry, failureURI, callSite())
	h.retry = &retrySettings{uri: retryURI, attempts: 1, delay: time.Second, strategy: ConstantDelay}
	return h
}

// MaximumAttempts is how often a [ChannelRetry] tries again after the first
// delivery. The default is 1, and 0 goes straight to the failure channel.
func (h *ErrorHandler) MaximumAttempts(n int) *ErrorHandler {
	h.retrying().attempts = n
	return h
}

// RetryDelay is a [ChannelRetry]'s first wait. The default is 1 s.
func (h *ErrorHandler) RetryDelay(d time.Duration) *ErrorHandler {
	h.retrying().delay = d
	return h
}

// MaximumRetryDelay caps a [ChannelRetry]'s wait. The default is 1 s, or the first wait if that is longer.
func (h *ErrorHandler) MaximumRetryDelay(d time.Duration) *ErrorHandler {
	h.retrying().maxDelay = d
	return h
}

// RetryStrategy sets a [ChannelRetry]'s strategy. The default is [ConstantDelay].
func (h *ErrorHandler) RetryStrategy(strategy RetryStrategy) *ErrorHandler {
	h.retrying().strategy = strategy
	return h
}

// RetriableErrors has a [ChannelRetry] try again only after the errors that one of
// the matchers selects. With none, that is all but the permanent ones.
func (h *ErrorHandler) RetriableErrors(matchers ...errorhandler.Matcher) *ErrorHandler {
	h.retrying().retriable = append(h.retrying().retriable, matchers...)
	return h
}

// RetriableErrorRefs is RetriableErrors for matchers that are bound to the engine.
func (h *ErrorHandler) RetriableErrorRefs(names ...string) *ErrorHandler {
	h.retrying().retriableRefs = append(h.retrying().retriableRefs, names...)
	return h
}

// retrying gives settings to a handler of any kind, so that compilation finds the misuse.
func (h *ErrorHandler) retrying() *retrySettings {
	h.retry = cmp.Or(h.retry, &retrySettings{})
	return h.retry
}

func (d *retrySettings) validate() error {
	var mistakes []error
	check := func(ok bool, format string, values ...any) {
		if !ok {
			mistakes = append(mistakes, fmt.Errorf(format, values...))
		}
	}
	check(d.attempts >= 0, "the maximum attempts are %d, and must be 0 or more", d.attempts)
	check(d.delay >= 0, "the delay is %v, and cannot be negative", d.delay)
	check(d.maxDelay == 0 || d.maxDelay >= d.delay, "the maximum delay, %v, is shorter than the delay, %v", d.maxDelay, d.delay)
	check(d.strategy == ConstantDelay || d.strategy == ExponentialDelay, "the strategy is %q, and must be CONSTANT or EXPONENTIAL", d.strategy)
	check(d.uri != "" || d.attempts == 0, "it has no retry channel; name one, or set the maximum attempts to 0")
	check(!slices.ContainsFunc(d.retriable, errorhandler.Matcher.IsZero), "a matcher was made from nil")
	return errors.Join(mistakes...)
}

func (d *retrySettings) compile(s *scope, failed outlet) *retrier {
	const label = string(channelRetry)
	s.mistake(label, d.validate())
	r := &retrier{
		attempts: d.attempts, retriable: slices.Clone(d.retriable), failed: failed,
		waits: backoff.Policy{First: d.delay, Max: cmp.Or(d.maxDelay, max(time.Second, d.delay))},
	}
	if d.strategy == ExponentialDelay {
		r.waits.Multiplier = 2
	}
	for _, name := range d.retriableRefs {
		matcher, err := component.Lookup[errorhandler.Matcher](s, name)
		s.mistake(label, err)
		r.retriable = append(r.retriable, matcher)
	}
	if r.again = failed; d.uri != "" {
		r.open(s, d.uri)
	}
	return r
}

// A retrier is a compiled ChannelRetry, for one route.
type retrier struct {
	attempts      int
	waits         backoff.Policy
	retriable     []errorhandler.Matcher
	again, failed outlet
}

func (r *retrier) open(s *scope, uri string) {
	destination, e, label := endpoint[component.Destination](s, string(channelRetry), s.advisedDestination(uri))
	if e == nil {
		return
	}
	channel, ok := destination.(component.Channel)
	if !ok {
		s.mistake(label, fmt.Errorf("a %s: endpoint cannot be a retry channel; use a queue: or a broker", e.Scheme))
		return
	}
	e.Step = s.stepKey("retry " + e.String())
	send, retries, err := channel.NewRetryChannel(e)
	switch {
	case err != nil:
		s.mistake(label, err)
	case s.byAddress[retries.Address()] != nil:
		s.mistake(label, fmt.Errorf("the route at %s reads the retry channel, which is the engine's to read", s.byAddress[retries.Address()].site))
	case e.String() == r.failed.address:
		s.mistake(label, errors.New("the retry channel is also the failure channel"))
	case s.retryChannelDiffers(e.String(), retries):
		s.mistake(label, errors.New("another retry channel has this name, with another server or consumer group; give each a name of its own"))
	default:
		r.again = s.newOutlet(destination, label, e, send)
		path := &returnPath{program: s.program, stray: r.giveUpOnStray, endpoint: e.String()}
		if !r.again.typed {
			path.returned = s.returnedFrom(retries.Address())
		}
		s.addReturnRoute(retries, path)
	}
}

// retryChannelDiffers finds one that would be read twice, by two groups, or not at
// all, since the engine has one reader for each address.
func (s *scope) retryChannelDiffers(endpoint string, retries component.Consumer) bool {
	serverOf := func(c component.Consumer) string {
		if remote, ok := c.(component.Remote); ok {
			return remote.Server()
		}
		return ""
	}
	return slices.ContainsFunc(s.routes, func(other *compiledRoute) bool {
		if other.address == retries.Address() {
			return other.returns != nil && serverOf(other.consumer) != serverOf(retries)
		}
		return other.returns != nil && other.returns.endpoint == endpoint
	})
}

// deadLetter is the [errorhandler.Handler]'s DeadLetter.
func (r *retrier) deadLetter(ctx context.Context, ex *caravan.Exchange) (caravan.Outcome, error) {
	if r.again.declines(ctx, ex) {
		return caravan.Failed, nil
	}
	if note, found := r.again.program.noteOn(ctx, ex); found { // it has failed ahead of its steps
		return note.Outcome, r.again.program.resendLetter(ctx, ex, note)
	}
	letter, replayable, err := newLetter(ctx, ex, r.again)
	if err != nil {
		return caravan.Failed, err
	}
	// The count is the replay's. A header could be left from the route that sent us the message.
	retries := 0
	if replay := origin.Replaying(ctx); replay != nil {
		retries, letter.FirstFailure = replay.Retries, replay.FirstFailure
	}
	if retries >= r.attempts || !r.isRetriable(ex.Err()) || !replayable {
		letter.Retries = &retries
		return caravan.DeadLettered, r.failed.post(ctx, ex, letter, caravan.DeadLettered)
	}

	wait := r.waits.Wait(retries + 1)
	if asked, ok := errorhandler.RetryAfter(ex.Err()); ok {
		wait = max(wait, asked)
	}
	letter.Retries, letter.Due = new(retries+1), new(time.Now().Add(wait+time.Millisecond-1).UnixMilli())

	// Each hop is a send of its own, which the channel must not drop as a repeat of the last.
	return caravan.Retrying, ex.Within(ctx, "retry "+strconv.Itoa(retries), func(ctx context.Context, ex *caravan.Exchange) error {
		return r.again.post(ctx, ex, letter, caravan.Retrying)
	})
}

func (r *retrier) isRetriable(err error) bool {
	return !errorhandler.IsPermanent(err) && errorhandler.MatchesAny(r.retriable, err)
}

// giveUpOnStray sends a message on as it came, so that a program which has its route and its secret can still replay it.
func (r *retrier) giveUpOnStray(ctx context.Context, ex *caravan.Exchange, failure *caravan.Failure) error {
	ex.SetFailure(failure)
	ex.SetHeader(caravan.HeaderDue, nil)
	ex.SetHeader(caravan.HeaderCause, causeOf(failure))
	err := r.failed.send(ctx, ex)
	if err != nil {
		ex.SetFailure(nil)
		return fmt.Errorf("%w; then the failure channel could not be written: %w", failure.Cause, err)
	}
	failure.Outcome = caravan.DeadLettered
	return nil
}
