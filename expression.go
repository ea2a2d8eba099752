package caravan

// An Expression computes a value from an exchange. It must be safe for
// concurrent use, and must not change the exchange.
type Expression interface {
	Evaluate(ex *Exchange) (any, error)
}

// ExpressionFunc makes a function an [Expression].
type ExpressionFunc func(ex *Exchange) (any, error)

// Evaluate calls f.
func (f ExpressionFunc) Evaluate(ex *Exchange) (any, error) { return f(ex) }

// A Predicate decides something about an exchange. It is also an [Expression].
type Predicate func(ex *Exchange) (bool, error)

// Evaluate calls p.
func (p Predicate) Evaluate(ex *Exchange) (any, error) { return p(ex) }
