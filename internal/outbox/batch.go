package outbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/caravan/caravan/internal/filesys"
)

// maxReadForEnd is the largest file that is read through to see how it ends,
// on a file system that cannot read from an offset.
const maxReadForEnd = 16 << 20

// A batch is what is appended to a file between opening and closing it. Every
// unit with a message in it flushes it and gets the same result, so a write
// that fails cannot lose one unit's bytes on another's behalf.
//
// All is guarded by of.mu while the batch is open, and by closing afterwards.
type batch struct {
	outbox *outbox
	of     *appendFile
	name   string
	file   filesys.File
	buffer []byte // whole messages only
	dones  []string

	closing sync.Once
	err     error
}

func (a *appender) openBatch(ctx context.Context, file *appendFile, name string) error {
	b := &batch{outbox: a.outbox, of: file, name: name}
	if !file.intact && a.lineEnd != nil && a.endsMidLine(ctx, name) {
		a.log.WarnContext(ctx, "The file ends in the middle of a line, perhaps after a crash; that line is ended before the next is appended",
			"file", a.address(name))
		b.buffer = slices.Clone(a.ending)
	}
	var err error
	if b.file, err = a.create(ctx, name, filesys.Append); err != nil {
		return err
	}
	file.open, file.intact = b, true
	return nil
}

// endsMidLine finds a record that a crash or a full disk tore, which would spoil
// the next one too. A file that cannot be read counts as whole.
func (a *appender) endsMidLine(ctx context.Context, name string) bool {
	entry, err := a.folder.FS.Stat(ctx, a.path(name))
	if err != nil || entry.Size == 0 {
		return false
	}
	r, err := a.folder.FS.Open(ctx, a.path(name), -1)
	if err != nil {
		return false
	}
	defer r.Close()

	start := max(0, entry.Size-int64(len(a.lineEnd)))
	var rest io.Reader = r
	if at, ok := r.(io.ReaderAt); ok {
		rest = io.NewSectionReader(at, start, entry.Size-start)
	} else if start > maxReadForEnd {
		return false
	} else if _, err := io.CopyN(io.Discard, r, start); err != nil {
		return false
	}
	end := make([]byte, entry.Size-start)
	_, err = io.ReadFull(rest, end)
	return err == nil && !bytes.Equal(end, a.lineEnd)
}

// Write goes past the buffer. After a failure, nothing more is written.
func (b *batch) Write(p []byte) (n int, err error) {
	if b.err == nil && len(p) > 0 {
		n, b.err = b.file.Write(p)
	}
	return n, b.err
}

func (b *batch) drain() error {
	_, err := b.Write(b.buffer)
	b.buffer = b.buffer[:0]
	return err
}

func (b *batch) addDone(name string) {
	if name != "" && !slices.Contains(b.dones, name) {
		b.dones = append(b.dones, name)
	}
}

// abort ends the batch after a message was written in part. Unless it was the
// file that failed, the messages before it are safe.
func (b *batch) abort(ctx context.Context, cause error) error {
	b.end(ctx)
	b.of.intact = false
	return cause
}

// end is Flush for the holder of of.mu, who leaves the result to the batch's units.
func (b *batch) end(ctx context.Context) {
	b.detach()
	if b.close(ctx) != nil {
		b.of.intact = false
	}
}

func (b *batch) detach() {
	if b.drain() != nil {
		b.of.intact = false
	}
	b.buffer, b.of.open = nil, nil
}

// Flush implements [caravan.Flusher].
func (b *batch) Flush(ctx context.Context) error {
	b.of.mu.Lock()
	if b.of.open == b && b.outbox.folder.Remote {
		b.end(ctx) // writes may still be on their way, and the next batch must start after them
	} else if b.of.open == b {
		b.detach() // steps go on appending while the disk syncs
	}
	b.of.mu.Unlock()

	err := b.close(ctx)
	if err != nil {
		b.of.mu.Lock()
		defer b.of.mu.Unlock()
		b.of.intact = false
	}
	return err
}

func (b *batch) close(ctx context.Context) error {
	b.closing.Do(func() {
		// One unit's interruption must not fail the others.
		if err := b.makeDurable(context.WithoutCancel(ctx)); err != nil {
			b.err = fmt.Errorf("append to %s: %w", b.outbox.address(b.name), err)
		}
	})
	return b.err
}

func (b *batch) makeDurable(ctx context.Context) error {
	err := b.err
	if err == nil {
		err = b.file.Sync()
	}
	if err = errors.Join(err, b.file.Close()); err != nil {
		return err
	}
	for _, done := range b.dones {
		if err := b.outbox.put(ctx, done, ""); err != nil {
			return err
		}
	}
	return filesys.NewDirSyncs(b.outbox.folder.FS).Next(b.outbox.dirOf(b.name), filesys.AtOnce).Flush(ctx) // opening may have made the file
}
