package outbox

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/stop"
)

// chunk is the size of a write: large enough to keep an SFTP link busy.
const chunk = 256 << 10

var errNoBody = errorhandler.Permanent(fmt.Errorf("the body: %w; set allowNullBody=true to write an empty file", caravan.ErrNoValue))

// open returns all the bytes to write for a body. Reading fails once ctx has ended.
func (o *outbox) open(ctx context.Context, body any) (io.ReadCloser, error) {
	if body == nil {
		if !o.allowNullBody {
			return nil, errNoBody
		}
		return io.NopCloser(strings.NewReader("")), nil
	}
	open := caravan.Open
	if o.charset != nil {
		open = caravan.OpenText
	}
	source, err := open(body)
	if err != nil {
		return nil, fmt.Errorf("the body: %w", err)
	}
	content := io.MultiReader(source, strings.NewReader(o.appendChars))
	if o.charset != nil {
		// Left alone, the Unicode encoders would turn bad input into U+FFFD.
		content = transform.NewReader(content, transform.Chain(
			&locating{Transformer: encoding.UTF8Validator, fault: "is not UTF-8; declare the charset that it is read in"},
			&locating{Transformer: o.charset.NewEncoder(), fault: "has a character that the charset lacks"}))
	}
	return &interruptible{ctx, content, source}, nil
}

// encode returns valid UTF-8 text in the charset.
func (o *outbox) encode(text string) ([]byte, error) {
	if o.charset == nil {
		return []byte(text), nil
	}
	return o.charset.NewEncoder().Bytes([]byte(text))
}

func writesByteOrderMark(charset encoding.Encoding) bool {
	one, _ := charset.NewEncoder().String("a")
	two, _ := charset.NewEncoder().String("aa")
	return len(two) != 2*len(one)
}

// locating says where a transformer failed, and not on what, which may be confidential.
type locating struct {
	transform.Transformer
	fault     string
	linesDone int
}

func (l *locating) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = l.Transformer.Transform(dst, src, atEOF)
	l.linesDone += bytes.Count(src[:nSrc], []byte("\n"))
	if err != nil && !errors.Is(err, transform.ErrShortDst) && !errors.Is(err, transform.ErrShortSrc) {
		err = errorhandler.Permanent(fmt.Errorf("charset: line %d of the body %s", l.linesDone+1, l.fault))
	}
	return nDst, nSrc, err
}

type interruptible struct {
	ctx    context.Context
	source io.Reader
	io.Closer
}

func (r *interruptible) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, stop.Interruption(r.ctx)
	}
	return r.source.Read(p)
}

var chunkWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, chunk) }}

// inChunks makes io.Copy write whole chunks, however little each read gives.
type inChunks struct{ io.Reader }

func (c inChunks) WriteTo(file io.Writer) (n int64, err error) {
	buffered := chunkWriters.Get().(*bufio.Writer)
	defer chunkWriters.Put(buffered)
	defer buffered.Reset(nil)
	err = filesys.WritingBack(file, func(w io.Writer) (err error) {
		buffered.Reset(w)
		if n, err = buffered.ReadFrom(c.Reader); err != nil {
			return err
		}
		return buffered.Flush()
	})
	return n, err
}

// A draining body counts its bytes. At their end it is closed, and says so.
type draining struct {
	io.ReadCloser
	size   int64
	atEnd  func()
	closed bool
}

func (d *draining) Read(p []byte) (int, error) {
	if d.closed {
		return 0, io.EOF
	}
	n, err := d.ReadCloser.Read(p)
	if d.size += int64(n); err == io.EOF {
		_ = d.Close()
		d.atEnd()
	}
	return n, err
}

func (d *draining) Close() error {
	if d.closed {
		return nil
	}
	d.closed = true
	return d.ReadCloser.Close()
}

// A lookahead knows, as it hands bytes out, whether they are the last.
type lookahead struct {
	source *bufio.Reader
	ended  bool
}

func (l *lookahead) Read(p []byte) (int, error) {
	n, err := l.source.Read(p)
	if err == nil {
		_, err = l.source.Peek(1)
	}
	if l.ended = err == io.EOF; err != nil && !l.ended {
		return 0, err
	}
	return n, err
}
