package soap

import (
	"context"
	"encoding/xml"
	"maps"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	xmlformat "github.com/caravan/caravan/format/xml"
)

// maxChildren bounds header blocks and the entries of a fault's detail.
const maxChildren = 100

// attributes has an element's namespace declarations too.
type attributes []xml.Attr

func (a attributes) get(name xml.Name) (string, bool) {
	if i := slices.IndexFunc(a, func(attr xml.Attr) bool { return attr.Name == name }); i >= 0 {
		return strings.TrimSpace(a[i].Value), true
	}
	return "", false
}

// An element is one whose content is kept as it was written.
type element struct {
	XMLName xml.Name
	Attr    attributes
	Inner   string

	// Children has one more than maxChildren at most, which shows that there are too many.
	Children []element

	from, to int // of Inner, in the document
}

// outline runs format/xml, with all its checks, on a body, and returns its root
// element with so many levels of children.
func outline(ctx context.Context, body any, levels int, limits ...xmlformat.Option) (element, error) {
	open, depth := make([]element, 1, levels+2), 0 // the first stands for the document
	text, err := xmlformat.Document(ctx, caravan.NewExchange(body), func(token xmlformat.Token) error {
		switch token.Raw.(type) {
		case xml.StartElement:
			if depth++; depth <= levels+1 {
				tag := token.Resolved()
				open = append(open, element{XMLName: tag.Name, Attr: tag.Attr, from: token.End})
			}
		case xml.EndElement:
			if depth--; depth <= levels {
				parent, child := &open[depth], open[depth+1]
				if child.to, open = token.Start, open[:depth+1]; len(parent.Children) <= maxChildren {
					parent.Children = append(parent.Children, child)
				}
			}
		}
		return nil
	}, limits...)
	if err != nil {
		return element{}, err
	}
	open[0].fill(text)
	return open[0].Children[0], nil
}

func (e *element) fill(document string) {
	e.Inner = document[e.from:e.to]
	for i := range e.Children {
		e.Children[i].fill(document)
	}
}

// A scope maps prefixes to namespaces. "" is the default namespace.
type scope map[string]string

func declaredPrefix(name xml.Name) (string, bool) {
	if name.Space == "xmlns" {
		return name.Local, true
	}
	return "", name == xml.Name{Local: "xmlns"}
}

func (s scope) with(attrs attributes) scope {
	inner := scope{}
	maps.Copy(inner, s)
	for _, attr := range attrs {
		if prefix, ok := declaredPrefix(attr.Name); ok {
			inner[prefix] = attr.Value
		}
	}
	return inner
}

// resolve reads a qualified name that is an element's text.
func (s scope) resolve(text string) xml.Name {
	prefix, local, found := strings.Cut(strings.TrimSpace(text), ":")
	if !found {
		prefix, local = "", prefix
	}
	return xml.Name{Space: s[prefix], Local: local}
}

// standalone returns the element as text that declares all of the namespaces in
// scope. Unused ones too: a value, such as that of xsi:type, may need them.
func (e element) standalone(outer scope) string {
	in := outer.with(e.Attr)
	var text strings.Builder
	prefixOf := map[string]string{"": "", "http://www.w3.org/XML/1998/namespace": "xml:"}
	for _, prefix := range slices.Sorted(maps.Keys(in)) {
		if prefix == "" {
			text.WriteString(attribute("xmlns", in[prefix]))
		} else if in[prefix] != "" {
			text.WriteString(attribute("xmlns:"+prefix, in[prefix]))
			prefixOf[in[prefix]] = prefix + ":"
		}
	}
	for _, attr := range e.Attr {
		if _, isDeclaration := declaredPrefix(attr.Name); !isDeclaration {
			text.WriteString(attribute(prefixOf[attr.Name.Space]+attr.Name.Local, attr.Value))
		}
	}
	name := e.XMLName.Local
	if in[""] != e.XMLName.Space {
		name = prefixOf[e.XMLName.Space] + name
	}
	return "<" + name + text.String() + ">" + e.Inner + "</" + name + ">"
}

func attribute(name, value string) string { return " " + name + `="` + escape(value) + `"` }

func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text))
	return escaped.String()
}
