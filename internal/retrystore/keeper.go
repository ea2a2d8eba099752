package retrystore

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"sync"
	"time"

	"github.com/caravan/caravan/retry"
)

// A Keeper holds the contents of a store whose records are in memory, and may
// make all of it durable. Save, SaveAck and Content are never called beside
// each other. The methods of Blobs may be called at any time.
//
// Discard is also called for a blob whose record Save has failed to save or has
// removed, and must then do no harm.
type Keeper interface {
	// Save makes a change, or if it fails, none.
	Save(c Change) error

	// Content returns a copy of what was last saved for a record that is not done.
	// It leaves out the body if the record has a blob.
	Content(r *Record) (Content, error)

	// SaveAck keeps an acknowledgement that came early. With the zero time, it removes it.
	SaveAck(ackID string, until time.Time) error

	Blobs
}

// Kept is what a [Keeper] had saved when its process ended.
type Kept struct {
	// Records have distinct keys. Each needs its Shelf (see [ShelfOf]), and a Blob of
	// any name if its Size is above retry.MaxSmallBody. One that has no Sequence, or
	// that of another, gets one from its Created time. Those in flight count a crash.
	Records []*Record
	Acks    map[string]time.Time
}

// heap is the Keeper that keeps nothing beyond the process.
type heap struct {
	contents map[int64]Content
	blobs    sync.Map // of []byte
}

func (h *heap) Save(c Change) error {
	if c.Content != nil {
		h.contents[c.New.Sequence] = c.Content.Clone()
	} else if c.Old != nil && !c.New.HasContent() {
		delete(h.contents, c.Old.Sequence)
	}
	return nil
}

// Clone returns a copy that shares no memory.
func (c Content) Clone() Content {
	return Content{Headers: append([]byte(nil), c.Headers...), Body: append([]byte(nil), c.Body...)}
}

func (h *heap) Content(r *Record) (Content, error) { return h.contents[r.Sequence].Clone(), nil }

func (*heap) SaveAck(string, time.Time) error { return nil }

func (h *heap) Stage(_ context.Context, body io.Reader) (string, int64, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return "", 0, err
	}
	name := rand.Text()
	h.blobs.Store(name, data)
	return name, int64(len(data)), nil
}

func (h *heap) Open(_ context.Context, r *Record) (io.ReadCloser, error) {
	value, _ := h.blobs.Load(r.Blob)
	data, found := value.([]byte)
	if !found {
		return nil, retry.ErrNotFound
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

func (h *heap) Discard(_ context.Context, blob string) { h.blobs.Delete(blob) }
