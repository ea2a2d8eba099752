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
	charset := encoding.Nop
	if declared, ok := body.(interface{ Charset() encoding.Encoding }); ok && declared.Charset() != nil {
		charset = declared.Charset()
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(raw, unicode.BOMOverride(charset.NewDecoder())), raw}, nil
}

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
