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

// Namespace returns what the document has declared for a prefix where the token
// stands, or "". The prefix "" is that of the default namespace.
func (t Token) Namespace(prefix string) string {
	uri, _ := t.scope.resolve(prefix)
	return uri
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
