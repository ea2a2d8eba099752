package xpath

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/antchfx/xmlquery"
	"github.com/antchfx/xpath"

	"github.com/caravan/caravan"
	xmlformat "github.com/caravan/caravan/format/xml"
)

// MaxNodes is how many elements, attributes, texts and comments a document may have.
const MaxNodes = 1_000_000

const xmlNamespace = "http://www.w3.org/XML/1998/namespace"

// A document is a tree that knows where its nodes are written. The library's own
// parser does not, has no limits, and parts a text at each CDATA section.
type document struct {
	source string
	top    *xmlquery.Node
	spans  []span // by each node's LineNumber, which here counts nodes in the document's order
}

type span struct{ start, end int }

func load(ctx context.Context, ex *caravan.Exchange) (_ *document, err error) {
	top := &xmlquery.Node{Type: xmlquery.DocumentNode}
	b := builder{document: &document{top: top, spans: make([]span, 1, 16)}, parent: top}
	b.source, err = xmlformat.Document(ctx, ex, b.take)
	return b.document, err
}

// A builder makes a document of its tokens.
type builder struct {
	*document
	parent     *xmlquery.Node
	text       []byte // since the last tag or comment
	attributes int
}

func (b *builder) take(token xmlformat.Token) error {
	if more, ok := token.Raw.(xml.CharData); ok {
		b.text = append(b.text, more...)
		return nil
	}
	if len(b.text) > 0 {
		b.add(&xmlquery.Node{Type: xmlquery.TextNode, Data: string(b.text)}, token)
		b.text = b.text[:0]
	}
	switch raw := token.Raw.(type) {
	case xml.StartElement:
		b.parent = b.add(newElement(raw, token.Resolved()), token)
		b.attributes += len(raw.Attr)
	case xml.EndElement:
		b.spans[b.parent.LineNumber].end = token.End
		b.parent = b.parent.Parent
	case xml.Comment:
		b.add(&xmlquery.Node{Type: xmlquery.CommentNode, Data: string(raw)}, token)
	}
	if len(b.spans)-1+b.attributes > MaxNodes {
		return fmt.Errorf("the document has more than %d nodes; split it with xml.Elements first", MaxNodes)
	}
	return nil
}

func (b *builder) add(child *xmlquery.Node, at xmlformat.Token) *xmlquery.Node {
	xmlquery.AddChild(b.parent, child)
	child.LineNumber, b.spans = len(b.spans), append(b.spans, span{start: at.Start})
	return child
}

func newElement(written, resolved xml.StartElement) *xmlquery.Node {
	element := &xmlquery.Node{
		Type: xmlquery.ElementNode, Data: written.Name.Local, Prefix: written.Name.Space, NamespaceURI: resolved.Name.Space,
		Attr: make([]xmlquery.Attr, len(written.Attr)),
	}
	for i, attribute := range written.Attr {
		element.Attr[i] = xmlquery.Attr{Name: attribute.Name, Value: attribute.Value, NamespaceURI: resolved.Attr[i].Name.Space}
	}
	return element
}

// isEmpty reports whether the root element holds no element and no text.
func (d *document) isEmpty() bool {
	for child := d.top.FirstChild.FirstChild; child != nil; child = child.NextSibling {
		if child.Type == xmlquery.ElementNode || child.Type == xmlquery.TextNode && strings.TrimSpace(child.Data) != "" {
			return false
		}
	}
	return true
}

// A result is a scalar, or else nodes in the document's order.
type result struct {
	*document
	scalar any
	nodes  []xmlquery.NodeNavigator
}

func (d *document) evaluate(compiled *xpath.Expr) (found result, err error) {
	defer func() {
		if recover() != nil { // the library's way to fail, in words that may quote the document
			err = errors.New("a function or an operator cannot take its argument")
		}
	}()
	value := compiled.Evaluate(xmlquery.CreateXPathNavigator(d.top))
	nodes, ok := value.(*xpath.NodeIterator)
	if !ok {
		return result{document: d, scalar: value}, nil
	}
	found.document = d
	for seen := map[uint64]bool{}; nodes.MoveNext(); {
		if node := nodes.Current().(*xmlquery.NodeNavigator); !seen[node.Identity()] {
			seen[node.Identity()] = true
			found.nodes = append(found.nodes, *node)
		}
	}
	slices.SortStableFunc(found.nodes, func(a, b xmlquery.NodeNavigator) int {
		return cmp.Compare(a.Current().LineNumber, b.Current().LineNumber)
	})
	return found, nil
}

func (d *document) text(node xmlquery.NodeNavigator, markup bool) string {
	switch {
	case markup && node.NodeType() == xpath.RootNode:
		return d.source
	case markup && node.NodeType() == xpath.ElementNode:
		at := d.spans[node.Current().LineNumber]
		written := d.source[at.start:at.end]
		nameEnd := strings.IndexAny(written, " \t\r\n/>")
		return written[:nameEnd] + inheritedDeclarations(node.Current()) + written[nameEnd:]
	}
	return node.Value()
}

func inheritedDeclarations(element *xmlquery.Node) string {
	var text strings.Builder
	declared := map[xml.Name]bool{}
	for holder := element; holder != nil; holder = holder.Parent {
		for _, attribute := range holder.Attr {
			name := attribute.Name
			if declared[name] || name.Space != "xmlns" && name != (xml.Name{Local: "xmlns"}) {
				continue
			}
			if declared[name] = true; holder != element {
				text.WriteString(" " + strings.TrimPrefix(name.Space+":"+name.Local, ":") + `="`)
				_ = xml.EscapeText(&text, []byte(attribute.Value)) // a Builder cannot fail
				text.WriteByte('"')
			}
		}
	}
	return text.String()
}
