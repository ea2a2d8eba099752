package yamldsl

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/caravan/caravan/internal/suggest"
	"github.com/caravan/caravan/route"
)

// A mapping is one being read as some kind, such as a split.
//
// A kind is a function that asks the mapping for each of its keys, with the type
// and the help, and makes a definition of the answers. What it did not ask for is
// an unknown key. Run on a blank mapping, the same function gives the schema and
// the manual, so it must ask for every key whatever the answers are.
type mapping struct {
	node
	entries []node
	faults  int // of the loader, when reading began

	name, help string
	keys       []*key
	short      string // the key that a single value stands for
	group      string // that the next keys belong to
	at         route.Place
	disabled   bool
	lacks      string // a choice that was not made
}

// A key is what is declared of one.
type key struct {
	name, help string
	shape      shape
	required   bool
	refusal    string // why it cannot be honoured
	group      string // of keys that many kinds share, which the manual lists once
}

// A shape is the type of a key's value.
type shape struct {
	name  string
	words []string       // all that it may be
	item  *shape         // of a list
	kind  func(*mapping) // of a mapping with keys of ours
}

// A valueType reads values of one shape.
type valueType[T any] struct {
	shape
	read func(node) T
}

// A value is what a mapping has under a key.
type value[T any] struct {
	v     T
	given bool
	node  node // the value, or else the mapping
	key   *key
}

// ask declares a key and reads it.
func ask[T any](m *mapping, name string, of valueType[T], help string) value[T] {
	found := value[T]{node: m.head(), key: &key{name: name, help: help, shape: of.shape, group: m.group}}
	m.keys = append(m.keys, found.key)
	if at, given := m.find(name); given {
		found.v, found.given, found.node = of.read(at), true, at
	}
	return found
}

func (m *mapping) find(name string) (node, bool) {
	if name == m.short && m.Node != nil && m.Kind == yaml.ScalarNode && !m.isEmpty() {
		return m.node, true
	}
	for _, entry := range m.entries {
		if entry.key.Value == name {
			return entry, true
		}
	}
	return node{}, false
}

func (v value[T]) required() value[T] {
	v.key.required = true
	return v
}

func (v value[T]) or(fallback T) T {
	if v.given {
		return v.v
	}
	return fallback
}

// then applies a value that was given.
func (v value[T]) then(apply func(T)) {
	if v.given {
		apply(v.v)
	}
}

// option adds what a value that was given stands for.
func option[O, T any](options *[]O, v value[T], as func(T) O) {
	if v.given {
		*options = append(*options, as(v.v))
	}
}

// flag adds what a true value stands for.
func flag[O any](options *[]O, v value[bool], as func() O) {
	if v.v {
		*options = append(*options, as())
	}
}

// apply passes a value that was given to a builder's method.
func apply[T, B any](v value[T], set func(T) B) {
	if v.given {
		set(v.v)
	}
}

// switchOn calls a builder's method if a value is true.
func switchOn[B any](v value[bool], set func() B) {
	if v.v {
		set()
	}
}

func mapped[T, U any](v value[T], convert func(T) U) value[U] {
	converted := value[U]{given: v.given, node: v.node, key: v.key}
	if v.given {
		converted.v = convert(v.v)
	}
	return converted
}

// kindOf makes a type of a kind.
func kindOf[T any](kind func(*mapping) T) valueType[T] {
	return valueType[T]{shape{kind: func(m *mapping) { kind(m) }}, func(n node) T {
		m := &mapping{node: n, faults: n.loader.faults, at: n.head().place()}
		if n.Kind != yaml.ScalarNode {
			m.entries = n.entries()
		}
		made := kind(m)
		m.finish()
		return made
	}}
}

// is names the kind in the schema and the manual.
func (m *mapping) is(name, help string) { m.name, m.help = name, help }

// grouped declares keys that many kinds share.
func (m *mapping) grouped(group string, declare func()) {
	outer := m.group
	m.group = group
	declare()
	m.group = outer
}

// cannot declares keys of Camel's that are refused. In reading, only those that are given matter.
func (m *mapping) cannot(names, why string) {
	for name := range strings.FieldsSeq(names) {
		if _, given := m.find(name); given || m.Node == nil {
			m.keys = append(m.keys, &key{name: name, refusal: why, group: m.group})
		}
	}
}

// only declares keys of which one value is honoured, since it says what happens anyway.
func (m *mapping) only(names, word, why string) {
	for name := range strings.FieldsSeq(names) {
		ask(m, name, valueType[bool]{shape{name: "word", words: []string{word}}, func(n node) bool {
			if text, ok := n.expanded(); ok && !strings.EqualFold(text, word) {
				n.refuse("only %s is supported: %s", word, why)
			}
			return true
		}}, sentence(why))
	}
}

// either declares switches whose values both come to the same.
func (m *mapping) either(names, why string) {
	for name := range strings.FieldsSeq(names) {
		m.boolean(name, "Either value: "+why+".")
	}
}

// documents declares keys that are for people and tools alone.
func (m *mapping) documents(names string) {
	for name := range strings.FieldsSeq(names) {
		ask(m, name, valueType[bool]{shape{name: "any"}, func(node) bool { return true }}, "Only documents.")
	}
}

const commonKeys = "common"

// identified declares the id.
func (m *mapping) identified() {
	m.grouped(commonKeys, func() { m.at.ID = m.setting("id", "A name, which failures and the console show.").v })
	if m.at.ID != "" {
		m.at.ID = m.loader.idPrefix + m.at.ID
	}
}

// labelled declares the id and the description.
func (m *mapping) labelled() {
	m.identified()
	m.grouped(commonKeys, func() {
		m.at.Description = m.text("description", "What it is for, as the console shows it.").v
		m.documents("note")
	})
}

// described declares the keys that a step and the like have.
func (m *mapping) described() {
	m.labelled()
	m.grouped(commonKeys, func() { m.disabled = m.boolean("disabled", "Leaves it out. Its keys are still checked.").v })
}

func (m *mapping) faultsSoFar() int {
	if m.Node == nil {
		return 0
	}
	return m.loader.faults
}

// sound reports whether m is being read, and has had no mistake so far.
func (m *mapping) sound() bool { return m.Node != nil && m.loader.faults == m.faults }

// finish reports the keys that are unknown, refused or missing.
func (m *mapping) finish() {
	if m.Kind == yaml.ScalarNode && !m.isEmpty() && m.short == "" {
		m.refuse("it takes keys with values, %s", m.example())
		return
	}
	meant := map[string]bool{}
	for _, entry := range m.entries {
		name, at := entry.key.Value, m.under(m.key, entry.key)
		if i := slices.IndexFunc(m.keys, func(k *key) bool { return k.name == name }); i < 0 {
			closest, _ := suggest.Closest(name, m.honoured())
			meant[closest] = true
			at.refuse("unknown key %q%s", name, suggest.Hint(name, m.honoured()))
		} else if why := m.keys[i].refusal; why != "" {
			at.refuse("%q is not supported: %s", name, why)
		}
	}
	if m.Kind == yaml.SequenceNode || 2*len(m.entries) < len(m.Content) {
		return // its shape was the mistake
	}
	if m.lacks != "" && !m.hasStrangers() {
		m.head().refuse("it needs %s", m.lacks)
	}
	for _, k := range m.keys {
		if _, given := m.find(k.name); k.required && !given && !meant[k.name] {
			m.head().refuse("the key %q is missing", k.name)
		}
	}
}

// hasStrangers reports whether m has a key that is unknown or refused so far,
// which is mistake enough if another is missing.
func (m *mapping) hasStrangers() bool {
	honoured := m.honoured()
	return slices.ContainsFunc(m.entries, func(entry node) bool { return !slices.Contains(honoured, entry.key.Value) })
}

// example says what to write in place of a single value.
func (m *mapping) example() string {
	if name, _, found := strings.Cut(m.Value, ":"); found && slices.Contains(m.honoured(), name) {
		return fmt.Sprintf(`so put a plain space after "%s:"`, name)
	}
	if closest, found := suggest.Closest(m.Value, m.honoured()); found {
		return fmt.Sprintf(`such as "%s: {}"`, closest)
	}
	for _, k := range m.keys {
		if k.refusal == "" && k.group != commonKeys {
			return fmt.Sprintf(`such as "%s:"`, k.name)
		}
	}
	return "or `{}`"
}

func (m *mapping) honoured() []string {
	var names []string
	for _, k := range m.keys {
		if k.refusal == "" {
			names = append(names, k.name)
		}
	}
	return names
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }
