package holding

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
)

// The versions of the record, and of a parcel in the mailbox.
const (
	formatVersion = 2
	parcelVersion = 1
)

// The kinds of note. Their names go on with a number, unless it says otherwise.
const (
	segmentNotes = "m/"
	indexNotes   = "i/"
	pageNotes    = "p/"
	removalNotes = "r/"
	journalNotes = "j/" // the group's number, a slash and the note's own name
	seenNotes    = "s/" // the family
	expiryNotes  = "x/" // when the families in it are forgotten, and a number
)

var errDamaged = errors.New("the stored groups are damaged")

// A header is the record's value. Each write changes it.
type header struct {
	Version int    `json:"v"`
	Birth   string `json:"birth"`          // starts the id of each group
	Serial  int64  `json:"serial"`         // the last number given out
	Groups  int    `json:"groups"`         // open and complete
	Counted int64  `json:"counted"`        // the serial when the pages of the census were written
	Last    *int64 `json:"last,omitempty"` // of a stream: the position that went last
}

func parseHeader(value []byte) (h header, err error) {
	err = json.Unmarshal(value, &h)
	if h.Version > formatVersion {
		return h, errNewer(int64(h.Version), formatVersion)
	}
	if err != nil || h.Birth == "" {
		return h, errDamaged
	}
	return h, nil
}

func errNewer(version, known int64) error {
	return fmt.Errorf("the stored groups have format %d, from a newer version of Caravan; this one reads up to %d", version, known)
}

// noteName sorts as its number does.
func noteName(kind string, number int64) string {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(number)) //nolint:gosec // it is not negative
	return string(hex.AppendEncode(append(make([]byte, 0, 24), kind...), raw[:]))
}

func appendNumber[N int | int64](out []byte, n N) []byte { return binary.AppendVarint(out, int64(n)) }

func appendText[T string | []byte](out []byte, text T) []byte {
	return append(appendNumber(out, len(text)), text...)
}

func appendFlag(out []byte, flag bool) []byte {
	if flag {
		return appendNumber(out, 1)
	}
	return appendNumber(out, 0)
}

// A reader undoes those. After an error it gives zero values.
type reader struct {
	in  []byte
	err error
}

func readerAt(data []byte, offset int64) reader {
	if offset < 0 || offset >= int64(len(data)) {
		return reader{err: errDamaged}
	}
	return reader{in: data[offset:]}
}

func (r *reader) more() bool { return len(r.in) > 0 }

func (r *reader) number() int64 {
	n, size := binary.Varint(r.in)
	if size <= 0 {
		r.in, r.err = nil, errDamaged
		return 0
	}
	r.in = r.in[size:]
	return n
}

// count is a number that cannot be negative.
func (r *reader) count() int64 {
	n := r.number()
	if n < 0 {
		r.in, r.err = nil, errDamaged
		return 0
	}
	return n
}

func (r *reader) bytes() []byte {
	n := r.count()
	if n > int64(len(r.in)) {
		r.in, r.err = nil, errDamaged
		return nil
	}
	text := r.in[:n:n]
	r.in = r.in[n:]
	return text
}

func (r *reader) text() string { return string(r.bytes()) }

func (r *reader) flag() bool { return r.number() != 0 }
