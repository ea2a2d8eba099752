package multicast

import (
	"context"
	"fmt"
	"io"
	"reflect"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/aggregate"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/codec"
	"github.com/caravan/caravan/internal/progress"
)

// The size of the largest result that is kept. Those of all unfinished parts of a
// split are in one note.
const (
	largestResult     = 256 << 10
	largestPartResult = 4 << 10
)

// A storedResult is what a branch changed in its copy.
type storedResult struct {
	Type    string `json:"type,omitempty"` // of the body; empty if that is unchanged
	Body    []byte `json:"body,omitempty"`
	Headers []byte `json:"headers,omitempty"`
}

var errResultLost = fmt.Errorf("%w: a branch finished in an earlier turn, and its result was too large, or of a type that cannot be stored. "+
	"If the branches may run twice, add route.Repeatable(); or release the input (caravan file release, or Engine.Release) to run it from its start", progress.ErrCannotResume)

// A lostBody fails whatever reads it.
type lostBody struct{}

func (lostBody) Open() (io.ReadCloser, error) { return nil, errResultLost }

// entryOf takes the message that the branch started with.
func (p *Plan) entryOf(ctx context.Context, i int, e end, start caravan.Message) entry {
	if !e.passed {
		return entry{Failed: true}
	}
	if p.Strategy == aggregate.UseOriginal() {
		return entry{}
	}
	limit := largestResult
	if e.ex.IsPart() {
		limit = largestPartResult
	}
	if p.Strategy == aggregate.UseLatest() && i < len(p.Branches)-1 {
		limit = largestPartResult // it is needed only if all later branches fail
	}
	kept := entry{Carried: e.ex.Bearing().Carried, HeadersLost: true}
	_ = errorhandler.Call(ctx, e.ex, func(context.Context, *caravan.Exchange) error { // a value that panics is one that cannot be kept
		p.store(&kept, e.ex, start, limit)
		return nil
	})
	return kept
}

const propertyKept = "CamelBranchKept"

// IsKept reports whether ex is a branch that has ended, and whose message can do without running it when it comes again.
func IsKept(ex *caravan.Exchange) bool { return ex.Property(propertyKept) != nil }

func (p *Plan) markIfKept(i int, ex *caravan.Exchange, e entry) {
	unneeded := p.Strategy == aggregate.UseOriginal() || p.Strategy == aggregate.UseLatest() && i < len(p.Branches)-1
	if ex.Unit().Durable() && (e.Result != nil || unneeded) {
		ex.SetProperty(propertyKept, true)
	}
}

func changedHeaders(ex *caravan.Exchange, start caravan.Message) (changed codec.Headers) {
	for name, value := range ex.Headers() {
		if !isSame(value, start.Header(name)) {
			changed = append(changed, codec.Header{Name: name, Value: value})
		}
	}
	for name := range start.Headers() {
		if ex.Header(name) == nil {
			changed = append(changed, codec.Header{Name: name})
		}
	}
	return changed
}

// store puts as much of a result into its entry as can be kept and used.
func (s *Step) store(e *entry, ex *caravan.Exchange, start caravan.Message, limit int) {
	headers, err := s.codec.EncodeHeaders(changedHeaders(ex, start).All())
	if err != nil || len(headers) > limit {
		return
	}
	result := &storedResult{Headers: headers}
	if !isSame(ex.Body(), start.Body()) {
		result.Type, result.Body, err = s.encodeBody(ex.Body(), limit)
	}
	if e.HeadersLost = false; err == nil && len(headers)+len(result.Body) <= limit {
		e.Result = result
	} else if s.Strategy == aggregate.UseLatest() {
		e.Headers = headers
	}
}

// encodeBody reads no more of a stream than shows it to be past the limit.
func (s *Step) encodeBody(body any, limit int) (typeName string, content []byte, err error) {
	encoded, err := s.codec.EncodeBody(body)
	if err != nil {
		return "", nil, err
	}
	r, err := encoded.Content().Open()
	if err != nil {
		return "", nil, err
	}
	defer r.Close()
	content, err = io.ReadAll(io.LimitReader(r, int64(limit)+1))
	return encoded.Type, content, err
}

func isSame(a, b any) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	switch {
	case a == nil || b == nil || x.Type() != y.Type():
		return a == nil && b == nil
	case x.Kind() == reflect.Slice || x.Kind() == reflect.Map:
		return x.UnsafePointer() == y.UnsafePointer() && x.Len() == y.Len()
	}
	return x.Comparable() && x.Equal(y)
}

// resultOf returns the result of a branch that finished in an earlier turn.
func (t *turn) resultOf(i int, isLatest bool) (caravan.Message, error) {
	earlier := t.ledger.earlier[t.Branches[i].Name]
	stored, result := earlier.Result, t.parent.Message()
	switch {
	case stored != nil:
	case t.Strategy == aggregate.UseOriginal(), t.Strategy == aggregate.UseLatest() && (!earlier.HeadersLost || !isLatest):
		stored, result = &storedResult{Headers: earlier.Headers}, result.WithBody(lostBody{}) // which most routes never look at
	default:
		return result, errResultLost
	}
	headers, err := t.codec.DecodeHeaders(stored.Headers)
	for name, value := range headers.All() {
		result = result.WithHeader(name, value)
	}
	if err != nil || stored.Type == "" {
		return result, err
	}
	body, err := t.codec.DecodeBody(codec.Body{Type: stored.Type, Bytes: stored.Body})
	return result.WithBody(body), err
}
