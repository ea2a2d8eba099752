package xml

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/spooling"
)

// readText hands use the body's text, or why its encoding is not known. A failure
// to read the body goes before whatever use has made of it.
func readText(ctx context.Context, ex *caravan.Exchange, use func(text io.Reader, err error) error) error {
	raw, err := caravan.Open(ex.Body())
	if err != nil {
		return spooling.Failed(ex, err)
	}
	defer raw.Close()
	watch := spooling.NewWatch(ctx)
	if err = use(decoded(ex.Body(), watch.Reader(raw))); watch.Failure() != nil {
		return spooling.Failed(ex, watch.Failure())
	}
	return err
}

// decoded returns a body's raw bytes as UTF-8. As in RFC 7303, a byte-order mark
// comes first, then the charset that is declared outside, then the document's own.
func decoded(body any, raw io.Reader) (io.Reader, error) {
	in := bufio.NewReaderSize(raw, 1024)
	start, _ := in.Peek(in.Size())
	charset := spooling.Charset(body)
	if text, ok := body.(string); ok && utf8.ValidString(text) {
		charset = unicode.UTF8 // it was decoded when it became a string
	}
	if charset == nil {
		var err error
		if charset, err = ownEncoding(start); err != nil {
			return nil, err
		}
	}
	if charset == unicode.UTF8 {
		if bytes.HasPrefix(start, []byte("<")) { // so there is no byte-order mark
			return in, nil
		}
		charset = encoding.Nop // that decoder would replace bad bytes, which the tokenizer refuses
	}
	return transform.NewReader(in, unicode.BOMOverride(charset.NewDecoder())), nil
}

var declaration = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']`)

func ownEncoding(start []byte) (encoding.Encoding, error) {
	switch {
	case bytes.HasPrefix(start, []byte("<\x00")):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), nil
	case bytes.HasPrefix(start, []byte("\x00<")):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), nil
	}
	match := declaration.FindSubmatch(start)
	if match == nil {
		return unicode.UTF8, nil
	}
	// A declaration that can be read as ASCII is not in UTF-16, whatever it says.
	name := strings.ToLower(string(match[1]))
	if strings.HasPrefix(name, "utf-16") || strings.HasSuffix(name, "ascii") {
		return unicode.UTF8, nil
	}
	charset, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("the encoding %.40q is not known; set the endpoint's charset", match[1])
	}
	return charset, nil
}

// A window feeds the tokenizer, and holds the text from a mark onwards, so that a
// record can be had as it was written and nothing in hand outgrows the limit.
type window struct {
	source io.Reader
	limit  int
	text   []byte
	offset int64 // of text, in the document
	mark   int64
	next   int // in text
}

var errTooLarge = errors.New("too large")

func (w *window) ReadByte() (byte, error) {
	if w.next == len(w.text) {
		if err := w.fill(); err != nil {
			return 0, err
		}
	}
	w.next++
	return w.text[w.next-1], nil
}

// Read only makes a window an io.Reader. The tokenizer calls ReadByte.
func (w *window) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (w *window) fill() error {
	if passed := int(w.mark - w.offset); passed > 0 {
		w.text, w.offset = w.text[:copy(w.text, w.text[passed:])], w.mark
	}
	if w.next = len(w.text); w.next > w.limit {
		return errTooLarge
	}
	const firstRead, usualRead = 512, 32 << 10
	w.text = slices.Grow(w.text, int(min(firstRead+w.offset+int64(w.next), usualRead)))
	n, err := io.ReadAtLeast(w.source, w.text[w.next:cap(w.text)], 1)
	w.text = w.text[:w.next+n]
	return err
}

// upTo returns the text from the mark to an offset. It is valid until the next read.
func (w *window) upTo(end int64) []byte { return w.text[w.mark-w.offset : end-w.offset] }

// between reads on to a stretch of the text, and holds no more than that.
func (w *window) between(start, end int64) ([]byte, error) {
	w.limit = int(end - start)
	for w.offset+int64(len(w.text)) < end {
		w.mark = min(start, w.offset+int64(len(w.text)))
		if err := w.fill(); err != nil {
			return nil, err
		}
	}
	w.mark = start
	return w.upTo(end), nil
}
