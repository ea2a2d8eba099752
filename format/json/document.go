package json

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/caravan/caravan/internal/records"
)

const whitespace = " \t\r\n"

// A record is the text of one value, and where it stands.
type record struct {
	text   string
	number int
	start  position
	valid  bool // its syntax has been checked
}

// A document is one JSON text. It is the reader of its own decoder, so that it can
// bound what that holds, and tell the position of what it has consumed.
type document struct {
	in      records.Input
	text    io.Reader
	readErr error
	decoder *json.Decoder
	window  []byte   // read, and not yet passed
	offset  int64    // of the window in the text
	at      position // of the window
}

func newDocument(in records.Input, text io.Reader) *document {
	d := &document{in: in, text: text, at: position{1, 1}}
	d.decoder = json.NewDecoder(d)
	return d
}

func (d *document) Read(p []byte) (n int, err error) {
	if d.readErr == nil && len(d.window) > MaxRecordSize {
		d.readErr = errTooLarge
	}
	if d.readErr == nil {
		n, d.readErr = d.text.Read(p[:min(len(p), MaxRecordSize+1-len(d.window))])
		d.window = append(d.window, p[:n]...)
	}
	return n, d.readErr
}

// pass returns the first n bytes of the window, and moves it beyond them.
func (d *document) pass(n int) string {
	text := string(d.window[:n])
	d.window, d.offset, d.at = d.window[n:], d.offset+int64(n), d.at.after(text)
	return text
}

func (d *document) passSpace() {
	d.pass(len(d.window) - len(bytes.TrimLeft(d.window, whitespace)))
}

func (d *document) passConsumed() {
	d.pass(int(max(0, d.decoder.InputOffset()-d.offset)))
}

func (d *document) isArray() bool {
	d.decoder.More() // reads up to the first character
	return bytes.HasPrefix(bytes.TrimLeft(d.window, whitespace), []byte("["))
}

// stopped returns the error that ended the reading early, if any did.
func (d *document) stopped(number int) error {
	switch {
	case d.readErr == nil || d.readErr == io.EOF: //nolint:errorlint // a wrapped EOF, as of a dropped connection, is a failure
		return nil
	case errors.Is(d.readErr, errTooLarge):
		return fileError(d.in, number, d.at, errTooLarge)
	}
	return d.in.ReadError(d.readErr)
}

func (d *document) whole() (record, error) {
	_, _ = io.Copy(io.Discard, d) // the window keeps the text, and readErr the error
	if err := d.stopped(0); err != nil {
		return record{}, err
	}
	if len(bytes.TrimLeft(d.window, whitespace)) == 0 {
		return record{}, fileError(d.in, 0, position{}, errors.New("there is no JSON: the text is empty"))
	}
	if wrong := syntaxFault(d.window); wrong != nil {
		return record{}, fileError(d.in, 0, d.at.after(string(d.window[:wrong.offset])), wrong.cause)
	}
	return record{text: string(d.window), start: d.at, valid: true}, nil
}

func (d *document) eachElement(yield func(record) bool) error {
	_, _ = d.decoder.Token() // the bracket that isArray saw
	d.passConsumed()
	number := 1
	var raw json.RawMessage
	for ; d.decoder.More(); number++ {
		if err := d.decoder.Decode(&raw); err != nil {
			return d.broken(number)
		}
		if last := raw[len(raw)-1]; '0' <= last && last <= '9' && d.decoder.InputOffset() == d.offset+int64(len(d.window)) {
			return d.broken(number) // the text ends in a number, which may have been cut
		}
		d.pass(bytes.Index(d.window, raw[:1]))
		next := record{number: number, start: d.at, valid: true}
		if next.text = d.pass(len(raw)); !yield(next) {
			return nil
		}
	}
	if _, err := d.decoder.Token(); err != nil {
		return d.broken(number)
	}
	d.passConsumed()
	d.decoder.More()
	if d.passSpace(); len(d.window) > 0 {
		return fileError(d.in, 0, d.at, errTrailing)
	}
	return d.stopped(0)
}

// broken explains why an element could not be read. The window starts where the
// one before it ended.
func (d *document) broken(number int) error {
	prefix := "["
	if number > 1 {
		prefix = "[[]"
	}
	wrong := syntaxFault(append([]byte(prefix), d.window...))
	if wrong == nil || errors.Is(wrong.cause, errCutShort) {
		if err := d.stopped(number); err != nil {
			return err
		}
		wrong = &fault{offset: len(prefix) + len(d.window), cause: errCutShort}
	}
	return fileError(d.in, number, d.at.after(string(d.window[:wrong.offset-len(prefix)])), wrong.cause)
}
