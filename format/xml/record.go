package xml

import (
	"encoding/xml"
	"errors"
	"strconv"
	"strings"
)

// A record is one element as it was written, with the namespace declarations
// that it inherits added after its name.
type record struct {
	text  string
	start Place
	added int // bytes of those declarations
}

func decode[T any](r record) (T, *RecordError) {
	var value T
	decoder := xml.NewDecoder(strings.NewReader(r.text))
	if err := decoder.Decode(&value); err != nil {
		return value, r.fault(int(decoder.InputOffset()), err)
	}
	return value, nil
}

// fault blames the last tag that the decoder read: the start tag for an
// attribute, and the end tag for an element's text.
func (r record) fault(read int, cause error) *RecordError {
	tag := max(0, strings.LastIndexByte(r.text[:read], '<'))
	name := strings.TrimLeft(r.text[tag:], "</")
	name = name[:max(0, strings.IndexAny(name, " \t\r\n/>"))]

	place := r.start.after(r.text[:tag])
	if tag > 0 && place.Line == r.start.Line {
		place.Column -= r.added
	}
	return &RecordError{Place: place, Element: name, Reason: misfit(cause), cause: cause}
}

// misfit words a decoder's error without the value, which most of them quote.
func misfit(err error) string {
	if mismatch, ok := errors.AsType[xml.UnmarshalError](err); ok {
		return "does not fit: " + string(mismatch) // it has only names
	}
	if isTagFault(err) {
		return "meets a mistake in the struct's tags: " + err.Error()
	}
	switch number, ok := errors.AsType[*strconv.NumError](err); {
	case !ok:
		return "has a value that its field's type refuses"
	case number.Func == "ParseBool":
		return "has a value that is not true or false"
	case errors.Is(err, strconv.ErrRange):
		return "has a number that is too large for its field"
	case number.Func == "ParseFloat":
		return "has a value that is not a number"
	}
	return "has a value that is not a whole number of its field's type"
}

// isTagFault goes by the text, as encoding/xml has a type for only one such error.
func isTagFault(err error) bool {
	_, conflict := errors.AsType[*xml.TagPathError](err)
	return conflict || err != nil && strings.HasPrefix(err.Error(), "xml: ")
}
