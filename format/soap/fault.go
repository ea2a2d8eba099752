package soap

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
)

// A Code says whose fault it is. The names are those of SOAP 1.2.
type Code string

// The codes.
const (
	Sender              Code = "Sender"   // Client in 1.1
	Receiver            Code = "Receiver" // Server in 1.1
	MustUnderstand      Code = "MustUnderstand"
	VersionMismatch     Code = "VersionMismatch"
	DataEncodingUnknown Code = "DataEncodingUnknown" // 1.2 only
)

var codes = []Code{Sender, Receiver, MustUnderstand, VersionMismatch, DataEncodingUnknown}

// A Fault is one that was received, or one that a step returns for [Faults] to send.
type Fault struct { //nolint:errname // SOAP's own word
	Code Code // empty if a service gave only a code of its own

	// Subcodes go from the general to the particular. In 1.1 they are what follows
	// the dots of Client.Auth, or a faultcode in the service's own namespace.
	Subcodes []xml.Name

	Reason string
	Role   string // faultactor in 1.1
	Detail []any  // structs, or XML as text, which is how they are received; see [DetailAs]

	received      bool
	private       bool // not for our own client
	answerIn      Version
	notUnderstood []xml.Name
	cause         error
}

// Error leaves out the reason of a fault that was received, which often quotes the request.
func (f *Fault) Error() string {
	text := []byte(strings.TrimSpace("SOAP fault " + string(f.Code)))
	for _, subcode := range f.Subcodes {
		text = fmt.Appendf(text, " %.100q", subcode.Local)
	}
	if f.received {
		return string(text)
	}
	return string(text) + ": " + f.Reason
}

// Unwrap returns the error of format/xml, for a message that could not be read.
func (f *Fault) Unwrap() error { return f.cause }

// FaultCode matches a [*Fault] with that code.
func FaultCode(code Code) errorhandler.Matcher {
	return faultWhere(func(f *Fault) bool { return f.Code == code })
}

// FaultSubcode matches a [*Fault] that has a subcode with that local name.
func FaultSubcode(name string) errorhandler.Matcher {
	return faultWhere(func(f *Fault) bool {
		return slices.ContainsFunc(f.Subcodes, func(subcode xml.Name) bool { return subcode.Local == name })
	})
}

func faultWhere(wanted func(*Fault) bool) errorhandler.Matcher {
	return errorhandler.When(func(err error) bool {
		fault, ok := errors.AsType[*Fault](err)
		return ok && wanted(fault)
	})
}

// DetailAs returns the first entry of a fault's detail that is a T, or that can be read as one.
func DetailAs[T any](fault *Fault) (value T, err error) {
	err = caravan.ErrNoValue
	for _, entry := range fault.Detail {
		if same, ok := entry.(T); ok {
			return same, nil
		}
		if text, ok := entry.(string); ok {
			if value, err = decodeText[T](text); err == nil {
				return value, nil
			}
		}
	}
	return value, fmt.Errorf("the fault's detail: %w", err)
}

func describe(name xml.Name) string { return "{" + name.Space + "}" + name.Local }

// wireFault has the elements of both versions, but for the detail.
type wireFault struct {
	Attr attributes `xml:",any,attr"`

	Code11   qualifiedName `xml:"faultcode"`
	Reason11 string        `xml:"faultstring"`
	Role11   string        `xml:"faultactor"`

	Code    *wireCode `xml:"Code"`
	Reasons []string  `xml:"Reason>Text"`
	Role    string    `xml:"Role"`
}

type wireCode struct {
	Attr    attributes    `xml:",any,attr"`
	Value   qualifiedName `xml:"Value"`
	Subcode *wireCode     `xml:"Subcode"`
}

type qualifiedName struct {
	Attr attributes `xml:",any,attr"`
	Text string     `xml:",chardata"`
}

const maxSubcodes = 10

// fault returns the *Fault that the message is, or nil.
func (m *message) fault(ctx context.Context) error {
	if m.body == nil || m.body.XMLName != m.version.name("Fault") {
		return nil
	}
	text := m.body.standalone(m.bodyScope)
	wire, err := unmarshal[wireFault](ctx, text)
	if err != nil {
		return err
	}
	parts, err := outline(ctx, text, 2)
	if err != nil {
		return err
	}
	f, in, detailName := &Fault{received: true, private: true}, scope{}.with(wire.Attr), "Detail"
	if m.version == V11 {
		f.Reason, f.Role, detailName = wire.Reason11, wire.Role11, "detail"
		f.setCode11(in.with(wire.Code11.Attr).resolve(wire.Code11.Text))
	} else {
		f.Role = wire.Role
		if len(wire.Reasons) > 0 {
			f.Reason = wire.Reasons[0]
		}
		f.setCode12(wire.Code, in)
	}
	f.Subcodes = f.Subcodes[:min(len(f.Subcodes), maxSubcodes)]
	if i := slices.IndexFunc(parts.Children, func(part element) bool { return part.XMLName.Local == detailName }); i >= 0 {
		detail := parts.Children[i]
		in = in.with(detail.Attr)
		for _, entry := range detail.Children {
			f.Detail = append(f.Detail, entry.standalone(in))
		}
	}
	return f
}

func (f *Fault) setCode11(name xml.Name) {
	words := strings.SplitN(name.Local, ".", maxSubcodes+1)
	i := slices.IndexFunc(codes, func(code Code) bool { return code.in11() == words[0] })
	if i < 0 || name.Space != namespace11 && name.Space != "" { // many services leave the prefix out
		f.Subcodes = []xml.Name{name}
		return
	}
	f.Code = codes[i]
	for _, word := range words[1:] {
		f.Subcodes = append(f.Subcodes, xml.Name{Local: word})
	}
}

func (f *Fault) setCode12(code *wireCode, in scope) {
	for first := true; code != nil && len(f.Subcodes) < maxSubcodes; code, first = code.Subcode, false {
		in = in.with(code.Attr)
		if name := in.with(code.Value.Attr).resolve(code.Value.Text); first && slices.Contains(codes, Code(name.Local)) {
			f.Code = Code(name.Local)
		} else {
			f.Subcodes = append(f.Subcodes, name)
		}
	}
}

func (c Code) in11() string {
	switch c {
	case Sender, DataEncodingUnknown:
		return "Client"
	case Receiver:
		return "Server"
	}
	return string(c)
}
