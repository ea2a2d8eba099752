package xml_test

import (
	"context"
	stdxml "encoding/xml"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/xml"
)

type payment struct {
	ID    uint8      `xml:"id,attr"`
	Name  string     `xml:"name"`
	Cents int64      `xml:"cents"`
	Due   *time.Time `xml:"due"`
}

func TestAnElementThatDoesNotFitFailsAloneWithItsText(t *testing.T) {
	equal(t, must(split(xml.Of[payment]().Elements("p"), `<all xmlns="u">
<p id="1"><cents> 5 </cents></p>
<p><cents>1,50</cents></p>
<p id="256"/><p>
  <due>SECRET</due></p>
<p id="2"/></all>`)), []any{
		payment{ID: 1, Cents: 5},
		`<p xmlns="u"><cents>1,50</cents></p>`,
		"pay.xml, record 2, line 3, column 15: <cents> has a value that is not a whole number of its field's type",
		`<p xmlns="u" id="256"/>`,
		"pay.xml, record 3, line 4, column 1: <p> has a number that is too large for its field",
		"<p xmlns=\"u\">\n  <due>SECRET</due></p>",
		"pay.xml, record 4, line 5, column 14: <due> has a value that its field's type refuses",
		payment{ID: 2},
	})
}

func TestUnmarshalReadsTheRootAndChecksWhatFollows(t *testing.T) {
	ex := named(`<?xml version="1.0"?><payment id="1"><name>Al</name></payment><!-- end -->`)
	must(0, xml.Of[payment]().Unmarshal(t.Context(), ex))
	equal(t, ex.Body(), payment{ID: 1, Name: "Al"})

	type invoice struct {
		XMLName stdxml.Name `xml:"invoice"`
	}
	for document, want := range map[string]string{
		"<invoice/><invoice/>":                   "second root",
		"<payment/>":                             "expected element type <invoice> but have <payment>",
		"<invoice>too much to be read</invoice>": "split it by element",
	} {
		if err := xml.Of[invoice](xml.MaxRecordSize(20)).Unmarshal(t.Context(), named(document)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

type records []caravan.Part

func (r records) Source() any { return nil }

func (r records) Each(_ context.Context, yield func(caravan.Part) bool) error {
	for _, part := range r {
		if !yield(part) {
			break
		}
	}
	return nil
}

func TestMarshalTakesAValueOrWithARootSeveral(t *testing.T) {
	const text = `<payment id="1"><name>A&amp;B</name><cents>5</cents></payment>` + "\n"
	value := payment{ID: 1, Name: "A&B", Cents: 5}
	plain, rooted := xml.Of[payment](), xml.Of[payment](xml.Root("all"), xml.NoDeclaration())
	for _, test := range []struct {
		format *xml.Format[payment]
		body   any
		want   string
	}{
		{plain, value, stdxml.Header + text},
		{plain, &value, stdxml.Header + text},
		{rooted, []payment{value, value}, "<all>\n" + text + text + "</all>\n"},
		{rooted, []payment{}, "<all>\n</all>\n"},
		{rooted, records{{Body: value}}, "<all>\n" + text + "</all>\n"},
		{rooted, records{{Body: value}, {Err: errors.New("bad row")}}, "pay.xml: record 2: bad row"},
		{plain, []payment{value}, "pay.xml: several values need an element around them; name it with xml.Root"},
		{plain, "text", "pay.xml: record 1: cannot use string as xml_test.payment: there is no such conversion"},
		{plain, payment{Name: "a\x00b"}, "pay.xml: record 1: a text is not UTF-8, or has a character that XML cannot hold"},
	} {
		ex := named(test.body)
		if err := test.format.Marshal(t.Context(), ex); err != nil {
			equal(t, err.Error(), test.want)
		} else {
			equal(t, must(caravan.BodyAs[string](ex)), test.want)
		}
	}
}

func TestValuesComeBackUnchangedOrAreRefused(t *testing.T) {
	format := xml.Of[payment](xml.Root("all"), xml.Indent("  "))
	payments := rapid.SliceOf(rapid.Custom(func(t *rapid.T) payment {
		name := rapid.OneOf(rapid.StringMatching(`[ -~\t\r\né]*`), rapid.String()).Draw(t, "name")
		return payment{ID: rapid.Uint8().Draw(t, "id"), Name: name, Cents: rapid.Int64().Draw(t, "cents")}
	}))
	rapid.Check(t, func(t *rapid.T) {
		var want []any
		values, writable := payments.Draw(t, "payments"), true
		for _, value := range values {
			want = append(want, value)
			writable = writable && !strings.ContainsFunc(value.Name, func(r rune) bool {
				return r < ' ' && !strings.ContainsRune("\t\r\n", r) || strings.ContainsRune("\ufffd\ufffe\uffff", r)
			})
		}
		ex := named(values)
		if err := format.Marshal(t.Context(), ex); (err == nil) != writable {
			t.Fatalf("got %v", err)
		}
		if got, _ := split(format.Elements("payment"), ex.Body()); writable && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v", got)
		}
	})
}

func TestMistakesAreFoundBeforeTheStart(t *testing.T) {
	type badTag struct {
		A string `xml:"a>"` //nolint:staticcheck // the mistake under test
	}
	type namedRoot struct {
		XMLName stdxml.Name `xml:"root"`
		Due     time.Time   `xml:",chardata"`
	}
	for want, format := range map[string]any{
		"<nil>":          xml.Of[namedRoot](),
		"takes a struct": xml.Of[map[string]string](),
		"trailing '>'":   xml.Of[badTag]().Elements("p"),
		"prefix":         xml.Elements("x:p"),
		`"//p" is not`:   xml.Of[payment]().Elements("//p"),
		"MaxDepth":       xml.Elements("p", xml.MaxDepth(0)),
		"Root":           xml.Of[payment](xml.Root("a><b")),
		"Indent":         xml.Of[payment](xml.Indent("<")),
	} {
		if err := format.(interface{ Validate() error }).Validate(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
