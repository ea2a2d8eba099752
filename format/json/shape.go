package json

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/records"
)

// A shape is what a Go type demands of JSON beyond what encoding/json checks. That
// leaves a field zero if its key is missing or null, and lets the last of two keys
// win that differ in case. A nil shape demands nothing.
type shape struct {
	*content
	of       reflect.Type
	required bool // it may be neither missing nor null
	quoted   bool // its tag has the option "string"
	holdsAny bool // set at the root: somewhere is an interface, which must get json.Number
}

// A content is the same wherever its type stands.
type content struct {
	fields []field // of a struct
	inner  *shape  // of a list's or a map's values
}

type field struct {
	name string
	*shape
}

var errMissing = errors.New("it is missing or null, and its field is neither a pointer nor omitempty")

type shaper struct {
	allowMissing bool
	holdsAny     bool
	known        map[reflect.Type]*content // those under way too, as a type may hold itself
}

func newShape(t reflect.Type, allowMissing bool) (*shape, error) {
	if kind := t.Kind(); kind == reflect.Chan || kind == reflect.Func || kind == reflect.Interface && t.NumMethod() > 0 {
		return nil, errorhandler.Permanent(fmt.Errorf("json: a record cannot be read as a %s", t))
	}
	s := &shaper{allowMissing: allowMissing, known: map[reflect.Type]*content{}}
	root := s.use(t)
	root.required, root.holdsAny = t.Kind() != reflect.Interface, s.holdsAny
	return root, nil
}

// use returns the shape of one place where a type stands.
func (s *shaper) use(t reflect.Type) *shape {
	nullable := []reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}
	return &shape{of: t, required: !s.allowMissing && !slices.Contains(nullable, t.Kind()), content: s.contentOf(t)}
}

func (s *shaper) contentOf(t reflect.Type) *content {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if known, ok := s.known[t]; ok {
		return known
	}
	c := new(content)
	s.known[t] = c
	switch kind := t.Kind(); {
	case decodesItself(t):
	case kind == reflect.Interface || kind == reflect.Pointer:
		s.holdsAny = true
	case kind == reflect.Struct:
		c.fields = s.fieldsOf(t)
	case kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
		c.inner = s.use(t.Elem())
	}
	return c
}

func decodesItself(t reflect.Type) bool {
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[json.Unmarshaler]()) || t.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// fieldsOf follows encoding/json: the fields of an embedded struct without a name
// of its own count as the outer one's, unless that has the name too.
func (s *shaper) fieldsOf(t reflect.Type) (fields []field) {
	type level struct {
		of       reflect.Type
		optional bool // behind a pointer
	}
	seen := map[reflect.Type]bool{t: true}
	for queue := []level{{of: t}}; len(queue) > 0; queue = queue[1:] {
		for member := range queue[0].of.Fields() {
			tag := member.Tag.Get("json")
			name, _, _ := strings.Cut(tag, ",")
			target := member.Type
			if target.Kind() == reflect.Pointer {
				target = target.Elem()
			}
			embeds := member.Anonymous && target.Kind() == reflect.Struct
			switch {
			case tag == "-" || !member.IsExported() && !embeds:
			case embeds && name == "":
				if !seen[target] {
					queue = append(queue, level{target, queue[0].optional || target != member.Type})
				}
				seen[target] = true
			case !slices.ContainsFunc(fields, func(f field) bool { return f.name == cmp.Or(name, member.Name) }):
				fields = append(fields, s.field(member, queue[0].optional))
			}
		}
	}
	return fields
}

func (s *shaper) field(member reflect.StructField, optional bool) field {
	tag := strings.Split(member.Tag.Get("json"), ",")
	f := field{cmp.Or(tag[0], member.Name), s.use(member.Type)}
	f.quoted = slices.Contains(tag[1:], "string")
	if optional || slices.Contains(tag[1:], "omitempty") || slices.Contains(tag[1:], "omitzero") {
		f.required = false
	}
	return f
}

func (s *shape) element() *shape {
	if s == nil {
		return nil
	}
	return s.inner
}

// tally returns a place to note which fields an object has given.
func (s *shape) tally() []bool {
	if s == nil || s.fields == nil {
		return nil
	}
	return make([]bool, len(s.fields))
}

// member returns the field that a key fills, and whether another key has filled it.
// The key's position in its object is tried first, which spares a wide struct the search.
func (s *shape) member(key string, position int, given []bool) (name string, inner *shape, again bool) {
	if given == nil {
		return "", s.element(), false
	}
	i := position
	if i >= len(s.fields) || s.fields[i].name != key {
		i = slices.IndexFunc(s.fields, func(f field) bool { return f.name == key })
	}
	if i < 0 {
		i = slices.IndexFunc(s.fields, func(f field) bool { return strings.EqualFold(f.name, key) })
	}
	if i < 0 {
		return "", nil, false
	}
	again, given[i] = given[i], true
	return s.fields[i].name, s.fields[i].shape, again
}

func (s *shape) missing(given []bool) string {
	for i := range given {
		if !given[i] && s.fields[i].required {
			return s.fields[i].name
		}
	}
	return ""
}

// check judges a value's text once all within it has passed.
func (s *shape) check(text string, decode bool) error {
	if text == "null" && s.required {
		return errMissing
	}
	if !decode {
		return nil
	}
	target := reflect.New(s.of).Interface()
	if s.quoted {
		holder := reflect.StructOf([]reflect.StructField{{Name: "V", Type: s.of, Tag: `json:",string"`}})
		target, text = reflect.New(holder).Interface(), `{"V":`+text+`}`
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(target); err != nil {
		return records.Hidden("it is not a valid "+s.of.String(), err)
	}
	return nil
}
