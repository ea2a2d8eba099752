package caravan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

var errNotUTF8 = errors.New("the text is not UTF-8")

// MarshalJSON returns the record as an object with its keys in order.
func (f Fields) MarshalJSON() ([]byte, error) { return f.AppendText(nil) }

// MarshalText is [Fields.MarshalJSON].
func (f Fields) MarshalText() ([]byte, error) { return f.AppendText(nil) }

// UnmarshalJSON reads an object with its keys in order. Objects in it become
// Fields too, and numbers json.Number. A key that comes twice is an error.
func (f *Fields) UnmarshalJSON(text []byte) error {
	if !json.Valid(text) { // which also bounds the nesting
		return errors.New("the text is not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	value, err := decodeOrdered(decoder)
	if record, ok := value.(Fields); ok {
		*f = record
	} else if value != nil {
		return errors.New("the JSON is not an object")
	}
	return err
}

func decodeOrdered(decoder *json.Decoder) (any, error) {
	opening, err := decoder.Token()
	if _, nests := opening.(json.Delim); !nests {
		return opening, err
	}
	var names []string
	values := []any{}
	for decoder.More() {
		if opening == json.Delim('{') {
			key, _ := decoder.Token() // the text is valid
			names = append(names, key.(string))
		}
		value, err := decodeOrdered(decoder)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if _, err = decoder.Token(); opening == json.Delim('[') {
		return values, err
	}
	keys, err := NewKeys(names...)
	if err != nil {
		return nil, err
	}
	return keys.Object(values), nil
}

// String returns the record as JSON, or why it cannot be.
func (f Fields) String() string {
	text, err := f.AppendText(nil)
	if err != nil {
		return "!(" + err.Error() + ")"
	}
	return string(text)
}

// AppendText appends the record as JSON. Unlike encoding/json, it refuses a
// string that is not UTF-8 rather than alter it, and does not escape HTML.
func (f Fields) AppendText(out []byte) (_ []byte, err error) {
	out = append(out, '{')
	for i := range f.Len() {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = f.appendMember(out, i); err != nil {
			return nil, fmt.Errorf("field %d: %w", i+1, err)
		}
	}
	return append(out, '}'), nil
}

func (f *Fields) appendMember(out []byte, i int) ([]byte, error) {
	out, err := appendJSONString(out, f.keys.names[i])
	if err != nil {
		return nil, err
	}
	out = append(out, ':')
	if f.texts != nil {
		return appendJSONString(out, f.texts[i])
	}
	return appendJSON(out, f.values[i])
}

// appendJSON spares the commonest values the cost of an encoder.
func appendJSON(out []byte, value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return append(out, "null"...), nil
	case string:
		return appendJSONString(out, value)
	case bool:
		return strconv.AppendBool(out, value), nil
	case int64:
		return strconv.AppendInt(out, value, 10), nil
	case Fields:
		return value.AppendText(out)
	case json.Number:
		out = append(out, value...)
		if text := out[len(out)-len(value):]; !json.Valid(text) || !isDigit(text[len(text)-1]) || text[0] <= ' ' {
			return nil, errors.New("the json.Number is not a number")
		}
		return out, nil
	case Stream, Records:
		return nil, errors.New("a stream cannot be written as JSON")
	}
	return appendEncoded(out, value)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// needsLook marks the bytes that must be escaped, or may not be UTF-8.
var needsLook = func() (marked [256]bool) {
	for c := range marked {
		marked[c] = c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf
	}
	return marked
}()

func appendJSONString(out []byte, text string) ([]byte, error) {
	const short, letters, hex = "\"\\\b\f\n\r\t", `"\bfnrt`, "0123456789abcdef"
	out = append(out, '"')
	written := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case !needsLook[c]:
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRuneInString(text[i:])
			if size == 1 {
				return nil, errNotUTF8
			}
			i += size - 1
		default:
			out, written = append(out, text[written:i]...), i+1
			if at := strings.IndexByte(short, c); at >= 0 {
				out = append(out, '\\', letters[at])
			} else {
				out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
			}
		}
	}
	return append(append(out, text[written:]...), '"'), nil
}

func appendEncoded(out []byte, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("the %T cannot be written as JSON", value) // the encoder's error may quote it
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), nil
}
