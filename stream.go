package caravan

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Stream is a body that is not loaded, such as a file. It can be opened any
// number of times, also at once, and gives the same bytes each time.
//
// A Stream may also have any of these methods:
//
//	Charset() encoding.Encoding // how its text is encoded; nil means UTF-8
//	Checksum() string           // what [Checksum] would compute, or "" if unknown
//	Fingerprint() string        // like Checksum, for a split's progress alone, if that is quicker
type Stream interface {
	Open() (io.ReadCloser, error)
}

// Open returns the bytes of a body, unchanged. The body is a [Stream], a []byte
// or anything that [As] can make a string of.
func Open(body any) (io.ReadCloser, error) {
	switch body := body.(type) {
	case Stream:
		return body.Open()
	case []byte:
		return io.NopCloser(bytes.NewReader(body)), nil
	}
	text, err := As[string](body)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(strings.NewReader(text)), nil
}

// OpenText is [Open] for text. It decodes from the charset that the body's
// byte-order mark or its endpoint declares, and drops the mark. With neither,
// the bytes pass unchanged.
func OpenText(body any) (io.ReadCloser, error) {
	raw, err := Open(body)
	if err != nil {
		return nil, err
	}
	r := &textReader{raw: raw}
	if declared, ok := body.(interface{ Charset() encoding.Encoding }); ok && declared.Charset() != nil {
		r.decode(raw, declared.Charset())
	}
	return r, nil
}

// A textReader puts no decoder in the way of text that needs none, since a
// decoder has 8 KiB of buffers and reads only half of that at a time.
type textReader struct {
	raw  io.ReadCloser
	text io.Reader // nil until the first byte has been seen
}

func (r *textReader) Read(p []byte) (int, error) {
	if r.text != nil {
		return r.text.Read(p)
	}
	const leastOfMark = 0xEF // the first byte of each byte-order mark is this or more
	n, err := r.raw.Read(p)
	switch {
	case n == 0:
	case p[0] < leastOfMark:
		r.text = r.raw
	default:
		var rest io.Reader = r.raw
		if err != nil {
			rest = endedReader{err}
		}
		r.decode(io.MultiReader(strings.NewReader(string(p[:n])), rest), encoding.Nop)
		return r.text.Read(p)
	}
	return n, err
}

func (r *textReader) decode(raw io.Reader, charset encoding.Encoding) {
	r.text = transform.NewReader(raw, unicode.BOMOverride(charset.NewDecoder()))
}

func (r *textReader) Close() error { return r.raw.Close() }

type endedReader struct{ err error }

func (r endedReader) Read([]byte) (int, error) { return 0, r.err }

// Checksum returns the SHA-256 of a body's bytes, in hexadecimal.
func Checksum(body any) (string, error) {
	if known, ok := body.(interface{ Checksum() string }); ok && known.Checksum() != "" {
		return known.Checksum(), nil
	}
	r, err := Open(body)
	if err != nil {
		return "", err
	}
	defer r.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, r); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
