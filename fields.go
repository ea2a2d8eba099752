package caravan

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Keys is a list of distinct names, which the records of one file or query
// share. It never changes.
type Keys struct {
	names []string
	index map[string]int // nil for a list that is quicker to search
}

const longestUnindexedKeys = 16

// NewKeys returns the list of names, or an error if two are the same.
func NewKeys(names ...string) (*Keys, error) {
	keys := &Keys{names: make([]string, 0, len(names))}
	if len(names) > longestUnindexedKeys {
		keys.index = make(map[string]int, len(names))
	}
	for i, name := range names {
		if first := keys.exact(name); first >= 0 {
			return nil, fmt.Errorf("names %d and %d are the same", first+1, i+1)
		}
		keys.names = append(keys.names, name)
		if keys.index != nil {
			keys.index[name] = i
		}
	}
	return keys, nil
}

// Names returns a copy of the names.
func (k *Keys) Names() []string {
	if k == nil {
		return nil
	}
	return slices.Clone(k.names)
}

// Index returns the position of the name as it is written, or else of the only
// name that differs from it in case alone, or else -1.
func (k *Keys) Index(name string) int {
	found := k.exact(name)
	if found >= 0 || k == nil {
		return found
	}
	for i, other := range k.names {
		if strings.EqualFold(name, other) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

func (k *Keys) exact(name string) int {
	if k == nil {
		return -1
	}
	if k.index == nil {
		return slices.Index(k.names, name)
	}
	if i, ok := k.index[name]; ok {
		return i
	}
	return -1
}

// Row returns a row of a table with these columns. It keeps the slice, which
// must have a value for each key and must not change afterwards.
func (k *Keys) Row(values []any) Fields {
	k.mustFit(len(values))
	return Fields{keys: k, values: values, row: true}
}

// TextRow is [Keys.Row] for values that are all text.
func (k *Keys) TextRow(texts []string) Fields {
	k.mustFit(len(texts))
	return Fields{keys: k, texts: texts, row: true}
}

// Object is [Keys.Row] for a record whose like may have other keys.
func (k *Keys) Object(values []any) Fields {
	k.mustFit(len(values))
	return Fields{keys: k, values: values}
}

func (k *Keys) mustFit(values int) {
	if values != len(k.names) {
		panic(fmt.Sprintf("caravan: %d values for %d keys", values, len(k.names)))
	}
}

// Fields is a record of named values in a fixed order: a row of a CSV file or a
// query, or a JSON object. It never changes, so it is safe to keep and to share.
// The zero value has no fields. As text it is JSON.
type Fields struct {
	keys   *Keys
	values []any
	texts  []string // in place of values, which spares an allocation for each
	row    bool
}

// Keys returns the names. Records with the same pointer have the same layout.
func (f Fields) Keys() *Keys { return f.keys }

// Len returns the number of fields.
func (f Fields) Len() int { return len(f.values) + len(f.texts) }

// IsRow reports whether the record is a table's, so that a name which it lacks
// is a mistake and not a value that was left out.
func (f Fields) IsRow() bool { return f.row }

// NameAt returns the name of field i, counted from 0.
func (f Fields) NameAt(i int) string { return f.keys.names[i] }

// ValueAt returns the value of field i, counted from 0.
func (f Fields) ValueAt(i int) any {
	if f.texts != nil {
		return f.texts[i]
	}
	return f.values[i]
}

// TextAt returns the value of field i if it is a string. It does not allocate.
func (f Fields) TextAt(i int) (string, bool) {
	if f.texts != nil {
		return f.texts[i], true
	}
	text, ok := f.values[i].(string)
	return text, ok
}

// Lookup returns the value that [Keys.Index] finds, and whether there is one.
func (f Fields) Lookup(name string) (any, bool) {
	if i := f.keys.Index(name); i >= 0 {
		return f.ValueAt(i), true
	}
	return nil, false
}

// Get is [Fields.Lookup] with nil for a name that the record lacks.
func (f Fields) Get(name string) any {
	value, _ := f.Lookup(name)
	return value
}

// All yields the names and values in order. maps.Collect makes a map of them.
func (f Fields) All() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for i := range f.Len() {
			if !yield(f.NameAt(i), f.ValueAt(i)) {
				return
			}
		}
	}
}

// With returns a copy in which the field that [Keys.Index] finds has the value.
// If there is no such field, it is added at the end.
func (f Fields) With(name string, value any) Fields {
	values := make([]any, f.Len(), f.Len()+1)
	for i := range values {
		values[i] = f.ValueAt(i)
	}
	if i := f.keys.Index(name); i >= 0 {
		values[i] = value
	} else {
		f.keys, _ = NewKeys(append(f.keys.Names(), name)...) // the name is new
		values = append(values, value)
	}
	return Fields{keys: f.keys, values: values, row: f.row}
}

// Without returns a copy that lacks the field that [Keys.Index] finds.
func (f Fields) Without(name string) Fields {
	gone := f.keys.Index(name)
	if gone < 0 {
		return f
	}
	values := make([]any, 0, f.Len()-1)
	for i := range f.Len() {
		if i != gone {
			values = append(values, f.ValueAt(i))
		}
	}
	keys, _ := NewKeys(slices.Delete(f.keys.Names(), gone, gone+1)...) // they were distinct
	return Fields{keys: keys, values: values, row: f.row}
}
