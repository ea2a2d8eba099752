package jsonpath

import (
	"context"
	"slices"

	"github.com/theory/jsonpath/spec"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/json"
)

// A node is one value twice. The library searches maps, which have no order, so
// it is asked only where things are: a split must give the same parts each time.
type node struct{ ordered, plain any }

type document struct {
	node
	onObjects bool // see [FilterObjects]
}

func load(ctx context.Context, ex *caravan.Exchange) (document, error) {
	switch ex.Body().(type) {
	case nil, string, []byte, caravan.Stream:
	default:
		ex = ex.Copy()
		if err := json.New().Marshal(ctx, ex); err != nil {
			return document{}, err
		}
	}
	ordered, err := json.Document(ctx, ex)
	return document{node: node{ordered, withMaps(ordered)}}, err
}

func withMaps(value any) any {
	switch value := value.(type) {
	case caravan.Fields:
		members := make(map[string]any, value.Len())
		for name, member := range value.All() {
			members[name] = withMaps(member)
		}
		return members
	case []any:
		elements := make([]any, len(value))
		for i, element := range value {
			elements[i] = withMaps(element)
		}
		return elements
	}
	return value
}

// find goes a level at a time, to fix each order that the standard leaves open.
func (d document) find(query *spec.PathQuery) []any {
	matches := []node{d.node}
	for _, segment := range query.Segments() {
		var next []node
		for _, from := range matches {
			if segment.IsDescendant() {
				next = d.appendDescendants(next, from, segment.Selectors())
			} else {
				next = d.appendChildren(next, from, segment.Selectors())
			}
		}
		matches = next
	}
	values := make([]any, len(matches))
	for i, match := range matches {
		values[i] = match.ordered
	}
	return values
}

func (d document) appendChildren(found []node, of node, selectors []spec.Selector) []node {
	_, isObject := of.ordered.(caravan.Fields)
	for _, selector := range selectors {
		if filter, ok := selector.(*spec.FilterSelector); ok && isObject && d.onObjects {
			if filter.Eval(of.plain, d.plain) {
				found = append(found, of)
			}
			continue
		}
		positions := d.positions(of, selector)
		if isObject {
			slices.Sort(positions)
		}
		for _, at := range positions {
			found = append(found, of.child(at))
		}
	}
	return found
}

// appendDescendants goes in the document's order. The library's own search would
// give each match its whole path, at a cost of the size times the depth.
func (d document) appendDescendants(found []node, of node, selectors []spec.Selector) []node {
	children := of.children()
	if children == 0 {
		return found
	}
	selected := d.positions(of, selectors...)
	slices.Sort(selected)
	for at := range children {
		child := of.child(at)
		for ; len(selected) > 0 && selected[0] == at; selected = selected[1:] {
			found = append(found, child)
		}
		found = d.appendDescendants(found, child, selectors)
	}
	return found
}

// positions returns which of a node's children are selected.
func (d document) positions(of node, selectors ...spec.Selector) (positions []int) {
	for _, selector := range selectors {
		for _, located := range selector.SelectLocated(of.plain, d.plain, nil) {
			switch step := located.Path[0].(type) {
			case spec.Name:
				positions = append(positions, of.ordered.(caravan.Fields).Keys().Index(string(step)))
			case spec.Index:
				positions = append(positions, int(step))
			}
		}
	}
	return positions
}

func (n node) children() int {
	switch value := n.ordered.(type) {
	case caravan.Fields:
		return value.Len()
	case []any:
		return len(value)
	}
	return 0
}

func (n node) child(at int) node {
	if object, ok := n.ordered.(caravan.Fields); ok {
		return node{object.ValueAt(at), n.plain.(map[string]any)[object.NameAt(at)]}
	}
	return node{n.ordered.([]any)[at], n.plain.([]any)[at]}
}
