package soap

import (
	"context"
	stdxml "encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/format/xml"
)

const headerSOAPAction = "SOAPAction"

// Marshal replaces a T, a *T or nil by an envelope in UTF-8, and sets the headers
// that HTTP needs. If the http component then sends it and gets a fault with a
// status of failure, its error wraps the [*Fault].
func (f *Format[T]) Marshal(ctx context.Context, ex *caravan.Exchange) error {
	headers, err := f.headerBlocks(ctx, ex)
	if err != nil {
		return err
	}
	var body string
	switch {
	case ex.Body() == nil:
	case isText[T]():
		var root element
		root, err = outline(ctx, ex.Body(), 0, f.limits...) // so that text cannot close the Body
		body = root.standalone(nil)
	default:
		body, err = marshal[T](ctx, ex.Body(), f.unqualified)
	}
	if err != nil {
		return err
	}

	f.version.wrap(ex, headers, body)
	if f.version == V11 {
		ex.SetHeader(headerSOAPAction, `"`+f.action+`"`) // required, even if it is empty
	} else if f.action != "" {
		ex.SetHeader(caravan.HeaderContentType, f.version.contentType()+`; action="`+f.action+`"`)
	}
	return nil
}

func (s *settings) headerBlocks(ctx context.Context, ex *caravan.Exchange) (string, error) {
	var text strings.Builder
	for i, source := range s.headers {
		value, err := source.value(ex)
		if err == nil && value == nil {
			continue
		}
		var block element
		if err == nil {
			block, err = s.elementOf(ctx, value)
		}
		if err == nil && block.XMLName.Space == "" {
			err = errorhandler.Permanent(errors.New("it needs a namespace"))
		}
		if err != nil {
			return "", fmt.Errorf("SOAP header block %d: %w", i+1, err)
		}
		must := s.version.name("mustUnderstand")
		if _, marked := block.Attr.get(must); source.required && !marked {
			declaration := stdxml.Attr{Name: stdxml.Name{Space: "xmlns", Local: "soap-header"}, Value: must.Space}
			block.Attr = append(block.Attr, declaration, stdxml.Attr{Name: must, Value: s.version.yes()})
		}
		text.WriteString(block.standalone(nil))
	}
	return text.String(), nil
}

func (v Version) yes() string {
	if v == V11 {
		return "1"
	}
	return "true"
}

// elementOf takes a struct, or XML as text.
func (s *settings) elementOf(ctx context.Context, value any) (element, error) {
	switch value.(type) {
	case string, []byte, caravan.Stream:
	default:
		var err error
		if value, err = marshal[any](ctx, value, s.unqualified); err != nil {
			return element{}, err
		}
	}
	return ownElement(ctx, value)
}

// ownElement reads what the route itself has made, to which no limit of size applies.
func ownElement(ctx context.Context, text any) (element, error) {
	return outline(ctx, text, 0, xml.MaxRecordSize(math.MaxInt32))
}

func marshal[T any](ctx context.Context, value any, unqualified bool) (string, error) {
	ex := caravan.NewExchange(value)
	if err := xml.Of[T](xml.NoDeclaration()).Marshal(ctx, ex); err != nil {
		return "", err
	}
	text, err := caravan.BodyAs[string](ex)
	if err != nil || !unqualified {
		return strings.TrimSuffix(text, "\n"), err
	}
	root, err := ownElement(ctx, text)
	for i, attr := range root.Attr {
		if attr.Name == (stdxml.Name{Local: "xmlns"}) { // children inherit a default namespace, but no prefix
			root.Attr[i].Name = stdxml.Name{Space: "xmlns", Local: "soap-root"}
		}
	}
	return root.standalone(nil), err
}

func (v Version) contentType() string {
	if v == V11 {
		return "text/xml; charset=utf-8"
	}
	return "application/soap+xml; charset=utf-8"
}

func (v Version) wrap(ex *caravan.Exchange, headers, body string) {
	if headers != "" {
		headers = "<soap:Header>" + headers + "</soap:Header>"
	}
	ex.SetBody(envelope(stdxml.Header + "<soap:Envelope" + attribute("xmlns:soap", v.name("").Space) + ">" +
		headers + "<soap:Body>" + body + "</soap:Body></soap:Envelope>\n"))
	ex.SetHeader(caravan.HeaderContentType, v.contentType())
	ex.SetHeader(headerSOAPAction, nil)
}

// An envelope is a [caravan.Stream] of known size.
type envelope string

func (e envelope) Open() (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(string(e))), nil
}

func (e envelope) Size() int64 { return int64(len(e)) }

func (e envelope) ReadAt(p []byte, offset int64) (int, error) {
	return strings.NewReader(string(e)).ReadAt(p, offset)
}

// ExplainFailure returns the fault in the response to this request, if it has one.
func (envelope) ExplainFailure(ctx context.Context, response caravan.Stream) error {
	if m, err := new(settings).parse(ctx, response); err == nil {
		return m.fault(ctx)
	}
	return nil
}
