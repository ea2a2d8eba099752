package inbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"sync"
)

const hashBuffers = 8

// A hashingReader hashes what is read through it. Hashing is slower than reading,
// so past the size of a small file it goes on beside it, on copies.
type hashingReader struct {
	ctx    context.Context
	source io.Reader
	hash   hash.Hash // nil only counts
	size   int64

	full, spare chan []byte // nil until hashing has its own goroutine
}

func newHashingReader(ctx context.Context, source io.Reader) *hashingReader {
	return &hashingReader{ctx: ctx, source: source, hash: sha256.New()}
}

func (r *hashingReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.source.Read(p)
	if r.size += int64(n); r.hash == nil {
		return n, err
	}
	if r.size <= smallFile {
		r.hash.Write(p[:n])
		return n, err
	}
	if r.full == nil {
		r.hashBeside()
	}
	r.full <- append((<-r.spare)[:0], p[:n]...)
	return n, err
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// WriteTo spares io.Copy a buffer for each file.
func (r *hashingReader) WriteTo(w io.Writer) (int64, error) {
	buffer := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(w, struct{ io.Reader }{r}, buffer[:])
}

func (r *hashingReader) hashBeside() {
	r.full, r.spare = make(chan []byte, hashBuffers), make(chan []byte, hashBuffers)
	for range hashBuffers {
		r.spare <- nil
	}
	go func() {
		defer close(r.spare)
		for data := range r.full {
			r.hash.Write(data)
			r.spare <- data
		}
	}()
}

// finish returns the SHA-256 of what was read. It must be called, once.
func (r *hashingReader) finish() string {
	if r.hash == nil {
		return ""
	}
	if r.full != nil {
		close(r.full)
		for range r.spare { //nolint:revive // waits for the goroutine
		}
	}
	return hex.EncodeToString(r.hash.Sum(nil))
}
