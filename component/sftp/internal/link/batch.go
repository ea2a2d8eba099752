package link

import (
	"bufio"
	"io"
	"net"
	"runtime"
	"sync"
)

// batchSize is how many bytes may wait before writers do.
const batchSize = 256 << 10

// A batcher joins writes that come close together. Each write to SSH costs both
// ends a packet and a system call, which is more than a small request does.
// It is safe for concurrent use, and never waits for more to come.
type batcher struct {
	to     io.Writer
	failed func(error) // told of the first error, which its writer may have left before

	mu             sync.Mutex
	room           sync.Cond
	waiting, spare []byte
	flushing       bool
	err            error
}

func newBatcher(to io.Writer, failed func(error)) *batcher {
	b := &batcher{to: to, failed: failed}
	b.room.L = &b.mu
	return b
}

// add queues the pieces, with nothing between them.
func (b *batcher) add(pieces ...[]byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.waiting) >= batchSize && b.err == nil {
		b.room.Wait()
	}
	if b.err != nil {
		return b.err
	}
	for _, piece := range pieces {
		b.waiting = append(b.waiting, piece...)
	}
	if !b.flushing {
		b.flushing = true
		go b.flush()
	}
	return nil
}

func (b *batcher) flush() {
	runtime.Gosched() // those that are ready to run may have something to add
	b.mu.Lock()
	for len(b.waiting) > 0 && b.err == nil {
		batch := b.waiting
		b.waiting = b.spare[:0]
		b.room.Broadcast()
		b.mu.Unlock()
		_, err := b.to.Write(batch)
		if err != nil {
			b.failed(err)
		}
		b.mu.Lock()
		b.spare, b.err = batch, err
	}
	b.flushing = false
	b.room.Broadcast()
	b.mu.Unlock()
}

// A bufferedSocket makes fewer and larger system calls than SSH's two for each packet.
type bufferedSocket struct {
	net.Conn
	in  *bufio.Reader
	out *batcher
}

func buffered(socket net.Conn) net.Conn {
	return bufferedSocket{socket, bufio.NewReaderSize(socket, batchSize), newBatcher(socket, func(error) {})} // reading fails too
}

func (s bufferedSocket) Read(p []byte) (int, error) { return s.in.Read(p) }

func (s bufferedSocket) Write(p []byte) (int, error) {
	if err := s.out.add(p); err != nil {
		return 0, err
	}
	return len(p), nil
}
