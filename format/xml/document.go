package xml

import (
	"context"
	"encoding/xml"

	"github.com/caravan/caravan"
)

// A Token is a piece of a document's root element. It is valid only during the call that gets it.
type Token struct {
	Raw        xml.Token // as from [xml.Decoder.RawToken], so a name's Space is its prefix
	Start, End int       // in the text of the root element
	scope      *scope
}

// Resolved returns a start tag with namespaces in place of its prefixes, as
// [xml.Decoder.Token] would. Its attributes are its own.
func (t Token) Resolved() xml.StartElement {
	tag := t.Raw.(xml.StartElement).Copy()
	tag.Name.Space, _ = t.scope.resolve(tag.Name.Space)
	for i := range tag.Attr {
		if name := &tag.Attr[i].Name; name.Space != "" && name.Space != "xmlns" { // the default namespace is not for attributes
			name.Space, _ = t.scope.resolve(name.Space)
		}
	}
	return tag
}

// Document returns the root element of the exchange's body as it was written, in
// UTF-8. All of the body has then been found well-formed and within the limits.
//
// On the way it calls visit, unless that is nil, for each token of the root. An
// error from visit ends the reading, as the reason of a [*DocumentError].
func Document(ctx context.Context, ex *caravan.Exchange, visit func(Token) error, options ...Option) (string, error) {
	root, err := (&scanner{settings: new(newSettings(options)), visit: visit}).root(ctx, ex)
	return root.text, err
}
