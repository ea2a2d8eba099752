package caravan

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

// WithHeader returns the message with one header set.
func (m Message) WithHeader(name string, value any) Message {
	m.headers = m.headers.with(name, value, 0, anyCase)
	return m
}

// Deferred stands for a header that is still being worked out when the message
// starts. It is called whenever the header is read, from any goroutine, and may wait.
type Deferred func() any
