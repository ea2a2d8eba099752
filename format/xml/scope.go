package xml

import (
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const maxBindings = 1000

// A scope is the namespace declarations of the open elements, outermost first.
type scope []binding

type binding struct {
	prefix string // "" for the default namespace
	uri    string
}

// enter adds the declarations of a start tag, checks its names, and returns its namespace.
func (s *scope) enter(tag xml.StartElement) (string, error) {
	for _, attribute := range tag.Attr {
		switch name := attribute.Name; {
		case name.Space == "xmlns":
			*s = append(*s, binding{name.Local, attribute.Value})
		case name == xml.Name{Local: "xmlns"}:
			*s = append(*s, binding{"", attribute.Value})
		default:
			continue
		}
		if len(*s) > maxBindings || len(attribute.Name.Local)+len(attribute.Value) > maxName {
			return "", fmt.Errorf("more than %d namespaces are in scope, or one is longer than %d bytes", maxBindings, maxName)
		}
	}

	seen := map[xml.Name]bool{}
	for _, attribute := range tag.Attr {
		if seen[attribute.Name] {
			return "", errors.New("a tag has the same attribute twice")
		}
		seen[attribute.Name] = true
		if _, err := s.resolve(attribute.Name.Space); err != nil {
			return "", err
		}
	}
	return s.resolve(tag.Name.Space)
}

func (s *scope) resolve(prefix string) (string, error) {
	for _, b := range slices.Backward(*s) {
		if b.prefix == prefix {
			return b.uri, nil
		}
	}
	switch prefix {
	case "", "xmlns":
		return "", nil
	case "xml":
		return "http://www.w3.org/XML/1998/namespace", nil
	}
	return "", errors.New("a namespace prefix is not declared")
}

// declarations returns, as attributes, those of the first bindings that no later
// one replaces. Unused ones too: a value, such as that of xsi:type, may need them.
func (s *scope) declarations(first int) string {
	var text strings.Builder
	for i, b := range (*s)[:first] {
		if slices.ContainsFunc((*s)[i+1:], func(later binding) bool { return later.prefix == b.prefix }) {
			continue
		}
		text.WriteString(" xmlns")
		if b.prefix != "" {
			text.WriteString(":" + b.prefix)
		}
		text.WriteString(`="` + attributeEscapes.Replace(b.uri) + `"`)
	}
	return text.String()
}

var attributeEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "\t", "&#9;", "\n", "&#10;", "\r", "&#13;")
