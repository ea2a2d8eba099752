package routetest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/mock"
)

// A Mock is an endpoint that keeps what it gets, with what the test expects of that.
//
// Where a string or a []byte is expected, a value is first converted to one, so a
// file compares with its text. An expectation covers all messages since the test began.
type Mock struct {
	*mock.Endpoint
	engine  *Engine
	name    string
	label   string
	checks  []check
	awaited int
}

// A check returns what is wrong with the messages, or "".
type check func(received []*caravan.Exchange) string

// Mock returns the endpoint mock:name. The name may have that scheme too, as in Camel.
func (e *Engine) Mock(name string) *Mock {
	name = strings.TrimPrefix(name, "mock:")
	if i := slices.IndexFunc(e.expected, func(m *Mock) bool { return m.name == name }); i >= 0 {
		return e.expected[i]
	}
	m := &Mock{Endpoint: e.mocks.Endpoint(name), engine: e, name: name, label: "mock:" + name}
	e.expected = append(e.expected, m)
	return m
}

// Reply has the mock answer each message with a new body.
func (m *Mock) Reply(body any) *Mock {
	m.Whenever(func(_ context.Context, ex *caravan.Exchange) error {
		ex.SetBody(body)
		return nil
	})
	return m
}

// ExpectCount expects exactly n messages.
func (m *Mock) ExpectCount(n int) *Mock {
	return m.expect(n, func(received []*caravan.Exchange) string {
		if len(received) == n {
			return ""
		}
		return fmt.Sprintf("got %d messages, want %d; their bodies: %.200q", len(received), n, valuesOf(received, (*caravan.Exchange).Body, []any{""}))
	})
}

// ExpectBodies expects exactly these messages, in this order.
func (m *Mock) ExpectBodies(want ...any) *Mock {
	return m.expectValues("bodies", (*caravan.Exchange).Body, want)
}

// ExpectBodiesInAnyOrder expects exactly these messages.
func (m *Mock) ExpectBodiesInAnyOrder(want ...any) *Mock {
	return m.expect(len(want), func(received []*caravan.Exchange) string {
		var got []any // in the order of want, so that the diff shows only what is missing or extra
		left := valuesOf(received, (*caravan.Exchange).Body, want)
		for _, wanted := range want {
			if i := slices.IndexFunc(left, func(body any) bool { return cmp.Equal(wanted, body, allFields) }); i >= 0 {
				got, left = append(got, left[i]), slices.Delete(left, i, i+1)
			}
		}
		return difference("bodies, in any order", want, append(got, left...))
	})
}

// ExpectHeaders expects one message for each value, with the header at that value, or unset for nil.
func (m *Mock) ExpectHeaders(name string, want ...any) *Mock {
	return m.expectValues("header "+name, func(ex *caravan.Exchange) any { return ex.Header(name) }, want)
}

// ExpectProperties is [Mock.ExpectHeaders] for a property.
func (m *Mock) ExpectProperties(name string, want ...any) *Mock {
	return m.expectValues("property "+name, func(ex *caravan.Exchange) any { return ex.Property(name) }, want)
}

// ExpectEach expects at least one message, and that the function returns nil for each.
func (m *Mock) ExpectEach(fault func(*caravan.Exchange) error) *Mock {
	return m.expect(1, func(received []*caravan.Exchange) string {
		for i, ex := range received {
			if err := fault(ex); err != nil {
				return fmt.Sprintf("message %d: %v", i+1, err)
			}
		}
		if len(received) == 0 {
			return "got no message"
		}
		return ""
	})
}

func (m *Mock) expectValues(what string, of func(*caravan.Exchange) any, want []any) *Mock {
	return m.expect(len(want), func(received []*caravan.Exchange) string { return difference(what, want, valuesOf(received, of, want)) })
}

func (m *Mock) expect(messages int, c check) *Mock {
	m.awaited, m.checks = max(m.awaited, messages), append(m.checks, c)
	return m
}

func (m *Mock) verify() {
	m.engine.t.Helper()
	for _, c := range m.checks {
		if wrong := c(m.Received()); wrong != "" {
			m.engine.t.Errorf("%s: %s", m.label, wrong)
		}
	}
	m.checks, m.awaited = nil, 0
}

// valuesOf makes each value like the one that is wanted in its place, or else like the last.
func valuesOf(received []*caravan.Exchange, of func(*caravan.Exchange) any, want []any) []any {
	values := make([]any, len(received))
	for i, ex := range received {
		if values[i] = of(ex); len(want) > 0 {
			values[i] = like(want[min(i, len(want)-1)], values[i])
		}
	}
	return values
}

func like(model, value any) any {
	switch model.(type) {
	case string:
		if text, err := caravan.As[string](value); err == nil {
			return text
		}
	case []byte:
		if bytes, err := caravan.As[[]byte](value); err == nil {
			return bytes
		}
	}
	return value
}

var allFields = cmp.Exporter(func(reflect.Type) bool { return true })

func difference(what string, want, got []any) string {
	if len(want)+len(got) == 0 {
		return ""
	}
	if diff := cmp.Diff(want, got, allFields); diff != "" {
		return what + " (-want +got):\n" + diff
	}
	return ""
}
