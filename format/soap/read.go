package soap

import (
	"bufio"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"mime"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
)

const propertyHeaders = "CaravanSoapHeaders"

// A message is an envelope, taken apart.
type message struct {
	version   Version
	headers   headerBlocks
	body      *element // nil if the body is empty
	bodyScope scope
}

type headerBlocks struct {
	blocks []element
	scope  scope
}

// String keeps a block's password out of a log of the properties.
func (h *headerBlocks) String() string { return fmt.Sprintf("%d SOAP header blocks", len(h.blocks)) }

// Unmarshal replaces an envelope by the T in its body, or by nil if that is empty
// and T is text. A fault in it, or of it, is a [*Fault] that is not redelivered.
func (f *Format[T]) Unmarshal(ctx context.Context, ex *caravan.Exchange) error {
	err := f.unwrap(ctx, ex)
	fault, isFault := errors.AsType[*Fault](err)
	if !isFault {
		if !errorhandler.IsPermanent(err) {
			return err
		}
		fault = &Fault{Code: Sender, Reason: err.Error(), cause: err} // format/xml names the place, and quotes nothing
	}
	if ex.Received(caravan.HeaderHTTPResponseCode) {
		fault.private = true // what is wrong with a response is no fault of our own client
	}
	return errorhandler.Permanent(fault)
}

func (f *Format[T]) unwrap(ctx context.Context, ex *caravan.Exchange) error {
	m, err := f.parse(ctx, ex.Body())
	if err != nil {
		return err
	}
	if fault := m.fault(ctx); fault != nil {
		return fault
	}
	if m.version != f.version {
		return &Fault{Code: VersionMismatch, Reason: "the envelope is of SOAP " + string(m.version) + ", not " + string(f.version), answerIn: V11}
	}
	if err := f.checkHeaders(&m.headers); err != nil {
		return err
	}

	var body, operation any
	switch {
	case m.body == nil && !isText[T]():
		return senderFault("the Body is empty")
	case m.body == nil:
	case isText[T]():
		body, operation = m.body.standalone(m.bodyScope), m.body.XMLName.Local
	default:
		typed, err := unmarshal[inBody[T]](ctx, ex.Body(), f.limits...)
		if err != nil {
			return err
		}
		body, operation = typed.value, m.body.XMLName.Local
	}
	ex.SetBody(body)
	ex.SetHeader(HeaderOperation, operation)
	ex.SetHeader(HeaderAction, f.actionOf(ex))
	ex.SetProperty(propertyHeaders, &m.headers)
	return nil
}

func (s *settings) actionOf(ex *caravan.Exchange) any {
	action, _ := ex.Header(headerSOAPAction).(string)
	if s.version == V12 {
		contentType, _ := ex.Header(caravan.HeaderContentType).(string)
		_, parameters, _ := mime.ParseMediaType(contentType)
		action = parameters["action"]
	}
	if action = strings.Trim(action, `"`); action == "" {
		return nil
	}
	return action
}

func senderFault(reason string) *Fault { return &Fault{Code: Sender, Reason: reason} }

func (s *settings) parse(ctx context.Context, body any) (*message, error) {
	if body == nil {
		return nil, senderFault("there is no envelope")
	}
	root, err := outline(ctx, body, 2, s.limits...)
	if err != nil {
		return nil, err
	}
	m := &message{version: V11}
	if root.XMLName == V12.name("Envelope") {
		m.version = V12
	} else if root.XMLName != V11.name("Envelope") {
		return nil, &Fault{Code: VersionMismatch, Reason: "the root element is not the Envelope of SOAP 1.1 or 1.2"}
	}
	if hasDoctype(body) {
		return nil, senderFault("a SOAP message may have no DOCTYPE")
	}

	parts, outer := root.Children, scope{}.with(root.Attr)
	if len(parts) > 0 && parts[0].XMLName == m.version.name("Header") {
		m.headers, parts = headerBlocks{parts[0].Children, outer.with(parts[0].Attr)}, parts[1:]
	}
	switch {
	case len(parts) != 1 || parts[0].XMLName != m.version.name("Body"):
		return nil, senderFault("an Envelope holds a Body, after an optional Header, and nothing else")
	case len(m.headers.blocks) > maxChildren:
		return nil, senderFault(fmt.Sprintf("there are more than %d header blocks", maxChildren))
	case len(parts[0].Children) > 1:
		return nil, senderFault("the Body holds more than one element")
	case len(parts[0].Children) == 1:
		m.body, m.bodyScope = &parts[0].Children[0], outer.with(parts[0].Attr)
	}
	return m, nil
}

// hasDoctype is for a document that is known to be well-formed.
func hasDoctype(body any) bool {
	text, err := caravan.OpenText(body)
	if err != nil {
		return false
	}
	defer text.Close()
	decoder := xml.NewDecoder(bufio.NewReaderSize(text, 256)) // the root usually starts within that
	decoder.CharsetReader = func(_ string, same io.Reader) (io.Reader, error) { return same, nil }
	for {
		token, _ := decoder.RawToken()
		switch token.(type) {
		case xml.Directive:
			return true
		case xml.StartElement, nil:
			return false
		}
	}
}

// checkHeaders keeps the blocks that are for this node, and refuses those that it must and does not understand.
func (s *settings) checkHeaders(headers *headerBlocks) error {
	headers.blocks = slices.DeleteFunc(headers.blocks, func(block element) bool { return !s.isTarget(block) })
	var unknown []xml.Name
	for _, block := range headers.blocks {
		switch must, given := block.Attr.get(s.version.name("mustUnderstand")); {
		case !given, must == "0", must == "false":
		case must != "1" && must != "true":
			return senderFault("mustUnderstand is neither true nor false")
		case !slices.Contains(s.understood, block.XMLName):
			unknown = append(unknown, block.XMLName)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	return &Fault{Code: MustUnderstand, Reason: fmt.Sprintf("the header block %q is not understood", describe(unknown[0])), notUnderstood: unknown}
}

func (s *settings) isTarget(block element) bool {
	attr, own := "role", []string{"", namespace12 + "/role/next", namespace12 + "/role/ultimateReceiver"}
	if s.version == V11 {
		attr, own = "actor", []string{"", "http://schemas.xmlsoap.org/soap/actor/next"}
	}
	role, _ := block.Attr.get(s.version.name(attr))
	return slices.Contains(own, role) || slices.Contains(s.roles, role)
}

// HeaderAs returns a header block of the envelope that was last read, as a struct
// or as a string of XML. If there is none, the error is [caravan.ErrNoValue].
func HeaderAs[T any](ex *caravan.Exchange, namespace, name string) (value T, _ error) {
	if headers, ok := ex.Property(propertyHeaders).(*headerBlocks); ok {
		for _, block := range headers.blocks {
			if block.XMLName == (xml.Name{Space: namespace, Local: name}) {
				return decodeText[T](block.standalone(headers.scope))
			}
		}
	}
	return value, fmt.Errorf("SOAP header block %s: %w", name, caravan.ErrNoValue)
}

func decodeText[T any](text string) (T, error) {
	if isText[T]() {
		return caravan.As[T](text)
	}
	return unmarshal[T](context.Background(), text)
}

// inBody decodes the body's element in place, so that an error has the envelope's line and column.
type inBody[T any] struct{ value T }

func (b *inBody[T]) UnmarshalXML(d *xml.Decoder, _ xml.StartElement) error {
	for depth := 0; depth >= 0; {
		token, err := d.Token()
		switch token := token.(type) {
		case xml.EndElement:
			depth--
		case xml.StartElement:
			switch {
			case depth == 1:
				err = d.DecodeElement(&b.value, &token)
			case token.Name.Local == "Body":
				depth++
			default:
				err = d.Skip()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
