package transaction

import (
	"reflect"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/sqldb"
)

const (
	deepestValue = 32       // which also ends a cycle
	valueSize    = 32       // what any value is taken to cost, beside its text
	streamSize   = 16 << 10 // what one is taken to hold that does not say
)

// A survey finds what values weigh, and whether the steps of a later part could change them.
type survey struct {
	size    int
	mutable bool

	// noCopy is set where none can be made. Nothing that is referred to is then read:
	// other goroutines may be using it.
	noCopy bool
}

// isOpaque reports whether something was too large to copy, or could not be looked into.
func (s *survey) isOpaque() bool { return s.size > sqldb.MostBytesTogether }

func (s *survey) giveUp() { s.size = max(s.size, sqldb.MostBytesTogether+1) }

// setAside readies a part to wait while later ones run, whose steps may reuse what
// they gave to this one. It reports false if the part cannot wait.
//
// Only a body is copied. A header or property may be meant to be shared, as a total is.
func (h *held) setAside() bool {
	body, rest := surveyOf(h.ex)
	if rest.isOpaque() || body.isOpaque() {
		return false
	}
	if body.mutable {
		h.body = clone(reflect.ValueOf(h.ex.Body())).Interface()
	}
	h.size += rest.size + body.size
	return true
}

// takeUp gives a part the body that it was set aside with. One that is unchanged
// stays the very same, as a clause may mark it for the steps after the split.
func (h *held) takeUp() {
	if h.body != nil && !reflect.DeepEqual(h.body, h.ex.Body()) {
		h.ex.SetBody(h.body)
	}
}

func surveyOf(ex *caravan.Exchange) (body, rest survey) {
	body.add(ex.Body(), 0)
	rest.noCopy = true
	for name, value := range ex.Values() {
		if !strings.HasPrefix(name, "Camel") && !strings.HasPrefix(name, "Caravan") { // ours are never reused
			rest.add(value, 0)
		}
	}
	return body, rest
}

func sizeOf(value any) int {
	var s survey
	s.add(value, 0)
	return s.size
}

func (s *survey) add(value any, depth int) {
	switch value := value.(type) {
	case nil, bool, int, int64, time.Time:
	case string:
		s.size += len(value)
	case caravan.Fields:
		var inside survey // a record never changes, so only its size counts
		for i := range value.Len() {
			if text, ok := value.TextAt(i); ok {
				inside.size += valueSize + len(text)
			} else {
				inside.size += valueSize
				inside.add(value.ValueAt(i), depth+1)
			}
		}
		s.size += inside.size
	case caravan.Stream, caravan.Records, caravan.Encoded:
		if sized, ok := value.(interface{ Size() int64 }); ok {
			s.size += int(min(sized.Size(), sqldb.MostBytesTogether)) // the rest is on disk
		} else {
			s.size += streamSize
		}
	default:
		s.walk(reflect.ValueOf(value), depth)
	}
}

func (s *survey) walk(v reflect.Value, depth int) {
	if s.size += valueSize; depth > deepestValue || s.isOpaque() || v.Type().PkgPath() == "sync" {
		s.giveUp()
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		s.size += v.Len()
	case kind <= reflect.Complex128 || v.IsZero() || v.Type() == reflect.TypeFor[time.Time]():
	case kind == reflect.Struct:
		outer := s.noCopy
		for i := range v.NumField() { //nolint:modernize // Fields builds a StructField for each, and this runs for every part
			s.noCopy = outer || !v.Field(i).CanInterface() // an unexported field cannot be set
			s.within(v.Field(i), depth)
		}
		s.noCopy = outer
	case kind == reflect.Interface:
		s.within(v.Elem(), depth)
	case kind == reflect.Array:
		s.items(v, depth)
	default:
		s.follow(v, depth)
	}
}

// follow is for a value that refers to memory which others may have too.
func (s *survey) follow(v reflect.Value, depth int) {
	s.mutable = true
	switch kind := v.Kind(); {
	case s.noCopy:
		s.giveUp()
	case kind == reflect.Pointer:
		s.within(v.Elem(), depth)
	case kind == reflect.Slice:
		s.items(v, depth)
	case kind == reflect.Map:
		for entry := v.MapRange(); !s.isOpaque() && entry.Next(); {
			s.size += valueSize
			s.within(entry.Value(), depth)
		}
	default:
		s.giveUp()
	}
}

func (s *survey) items(list reflect.Value, depth int) {
	if item := list.Type().Elem(); item.Kind() <= reflect.Complex128 {
		s.size += list.Len() * int(item.Size())
		return
	}
	for i := 0; i < list.Len() && !s.isOpaque(); i++ {
		s.within(list.Index(i), depth)
	}
}

func (s *survey) within(v reflect.Value, depth int) {
	if v.CanInterface() && v.Type() == reflect.TypeFor[caravan.Fields]() {
		s.add(v.Interface(), depth+1)
	} else {
		s.walk(v, depth+1)
	}
}

// clone copies a value in which a survey has found nothing opaque.
func clone(v reflect.Value) reflect.Value {
	kind := v.Kind()
	if kind <= reflect.Complex128 || kind == reflect.String || v.IsZero() {
		return v
	}
	if kind == reflect.Interface {
		return clone(v.Elem())
	}
	copied := reflect.New(v.Type()).Elem()
	switch copied.Set(v); kind {
	case reflect.Pointer:
		copied.Set(reflect.New(v.Type().Elem()))
		copied.Elem().Set(clone(v.Elem()))
	case reflect.Map:
		copied.Set(reflect.MakeMapWithSize(v.Type(), v.Len()))
		for entry := v.MapRange(); entry.Next(); {
			copied.SetMapIndex(entry.Key(), clone(entry.Value()))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := copied.Field(i); field.CanSet() {
				field.Set(clone(field))
			}
		}
	default:
		if kind == reflect.Slice {
			copied.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
			reflect.Copy(copied, v)
		}
		for i := 0; v.Type().Elem().Kind() > reflect.Complex128 && i < v.Len(); i++ {
			copied.Index(i).Set(clone(v.Index(i)))
		}
	}
	return copied
}
