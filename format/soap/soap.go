// Package soap puts a body into a SOAP 1.1 or 1.2 envelope and takes it out, to
// call a service or to be one. A fault is a [*Fault], which is an error.
//
// See docs/rest-soap.md.
package soap

import (
	"context"
	stdxml "encoding/xml"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/xml"
)

// Headers that Unmarshal sets.
const (
	HeaderOperation = "CaravanSoapOperation" // the local name of the element in the body
	HeaderAction    = "CaravanSoapAction"    // from SOAPAction, or from the Content-Type of 1.2
)

// A Version of SOAP.
type Version string

// The versions.
const (
	V11 Version = "1.1"
	V12 Version = "1.2"
)

const (
	namespace11 = "http://schemas.xmlsoap.org/soap/envelope/"
	namespace12 = "http://www.w3.org/2003/05/soap-envelope"
)

func (v Version) name(local string) stdxml.Name {
	if v == V11 {
		return stdxml.Name{Space: namespace11, Local: local}
	}
	return stdxml.Name{Space: namespace12, Local: local}
}

func (v Version) validate() error {
	if v != V11 && v != V12 {
		return errors.New("the version must be soap.V11 or soap.V12")
	}
	return nil
}

// An Option changes a [Format].
type Option func(*settings)

type settings struct {
	version    Version
	action     string
	headers    []headerSource
	understood []stdxml.Name
	roles      []string
	limits     []xml.Option

	unqualified bool
}

type headerSource struct {
	value    func(*caravan.Exchange) (any, error)
	required bool
}

// Action sets the action that Marshal announces.
func Action(uri string) Option { return func(s *settings) { s.action = uri } }

// Header has Marshal add a header block: a struct with the tags of encoding/xml,
// or XML as text, in a namespace. A nil value adds none.
func Header(value func(*caravan.Exchange) (any, error)) Option {
	return func(s *settings) { s.headers = append(s.headers, headerSource{value, false}) }
}

// RequiredHeader is [Header] for a block that is marked mustUnderstand.
func RequiredHeader(value func(*caravan.Exchange) (any, error)) Option {
	return func(s *settings) { s.headers = append(s.headers, headerSource{value, true}) }
}

// Understand says that the route deals with a header block; see [HeaderAs].
// Unmarshal refuses a message that has any other marked mustUnderstand.
func Understand(namespace, name string) Option {
	return func(s *settings) { s.understood = append(s.understood, stdxml.Name{Space: namespace, Local: name}) }
}

// Role has Unmarshal take the header blocks for that role, or actor, too.
func Role(uri string) Option { return func(s *settings) { s.roles = append(s.roles, uri) } }

// Unqualified is for a schema that lacks elementFormDefault="qualified", as those of
// JAX-WS do. A struct is then written with only its outermost element in its namespace.
// Otherwise its fields are in that namespace too, and such a peer takes them for missing.
func Unqualified() Option { return func(s *settings) { s.unqualified = true } }

// MaxSize sets how many bytes a message that is read may have. The default is 16 MiB.
func MaxSize(bytes int) Option {
	return func(s *settings) { s.limits = append(s.limits, xml.MaxRecordSize(bytes)) }
}

// A Format is a [caravan.Format] for envelopes whose body is a T.
type Format[T any] struct{ settings }

// New returns the format whose body is XML as text. What it reads stands alone,
// with the namespaces that it inherited declared.
func New(version Version, options ...Option) *Format[string] { return Of[string](version, options...) }

// Of returns the format for a struct with the tags of encoding/xml. Give it an
// XMLName, or it takes any element.
func Of[T any](version Version, options ...Option) *Format[T] {
	f := &Format[T]{settings{version: version}}
	for _, option := range options {
		option(&f.settings)
	}
	return f
}

func isText[T any]() bool { return reflect.TypeFor[T]() == reflect.TypeFor[string]() }

// Validate reports a mistake in the options or in T.
func (f *Format[T]) Validate() error {
	mistakes := []error{f.version.validate(), xml.Of[struct{}](f.limits...).Validate()}
	if strings.ContainsFunc(f.action, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
		mistakes = append(mistakes, fmt.Errorf("the Action %q is not a URI", f.action))
	}
	if !isText[T]() {
		mistakes = append(mistakes, xml.Of[T]().Validate())
	}
	return errors.Join(mistakes...)
}

// unmarshal runs format/xml, with all its checks, on a body.
func unmarshal[T any](ctx context.Context, body any, limits ...xml.Option) (value T, _ error) {
	ex := caravan.NewExchange(body)
	if err := xml.Of[T](limits...).Unmarshal(ctx, ex); err != nil {
		return value, err
	}
	return caravan.BodyAs[T](ex)
}
