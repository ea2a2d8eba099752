package remote

import (
	"context"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/pkg/sftp"
	"golang.org/x/sync/semaphore"

	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/stop"
)

// The memory that downloads hold.
const (
	fileReadAhead   = window   // by one file on each of its channels, and by all files on a lane
	sharedReadAhead = 8 << 20  // by all files on the first channel
	ownReadAhead    = 32 << 10 // by each file beyond that, so none can be starved
)

// Open implements [filesys.FS]. Reading ends with ctx.
func (f *FS) Open(ctx context.Context, name string, expectedSize int64) (io.ReadCloser, error) {
	if expectedSize >= wideDownload {
		s, err := f.session(ctx)
		if err != nil {
			return nil, pathError("open", name, err)
		}
		s.startLanes(s.width()) // beside the round trips that come first
	}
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
		d := &download{ctx: ctx, session: s, expected: expectedSize, horizon: expectedSize + 1}
		d.inSequence = expectedSize == filesys.ReadOnce
		if d.horizon <= 0 {
			d.expected, d.horizon = 0, ownReadAhead
		}
		var err error
		if expectedSize >= wideDownload && s.width() > 0 {
			err = d.openWide(name)
		} else {
			d.file, err = s.open(ctx, name, os.O_RDONLY)
		}
		if err != nil {
			<-s.downloads
			return nil, err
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
	file    *sftp.File

	opened []laneFile // further handles of the name
	lanes  []laneFile // those, while they do the reading
	turn   int        // of the lane that is asked next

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
	charged *semaphore.Weighted // the allowance that it counts against, if any
	strayed bool                // its lane failed it
	arrived chan struct{}
	unread  []byte
	err     error
}

type chunkBuffer = [link.LargestChunk]byte

var buffers = sync.Pool{New: func() any { return new(chunkBuffer) }}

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
	if c.strayed {
		d.lanes = nil
	}
	d.release(c)
	d.queue[0], d.queue = nil, d.queue[1:]
}

func (d *download) askAhead() {
	reach := int64(max(1, len(d.lanes))) * fileReadAhead
	for d.asked < d.horizon && (len(d.queue) == 0 || !d.inSequence && d.ahead() < reach) {
		size := min(int64(d.session.ChunkSize()), d.horizon-d.asked)
		if d.asked < d.expected {
			size = min(size, d.expected-d.asked)
		}
		file, charged := d.reserve(size)
		if charged == nil {
			if len(d.queue) > 0 && size > 1 {
				return
			}
			size = min(size, ownReadAhead)
		}
		c := &chunk{offset: d.asked, charged: charged, arrived: make(chan struct{})}
		if size == link.LargestChunk {
			c.buffer = buffers.Get().(*chunkBuffer)[:]
		} else {
			c.buffer = make([]byte, size)
		}
		d.queue, d.asked, d.turn = append(d.queue, c), d.asked+size, d.turn+1
		go d.fetch(c, file)
	}
}

// ahead returns how much has been asked for and is still held.
func (d *download) ahead() int64 {
	if len(d.queue) == 0 {
		return 0
	}
	return d.asked - d.queue[0].offset
}

// reserve returns where to ask for a chunk, and the allowance that it has charged, if
// any has room. One download can keep all lanes full, so the next falls back on the first channel.
func (d *download) reserve(size int64) (*sftp.File, *semaphore.Weighted) {
	if len(d.lanes) > 0 {
		if next := d.lanes[d.turn%len(d.lanes)]; next.lane.readAhead.TryAcquire(size) {
			return next.File, next.lane.readAhead
		}
	}
	if d.ahead() < fileReadAhead && d.session.readAhead.TryAcquire(size) {
		return d.file, d.session.readAhead
	}
	return d.file, nil
}

// fetch leaves the last word on any failure to the first channel.
func (d *download) fetch(c *chunk, file *sftp.File) {
	defer close(c.arrived)
	n, err := file.ReadAt(c.buffer, c.offset)
	if c.strayed = file != d.file && err != nil && err != io.EOF; c.strayed { //nolint:errorlint // a lost lane wraps io.EOF
		n, err = d.file.ReadAt(c.buffer, c.offset)
	}
	c.unread, c.err = c.buffer[:n], err
}

func (d *download) release(c *chunk) {
	<-c.arrived
	if c.charged != nil {
		c.charged.Release(int64(len(c.buffer)))
	}
	if len(c.buffer) == link.LargestChunk {
		buffers.Put((*chunkBuffer)(c.buffer))
	}
}

// finish frees the file without waiting for the server, whose answer cannot
// change what was read.
func (d *download) finish(err error) {
	d.err = err
	leave := func() {}
	if !d.session.IsOpenSSH {
		leave = d.session.fs.names.join(d.file.Name()).leave
	}
	go func() {
		for _, c := range d.queue {
			d.release(c)
		}
		_ = d.session.closeAll(d.opened)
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
