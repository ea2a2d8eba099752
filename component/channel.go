package component

import (
	"errors"

	"github.com/caravan/caravan"
)

// ErrTooLarge is the cause when a message is over an endpoint's limit, and so surely was not sent.
var ErrTooLarge = errors.New("the message is too large")

// A Channel is a component whose endpoints keep messages until a consumer has
// settled them, so that one of them can hold messages that await another try.
type Channel interface {
	// NewRetryChannel returns both ends of an endpoint, whose URI may have the
	// options of From and of To.
	//
	// The consumer delivers no message before its [caravan.HeaderDue], and a message
	// that waits holds up no other. A delivery that fails is kept, and made again.
	NewRetryChannel(endpoint *Endpoint) (caravan.Processor, Consumer, error)
}

// A Remote is a retry channel's [Consumer] whose address does not say which server it is on.
type Remote interface {
	// Server is equal for two endpoints on the same one, and holds no secret.
	Server() string
}

// A Parking is a component that keeps dead letters until an operator decides about them.
type Parking interface {
	// NewParking returns both ends of an endpoint. The processor parks a message, and
	// finds all that is known of its failure in the headers; see [caravan.HeaderOrigin].
	//
	// The consumer delivers, with those headers, each message that an operator wants
	// replayed. If that settles, it closes the message, and otherwise parks it again.
	NewParking(endpoint *Endpoint) (caravan.Processor, Consumer, error)
}
