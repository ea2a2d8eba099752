package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/codec"
	"github.com/caravan/caravan/internal/progress"
)

// An Operator reads and changes the entries of any [Store], with their headers and
// bodies as Go values. It is safe for concurrent use.
//
// For the queues of an engine, get it from route.Engine.Queues: that one also knows
// the engine's types, and drops an entry's split progress along with the entry.
type Operator struct {
	store Store
	host  Host
}

// A Host is the state that entries are worked on with. A *state.State is one.
type Host interface {
	Codec() *codec.Codec

	// EntryMessageID returns the id under which an entry runs, which an edit may change.
	EntryMessageID(ctx context.Context, entry *Entry) (string, error)

	// DropEntryNotes removes the journal of an entry that will not run again.
	DropEntryNotes(ctx context.Context, entry *Entry) error
}

// NewOperator returns an operator of store. The host is nil for a store that no engine works on.
func NewOperator(store Store, host Host) *Operator {
	if host == nil {
		host = new(noHost)
	}
	return &Operator{store, host}
}

type noHost struct{ codec codec.Codec }

func (h *noHost) Codec() *codec.Codec { return &h.codec }

func (*noHost) EntryMessageID(ctx context.Context, entry *Entry) (string, error) {
	return progress.IDAfterEdits(ctx, caravan.NewUnit(caravan.Input{}).Journal(), entry.ID, entry.Revision)
}

func (*noHost) DropEntryNotes(context.Context, *Entry) error { return nil }

var queueName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,79}$`) })

// CheckQueueName refuses a name that an endpoint could not read.
func CheckQueueName(name string) error {
	if queueName().MatchString(name) {
		return nil
	}
	return fmt.Errorf("%w: a queue's name is 1 to 80 letters, digits, _, - and ., and starts with neither - nor a dot", ErrInvalid)
}

// Store returns the store, for entries' bytes as they are kept.
func (o *Operator) Store() Store { return o.store }

// Queues is [Store.Queues].
func (o *Operator) Queues(ctx context.Context) ([]Queue, error) { return o.store.Queues(ctx) }

// List is [Store.List]. See also [Operator.Entries].
func (o *Operator) List(ctx context.Context, f Filter) (Page, error) { return o.store.List(ctx, f) }

// Get is [Store.Get].
func (o *Operator) Get(ctx context.Context, key Key) (Entry, error) { return o.store.Get(ctx, key) }

// Headers returns an entry's headers, which Interlok calls its metadata.
func (o *Operator) Headers(ctx context.Context, key Key) (map[string]any, error) {
	headers, err := o.headers(ctx, key)
	if err != nil {
		return nil, err
	}
	return maps.Collect(headers.All()), nil
}

func (o *Operator) headers(ctx context.Context, key Key) (codec.Headers, error) {
	data, err := o.store.Headers(ctx, key)
	if err != nil {
		return nil, err
	}
	return o.host.Codec().DecodeHeaders(data)
}

// Body returns an entry's body as it was sent. A [caravan.Stream] is not loaded, and
// can be read until the entry is done. A value whose type this process has not met
// is a [caravan.Encoded].
func (o *Operator) Body(ctx context.Context, key Key) (any, error) {
	entry, err := o.store.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return o.body(ctx, &entry)
}

func (o *Operator) body(ctx context.Context, entry *Entry) (any, error) {
	if entry.Status == Done {
		return nil, ErrDone
	}
	return o.host.Codec().DecodeBody(codec.Body{Type: entry.BodyType, Stream: Content(ctx, o.store, entry)})
}

// Content returns the bytes of an entry's body, unloaded. They outlive ctx, and not the entry.
func Content(ctx context.Context, store Store, entry *Entry) caravan.Stream {
	return &content{context.WithoutCancel(ctx), store, entry.Key, entry.Size}
}

type content struct {
	ctx   context.Context
	store Store
	key   Key
	size  int64
}

func (c *content) Open() (io.ReadCloser, error) { return c.store.Body(c.ctx, c.key) }

func (c *content) Size() int64 { return c.size }

// A Correction changes an entry's message. What is nil in it stays as it is.
type Correction struct {
	// Headers are set, or removed where the value is nil. Names ignore case.
	Headers map[string]any

	// ReplaceHeaders first removes all but the one that says where a replay enters.
	ReplaceHeaders bool

	Body any

	// Content, in place of Body, is new bytes for a body that is a string, bytes or a
	// stream. The body keeps its type and its charset.
	Content io.Reader

	// Revision, if set, is the one that the entry must have.
	Revision *int
}

// Edit corrects an entry and raises its revision. It then runs as a new message, with
// an id of its own, so that no destination drops it as a repeat of the old one.
func (o *Operator) Edit(ctx context.Context, key Key, c Correction) error {
	entry, err := o.store.Get(ctx, key)
	if err != nil {
		return err
	}
	edit := Edit{Body: c.Content, BodyType: entry.BodyType, IfRevision: cmp.Or(c.Revision, &entry.Revision)}
	if edit.Headers, err = o.correctedHeaders(ctx, key, c); err != nil {
		return err
	}
	switch {
	case c.Content != nil && (c.Body != nil || entry.BodyType == codec.TypeValue):
		return fmt.Errorf("%w: Content is for a body that is a string, bytes or a stream, and goes without Body", ErrInvalid)
	case c.Content != nil && entry.BodyType == codec.TypeNil:
		edit.BodyType = codec.TypeText
	case c.Body != nil:
		var body io.ReadCloser
		if edit.BodyType, body, err = o.open(c.Body); err != nil {
			return err
		}
		defer body.Close()
		edit.Body = body
	}
	return o.store.Edit(ctx, key, edit)
}

func (o *Operator) correctedHeaders(ctx context.Context, key Key, c Correction) (*[]byte, error) {
	if len(c.Headers) == 0 && !c.ReplaceHeaders {
		return nil, nil
	}
	headers, err := o.headers(ctx, key)
	if err != nil && !c.ReplaceHeaders { // which is the way to mend damaged ones
		return nil, err
	}
	if c.ReplaceHeaders {
		headers = slices.DeleteFunc(headers, func(h codec.Header) bool { return !strings.EqualFold(h.Name, caravan.HeaderOrigin) })
	}
	data, err := o.encodeHeaders(headers, c.Headers)
	return &data, err
}

func (o *Operator) encodeHeaders(headers codec.Headers, changes map[string]any) ([]byte, error) {
	data, err := o.host.Codec().EncodeHeaders(changed(headers, changes).All())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return data, nil
}

func changed(headers codec.Headers, changes map[string]any) codec.Headers {
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		headers = slices.DeleteFunc(headers, func(h codec.Header) bool { return strings.EqualFold(h.Name, name) })
		if value := changes[name]; value != nil {
			headers = append(headers, codec.Header{Name: name, Value: value})
		}
	}
	return headers
}

func (o *Operator) open(body any) (bodyType string, _ io.ReadCloser, _ error) {
	encoded, err := o.host.Codec().EncodeBody(caravan.NewExchange(body).Body()) // which makes a stream of a reader
	if err != nil {
		return "", nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	r, err := encoded.Content().Open()
	return encoded.Type, r, err
}

// Retry has an entry tried now, or a dead letter replayed. It fails with [ErrRunning] or [ErrDone].
func (o *Operator) Retry(ctx context.Context, key Key) error { return o.store.Retry(ctx, key) }

// EditAndRetry is [Operator.Edit] and then [Operator.Retry].
func (o *Operator) EditAndRetry(ctx context.Context, key Key, c Correction) error {
	if err := o.Edit(ctx, key, c); err != nil {
		return err
	}
	err := o.Retry(ctx, key)
	if errors.Is(err, ErrRunning) || errors.Is(err, ErrDone) {
		return nil // it came due in between, and was taken as corrected
	}
	return err
}

// Move puts an entry in another queue, with its status. A parked one stays parked until it is retried.
func (o *Operator) Move(ctx context.Context, key Key, queue string) error {
	if err := CheckQueueName(queue); err != nil {
		return err
	}
	return o.store.Move(ctx, key, queue)
}

// Resolve closes an entry that was dealt with by other means. Its record stays, and still drops a repeat.
func (o *Operator) Resolve(ctx context.Context, key Key) error {
	return o.end(ctx, key, o.store.Resolve)
}

// Delete removes an entry without a trace, so that the same send would be stored again.
func (o *Operator) Delete(ctx context.Context, key Key) error { return o.end(ctx, key, o.store.Delete) }

func (o *Operator) end(ctx context.Context, key Key, end func(context.Context, Key) error) error {
	entry, err := o.store.Get(ctx, key)
	if err == nil {
		err = end(ctx, key)
	}
	if err == nil {
		_ = o.host.DropEntryNotes(ctx, &entry) // notes that stay take room, and are never read again
	}
	return err
}

var notDone = []Status{Waiting, InFlight, Failed, AwaitingAck, Parked}

func withDefaults(f Filter) Filter {
	if len(f.Statuses) == 0 {
		f.Statuses = notDone
	}
	f.Limit = min(cmp.Or(f.Limit, MaxBatch), MaxBatch)
	return f
}
