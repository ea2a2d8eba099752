package caravan

import "iter"

// A Message is a body with its headers. It is a value: its methods return a
// changed copy. The zero Message has no body and no headers.
type Message struct {
	body    any
	headers *values
}

// NewMessage returns a message with the given body, taken as [Exchange.SetBody] takes it.
func NewMessage(body any) Message {
	return Message{body: rereadable(body)}
}

// Body returns the body as it is; see [As].
func (m Message) Body() any { return m.body }

// Header returns a header's value, or nil. Header names ignore case.
func (m Message) Header(name string) any { return m.headers.get(name, anyCase) }

// Headers yields every header.
func (m Message) Headers() iter.Seq2[string, any] { return m.headers.all() }

// WithBody returns the message with another body.
func (m Message) WithBody(body any) Message {
	m.body = rereadable(body)
	return m
}

// WithHeader returns the message with one header set.
func (m Message) WithHeader(name string, value any) Message {
	m.headers = m.headers.withReceived(name, value, 0)
	return m
}

// Message returns the exchange's body and headers as they are now.
func (ex *Exchange) Message() Message { return Message{ex.body, ex.headers} }

// SetMessage replaces the body and all headers.
func (ex *Exchange) SetMessage(m Message) {
	ex.own()
	ex.body, ex.headers = m.body, m.headers.noDeeperThan(ex.family.depth)
}

// Deferred stands for a header that is still being worked out when the message
// starts. It is called whenever the header is read, from any goroutine, and may wait.
type Deferred func() any

// ReceiveHeader is [Exchange.SetHeader] for a component that adds the headers of a reply.
func (ex *Exchange) ReceiveHeader(name string, value any) {
	ex.headers = ex.headers.withReceived(name, value, ex.family.depth)
}

// Received reports whether a header came with the message or with a reply, and no
// step has set it since, not even to the same value.
func (ex *Exchange) Received(header string) bool {
	found := ex.headers.find(header, anyCase)
	return found != nil && found.received
}
