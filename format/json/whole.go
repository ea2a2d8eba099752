package json

import (
	"context"
	"sync"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/records"
)

// Document returns the exchange's body as one value, like a record of [New] and
// within a record's limits, even if it is an array.
func Document(ctx context.Context, ex *caravan.Exchange) (any, error) {
	in := records.InputOf(ex)
	text, err := in.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	return decodeWhole[any](newDocument(in, text), nil, ex.Record())
}

// builders lets a short message use the stacks and the keys of those before it.
var builders = sync.Pool{New: func() any { return new(treeBuilder) }}

// decodeWhole makes one value of a document. The number is the one for its errors.
func decodeWhole[T any](doc *document, s *shape, number int) (any, error) {
	whole, err := doc.whole()
	if err != nil {
		return nil, err
	}
	whole.number = number
	d := decoder[T]{file: doc.in.File, shape: s, tree: builders.Get().(*treeBuilder)}
	part := d.part(whole)
	if len(whole.text) < 64<<10 { // a builder holds on to what it has built
		builders.Put(d.tree)
	}
	if part.Err != nil {
		return nil, errorhandler.Permanent(part.Err)
	}
	return part.Body, nil
}
