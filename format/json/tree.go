package json

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/caravan/caravan"
)

// A treeBuilder makes ordered values of text whose syntax encoding/json has
// checked. That package's own tokens cost several allocations each.
type treeBuilder struct {
	decodes bool // also try each value on its field's type, to find which is wrong

	checksOnly bool // encoding/json will make the value

	text  string
	at    int
	count int
	fault *fault

	// These are stacks, with a stretch for each open object or array.
	values  []any
	names   []string
	offsets []int // of the names

	known     map[string]*caravan.Keys // by signature, so that like objects share their keys
	signature []byte
	scratch   []byte
}

// build returns the value of text or, given a shape, only checks it against that.
func (b *treeBuilder) build(text string, s *shape) (any, *fault) {
	b.text, b.at, b.count, b.fault = text, 0, 0, nil
	b.checksOnly = s != nil
	b.values, b.names, b.offsets = b.values[:0], b.names[:0], b.offsets[:0]
	if !utf8.ValidString(text) {
		for at, c := range text {
			if c == utf8.RuneError && !strings.HasPrefix(text[at:], "\ufffd") {
				return nil, &fault{offset: at, cause: errNotUTF8}
			}
		}
	}
	return b.value(0, s), b.fault
}

func (b *treeBuilder) fail(offset int, cause error) {
	if b.fault == nil {
		b.fault = &fault{offset: offset, cause: cause}
	}
}

// peek returns the first character of the next token. The syntax is known to be
// right, so commas and colons mean nothing.
func (b *treeBuilder) peek() byte {
	for c := b.text[b.at]; ; c = b.text[b.at] {
		if c > ' ' && c != ',' && c != ':' {
			return c
		}
		b.at++
	}
}

func (b *treeBuilder) value(depth int, s *shape) (value any) {
	first := b.peek()
	start := b.at
	switch b.count++; {
	case b.count > MaxValues:
		b.fail(start, errTooMany)
	case depth == MaxNesting && (first == '{' || first == '['):
		b.fail(start, errTooDeep)
	case first == '{':
		value = b.object(depth+1, s)
	case first == '[':
		value = b.array(depth+1, s.element())
	case first == '"':
		if text := b.string(); !b.checksOnly {
			value = text
		}
	default:
		value = b.literal()
	}
	if b.fault == nil && s != nil {
		if err := s.check(b.text[start:b.at], b.decodes); err != nil {
			b.fail(start, err)
		}
	}
	return value
}

func (b *treeBuilder) literal() any {
	start := b.at
	for b.at < len(b.text) && b.text[b.at] > ' ' && b.text[b.at] != ',' && b.text[b.at] != '}' && b.text[b.at] != ']' {
		b.at++
	}
	switch text := b.text[start:b.at]; {
	case b.checksOnly, text == "null":
		return nil
	case text == "true", text == "false":
		return text == "true"
	default:
		return json.Number(text)
	}
}

func (b *treeBuilder) string() string {
	start, escaped := b.at, false
	for b.at++; b.text[b.at] != '"'; b.at++ {
		if b.text[b.at] == '\\' {
			escaped = true
			b.at++
		}
	}
	b.at++
	if !escaped {
		return b.text[start+1 : b.at-1]
	}
	text, err := b.unescape(b.text[start+1 : b.at-1])
	if err != nil {
		b.fail(start, err)
	}
	return text
}

// unescape refuses what encoding/json would turn into U+FFFD.
func (b *treeBuilder) unescape(text string) (string, error) {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	out := b.scratch[:0]
	for {
		plain, rest, found := strings.Cut(text, `\`)
		out = append(out, plain...)
		if !found {
			b.scratch = out
			return string(out), nil
		}
		if rest[0] != 'u' {
			out, text = append(out, meanings[strings.IndexByte(letters, rest[0])]), rest[1:]
			continue
		}
		var c rune
		if c, text = codeUnit(rest[1:]); utf16.IsSurrogate(c) {
			var low rune
			if rest, ok := strings.CutPrefix(text, `\u`); ok {
				low, text = codeUnit(rest)
			}
			if c = utf16.DecodeRune(c, low); c == utf8.RuneError {
				return "", errors.New("the string has half of a surrogate pair")
			}
		}
		out = utf8.AppendRune(out, c)
	}
}

// codeUnit reads the four digits that follow a \u.
func codeUnit(text string) (unit rune, rest string) {
	number, _ := strconv.ParseUint(text[:4], 16, 16)
	return rune(number), text[4:]
}

func (b *treeBuilder) array(depth int, element *shape) any {
	base := len(b.values)
	for b.at++; b.fault == nil && b.peek() != ']'; {
		b.push(b.value(depth, element))
	}
	if b.at++; b.checksOnly {
		return nil
	}
	return b.pop(base)
}

func (b *treeBuilder) push(value any) {
	if !b.checksOnly {
		b.values = append(b.values, value)
	}
}

func (b *treeBuilder) pop(base int) []any {
	values := append([]any{}, b.values[base:]...)
	b.values = b.values[:base]
	return values
}

func (b *treeBuilder) object(depth int, s *shape) any {
	start, base, firstName := b.at, len(b.values), len(b.names)
	given := s.tally()
	for b.at++; b.peek() != '}'; {
		offset := b.at
		name := b.string()
		b.names, b.offsets = append(b.names, name), append(b.offsets, offset)
		field, inner, again := s.member(name, len(b.names)-1-firstName, given)
		if again {
			b.fail(offset, errDuplicate)
		}
		value := b.value(depth, inner)
		if b.fault != nil {
			b.fault.field = strings.Trim(field+"."+b.fault.field, ".")
			return nil
		}
		b.push(value)
	}
	b.at++
	keys := b.keys(b.names[firstName:], b.offsets[firstName:])
	b.names, b.offsets = b.names[:firstName], b.offsets[:firstName]
	if missing := s.missing(given); missing != "" && b.fault == nil {
		b.fault = &fault{offset: start, field: missing, cause: errMissing}
	}
	if b.fault != nil || b.checksOnly {
		return nil
	}
	return keys.Object(b.pop(base))
}

func (b *treeBuilder) keys(names []string, offsets []int) *caravan.Keys {
	const mostKnown, longestSignature = 256, 16 << 10
	b.signature = b.signature[:0]
	for _, name := range names {
		b.signature = append(binary.AppendUvarint(b.signature, uint64(len(name))), name...)
	}
	if keys, ok := b.known[string(b.signature)]; ok {
		return keys
	}
	names = slices.Clone(names)
	for i := range names {
		names[i] = strings.Clone(names[i]) // or the keys would hold on to the record's text
	}
	keys, err := caravan.NewKeys(names...)
	if err != nil {
		b.fail(offsets[firstRepeat(names)], errDuplicate)
		return nil
	}
	if b.known == nil || len(b.known) == mostKnown {
		b.known = make(map[string]*caravan.Keys)
	}
	if len(b.signature) <= longestSignature {
		b.known[string(b.signature)] = keys
	}
	return keys
}

func firstRepeat(names []string) int {
	seen := make(map[string]bool)
	return slices.IndexFunc(names, func(name string) bool {
		repeat := seen[name]
		seen[name] = true
		return repeat
	})
}
