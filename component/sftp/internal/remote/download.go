package remote

import (
	"context"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/pkg/sftp"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/stop"
)

// The memory that downloads hold.
const (
	fileReadAhead   = 2 << 20  // by one file: what an SSH channel carries in one round trip
	sharedReadAhead = 8 << 20  // by all files of a connection
	ownReadAhead    = 32 << 10 // by each file beyond that, so none can be starved
)

// Open implements [filesys.FS]. Reading ends with ctx.
func (f *FS) Open(ctx context.Context, name string, expectedSize int64) (io.ReadCloser, error) {
	if expectedSize > fileReadAhead && f.limits.Resumes > 0 { // less comes again in one round trip
		return f.openResumable(ctx, name, expectedSize)
	}
	d, err := f.download(ctx, name, expectedSize)
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (f *FS) download(ctx context.Context, name string, expectedSize int64) (*download, error) {
	call := look[*download]
	if expectedSize == filesys.ReadOnce {
		call = change[*download] // an open whose answer is lost may have used up the download
	}
	d, err := call(ctx, f, func(s *session) (*download, error) {
		if err := s.take(ctx, s.downloads); err != nil {
			return nil, err
		}
		file, err := s.open(ctx, name, os.O_RDONLY)
		if err != nil {
			<-s.downloads
			return nil, err
		}
		d := &download{ctx: ctx, session: s, names: &f.names, file: file, expected: expectedSize, horizon: expectedSize + 1}
		d.inSequence = expectedSize == filesys.ReadOnce
		if d.horizon <= 0 {
			d.expected, d.horizon = 0, ownReadAhead
		}
		return d, nil
	}, func(d *download) { _ = d.Close() })
	return d, pathError("open", name, err)
}

// A download asks for many chunks at once and hands them out in order.
//
// The client's own ways to do so take a short answer for the end of the file, or
// skip what it left out. Only a ReadAt of at most one packet asks again for the
// rest, so each chunk is one of those.
type download struct {
	ctx     context.Context
	session *session
	names   *nameQueue
	file    *sftp.File

	inSequence bool // one request at a time

	expected int64 // a chunk ends here, so that the next can find the end in the same round trip
	horizon  int64 // how far it is worth asking
	asked    int64
	queue    []*chunk
	err      error
}

type chunk struct {
	offset  int64
	buffer  []byte
	charged int64 // to the shared allowance
	arrived chan struct{}
	unread  []byte
	err     error
}

const largestChunk = 64 << 10

var buffers = sync.Pool{New: func() any { return new([largestChunk]byte) }}

func (d *download) Read(p []byte) (int, error) {
	for d.err == nil && len(p) > 0 {
		d.askAhead()
		c := d.queue[0]
		select {
		case <-c.arrived:
		case <-d.ctx.Done():
		}
		switch {
		case d.ctx.Err() != nil:
			d.finish(pathError("read", d.file.Name(), stop.Interruption(d.ctx)))
		case len(c.unread) > 0:
			n := copy(p, c.unread)
			c.unread = c.unread[n:]
			return n, nil
		case c.err == io.EOF: //nolint:errorlint // a lost connection wraps io.EOF
			d.finish(io.EOF)
		case c.err != nil:
			d.finish(pathError("read", d.file.Name(), d.session.explain(c.err)))
		default:
			d.advance()
		}
	}
	return 0, d.err
}

// advance drops the first chunk, which was full. Past the expected size, it
// asks further ahead the longer the file turns out to be.
func (d *download) advance() {
	c := d.queue[0]
	if end := c.offset + int64(len(c.buffer)); end > d.expected {
		d.horizon = max(d.horizon, end+max(ownReadAhead, 2*(end-d.expected)))
	}
	d.release(c)
	d.queue = d.queue[1:]
}

func (d *download) askAhead() {
	for d.asked < d.horizon && (len(d.queue) == 0 || !d.inSequence && d.asked-d.queue[0].offset < fileReadAhead) {
		size := min(int64(d.session.ChunkSize()), d.horizon-d.asked)
		if d.asked < d.expected {
			size = min(size, d.expected-d.asked)
		}
		c := &chunk{offset: d.asked, arrived: make(chan struct{})}
		switch {
		case d.session.readAhead.TryAcquire(size):
			c.charged = size
		case len(d.queue) == 0 || size == 1:
			size = min(size, ownReadAhead)
		default:
			return
		}
		if size == largestChunk {
			c.buffer = buffers.Get().(*[largestChunk]byte)[:]
		} else {
			c.buffer = make([]byte, size)
		}
		d.queue, d.asked = append(d.queue, c), d.asked+size
		go func() {
			defer close(c.arrived)
			n, err := d.file.ReadAt(c.buffer, c.offset)
			c.unread, c.err = c.buffer[:n], err
		}()
	}
}

func (d *download) release(c *chunk) {
	<-c.arrived
	d.session.readAhead.Release(c.charged)
	if len(c.buffer) == largestChunk {
		buffers.Put((*[largestChunk]byte)(c.buffer))
	}
}

// finish frees the file without waiting for the server, whose answer cannot
// change what was read.
func (d *download) finish(err error) {
	d.err = err
	leave := func() {}
	if !d.session.IsOpenSSH {
		leave = d.names.join(d.file.Name()).leave
	}
	go func() {
		for _, c := range d.queue {
			d.release(c)
		}
		_ = d.session.close(d.file)
		<-d.session.downloads
		leave()
	}()
}

func (d *download) Close() error {
	if d.err == nil {
		d.finish(pathError("read", d.file.Name(), fs.ErrClosed))
	}
	return nil
}
