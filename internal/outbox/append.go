package outbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/turn"
)

// An appender adds each message to the end of a file.
type appender struct {
	*outbox
	lineEnd []byte // in the charset; nil unless appendChars ends a line

	// latest spares a run of messages to one name all checks and look-ups.
	latest atomic.Pointer[appendTarget]
}

// An appendTarget is all that follows from one wanted name.
type appendTarget struct {
	wanted, name, done string
	produced           any // the path, boxed once
	file               *appendFile
}

func newAppender(o *outbox) *appender {
	a := &appender{outbox: o}
	if strings.HasSuffix(o.appendChars, "\n") {
		a.lineEnd, _ = o.encode("\n") // all of appendChars has been encoded before
	}
	return a
}

func (a *appender) process(ctx context.Context, ex *caravan.Exchange) error {
	target, err := a.target(ctx, ex)
	if err != nil {
		return fmt.Errorf("append in %s: %w", a.folder.Address, err)
	}
	var pending *batch
	if text, ok := ex.Body().(string); ok && a.charset == nil && len(text) < chunk {
		pending, err = appendWhole(ctx, a, target, text, a.ending)
	} else {
		pending, err = a.appendBody(ctx, target, ex.Body())
	}
	if err != nil {
		return fmt.Errorf("append to %s: %w", a.address(target.name), err)
	}
	ex.Unit().FlushLater(pending)
	ex.SetHeader(caravan.HeaderFileNameProduced, target.produced)
	return nil
}

func (a *appender) target(ctx context.Context, ex *caravan.Exchange) (*appendTarget, error) {
	wanted, _, err := a.wanted(ex)
	if err != nil {
		return nil, err
	}
	if latest := a.latest.Load(); latest != nil && latest.wanted == wanted && !latest.file.forgotten.Load() {
		return latest, nil
	}
	name, err := a.checked(wanted)
	if err != nil {
		return nil, err
	}
	done, err := a.doneName(name)
	if err != nil {
		return nil, err
	}
	// An earlier input may be about to replace the file. From now on, none that does steps aside.
	if err := turn.Of(ctx, ex).AwaitEarlier(ctx); err != nil {
		return nil, err
	}
	target := &appendTarget{wanted, name, done, a.path(name), nil}
	target.file = a.Appends.file(a.address(name))
	a.latest.Store(target)
	return target, nil
}

// appendBody loads a small body before it takes the file, and streams a large one.
func (a *appender) appendBody(ctx context.Context, target *appendTarget, body any) (*batch, error) {
	if data, ok := a.inMemory(body); ok {
		return appendWhole(ctx, a, target, data, a.ending)
	}
	content, err := a.open(ctx, body)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	head, err := io.ReadAll(io.LimitReader(content, chunk))
	if err != nil {
		return nil, err
	}
	if len(head) < chunk {
		return appendWhole(ctx, a, target, head, nil)
	}
	if a.charset != nil {
		if err := a.rehearse(ctx, body); err != nil {
			return nil, err
		}
	}
	return a.appendStream(ctx, target, io.MultiReader(bytes.NewReader(head), content))
}

// inMemory returns the bytes to write for a small body that needs no reader.
func (a *appender) inMemory(body any) (data []byte, ok bool) {
	switch body := body.(type) {
	case []byte:
		return body, a.charset == nil && len(body) < chunk
	case string:
		if len(body) < chunk && utf8.ValidString(body) && !strings.HasPrefix(body, "\uFEFF") {
			data, err := a.encode(body)
			return data, err == nil // a reader says where the fault is
		}
	}
	return nil, false
}

// rehearse finds a character that cannot be encoded before any of the body is in the file.
func (a *appender) rehearse(ctx context.Context, body any) error {
	content, err := a.open(ctx, body)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(io.Discard, content)
	return err
}

func appendWhole[T string | []byte](ctx context.Context, a *appender, target *appendTarget, body T, ending []byte) (*batch, error) {
	b, err := a.lockBatch(ctx, target)
	if err != nil {
		return nil, err
	}
	defer b.of.mu.Unlock()
	if len(b.buffer)+len(body)+len(ending) > chunk {
		if err := b.drain(); err != nil {
			return nil, b.abort(ctx, err)
		}
	}
	b.buffer = append(append(b.buffer, body...), ending...)
	b.addDone(target.done)
	return b, nil
}

func (a *appender) appendStream(ctx context.Context, target *appendTarget, content io.Reader) (*batch, error) {
	b, err := a.lockBatch(ctx, target)
	if err != nil {
		return nil, err
	}
	defer b.of.mu.Unlock()
	if err = b.drain(); err == nil {
		_, err = io.Copy(b, inChunks{content})
	}
	if err != nil {
		return nil, b.abort(ctx, err)
	}
	b.addDone(target.done)
	return b, nil
}

// lockBatch returns the file's open batch, with the file locked unless it fails.
func (a *appender) lockBatch(ctx context.Context, target *appendTarget) (*batch, error) {
	file := target.file
	for file.mu.Lock(); file.forgotten.Load(); file.mu.Lock() {
		file.mu.Unlock()
		file = a.Appends.file(a.address(target.name))
	}
	if file.open == nil {
		if err := a.openBatch(ctx, file, target.name); err != nil {
			file.mu.Unlock()
			return nil, err
		}
	}
	return file.open, nil
}
