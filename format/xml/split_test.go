package xml_test

import (
	"context"
	stdxml "encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/xml"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func named(body any) *caravan.Exchange {
	ex := caravan.NewExchange(body)
	ex.SetHeader(caravan.HeaderFileName, "pay.xml")
	return ex
}

// split returns the bodies of the parts, each followed by its error if it has one.
func split(splitter caravan.Splitter, body any) (got []any, err error) {
	err = splitter.Split(context.Background(), named(body), func(part caravan.Part) bool {
		got = append(got, part.Body)
		if part.Err != nil {
			got = append(got, part.Err.Error())
		}
		return true
	})
	return got, err
}

// A stream gives one byte at a time.
type stream struct {
	text    string
	charset encoding.Encoding
}

func (s stream) Charset() encoding.Encoding { return s.charset }

func (s stream) Open() (io.ReadCloser, error) {
	return io.NopCloser(iotest.OneByteReader(strings.NewReader(s.text))), nil
}

func TestAnElementIsAsWrittenWithTheNamespacesThatItInherits(t *testing.T) {
	equal(t, must(split(xml.Elements("p"), `<all xmlns="urn:a" xmlns:x="urn:old">
		<batch xmlns:x="urn:x?a&amp;b"><p id='1'>a &amp; <![CDATA[</p>]]><!-- <p> --><p/></p></batch>
		<x:p/><p xmlns="">b</p></all>`)), []any{
		`<p xmlns="urn:a" xmlns:x="urn:x?a&amp;b" id='1'>a &amp; <![CDATA[</p>]]><!-- <p> --><p/></p>`,
		`<x:p xmlns="urn:a" xmlns:x="urn:old"/>`,
		`<p xmlns:x="urn:old" xmlns="">b</p>`,
	})
}

func TestParentsAndANamespaceNarrowTheMatch(t *testing.T) {
	const document = `<all><head><p>1</p></head><batch><p>2</p><p xmlns="urn:x">3</p></batch></all>`
	equal(t, must(split(xml.Elements("batch/p", xml.Namespace("")), document)), []any{"<p>2</p>"})
	equal(t, must(split(xml.Elements("p", xml.Namespace("urn:x")), document)), []any{`<p xmlns="urn:x">3</p>`})
	equal(t, must(split(xml.Elements("all"), document)), []any{document})
}

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	in := func(charset encoding.Encoding, declared string) string {
		return must(charset.NewEncoder().String(`<?xml version="1.0" encoding='` + declared + "'?>\r\n<all><p>Zoé</p></all>"))
	}
	for name, body := range map[string]any{
		"UTF-8":                    []byte(in(unicode.UTF8, "utf8")),
		"a mark":                   []byte(in(unicode.UTF8BOM, "ISO-8859-1")),
		"Latin-1":                  stream{text: in(charmap.ISO8859_1, "ISO-8859-1")},
		"Latin-1 in a string":      in(charmap.ISO8859_1, "Cp1252"),
		"a string already decoded": in(unicode.UTF8, "ISO-8859-1"),
		"UTF-16":                   stream{text: in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16")},
		"UTF-16BE without a mark":  []byte(in(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "UTF-16")),
		"UTF-16LE without a mark":  []byte(in(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "UTF-16")),
		"UTF-16 only in name":      []byte(in(unicode.UTF8, "utf-16")),
		"the endpoint's charset":   stream{in(charmap.CodePage037, "UTF-8"), charmap.CodePage037},
	} {
		t.Run(name, func(t *testing.T) { equal(t, must(split(xml.Elements("p"), body)), []any{"<p>Zoé</p>"}) })
	}
}

func TestAMalformedDocumentYieldsNothingAndIsNotQuoted(t *testing.T) {
	const start = "<all>\n<p>good</p>\n"
	for document, want := range map[string]string{
		"":                                    "pay.xml, line 1, column 1: there is no root element",
		start:                                 "pay.xml, line 3, column 1: the document is cut short",
		start + "<p>PAYEE</":                  "pay.xml, record 2, line 3, column 11: the document is cut short",
		start + "<p><PAYEE></p></all>":        "record 2, line 3, column 11: an end tag does not match the start tag on line 3",
		start + "<p>A &PAYEE B</p></all>":     "record 2, line 3, column 12: an & is not written as &amp;",
		start + "<p><1PAYEE/></p></all>":      "a name is not valid",
		start + "<p></PAYEE x></all>":         "an end tag is malformed",
		start + "<p>Zo\xe9</p></all>":         "not UTF-8",
		start + "<p>\x01</p></all>":           "illegal character code U+0001",
		start + `<p a="1" a="2"/></all>`:      "same attribute twice",
		start + "<x:p/></all>":                "prefix is not declared",
		start + `<p x:a=""/></all>`:           "prefix is not declared",
		start + "<!PAYEE></all>":              "a <! starts no comment",
		start + "</all>PAYEE":                 "text outside the root",
		start + "</all></all>":                "no start tag",
		start + "</all>" + start + "</all>":   "line 3, column 7: there is a second root element",
		start + `</all><?xml version="1.0"?>`: "a second document",
		`<?xml version="1.1"?>` + start:       "version 1.0",

		`<?xml version="1.0" encoding="klingon"?><p>` + "\xff</p>":       `"klingon" is not known`,
		`<!DOCTYPE p [<!ENTITY e "PAYEE">]><p>&e;</p>`:                   "only XML's own five are expanded",
		`<!DOCTYPE p [<!ENTITY e SYSTEM "split_test.go">]><p>&e;</p>`:    "only XML's own five are expanded",
		start + strings.Repeat("<a>", 1000):                              "more than 1000 deep; raise MaxDepth",
		start + "<" + strings.Repeat("a", 5000) + "/></all>":             "longer than 4096 bytes",
		start + strings.Repeat(`<a xmlns="u" xmlns:b="u">`, 501) + "</a": "more than 1000 namespaces",
	} {
		got, err := split(xml.Elements("p"), document)
		if _, ok := errors.AsType[*xml.DocumentError](err); !ok || got != nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "PAYEE") {
			t.Errorf("%.60q gave %v and %v, want %s", document, got, err, want)
		}
	}
}

func TestEveryCutIsRefused(t *testing.T) {
	const document = `<?xml version="1.0"?><!DOCTYPE all SYSTEM "unread.dtd"><all><p a="1">x</p><!-- c --><p><![CDATA[y]]></p></all>`
	for i := range len(document) + 1 {
		if got, err := split(xml.Elements("p"), document[:i]); (i == len(document)) != (err == nil) || (got == nil) != (err != nil) {
			t.Errorf("a cut at %d gave %v and %v", i, got, err)
		}
	}
}

func TestANameThatNeverOccursIsAnErrorUnlessTheRootIsEmpty(t *testing.T) {
	for _, test := range []struct {
		splitter       caravan.Splitter
		document, want string
	}{
		{xml.Elements("payment"), `<all count="0"> <!-- none --> </all>`, "<nil>"},
		{xml.Elements("payment", xml.AllowNone()), "<all><head/></all>", "<nil>"},
		{xml.Elements("payment"), "<error>denied</error>", "the document has no <payment>"},
		{xml.Elements("payment"), "<all><Payment/></all>", `did you mean "Payment"?`},
		{xml.Elements("batch/payment"), "<all><payment/></all>", "no <payment> has the parents or the namespace"},
	} {
		if got, err := split(test.splitter, test.document); got != nil || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s gave %v and %v", test.document, got, err)
		}
	}
}

type endless struct {
	start string
	read  int
}

func (e *endless) Open() (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(strings.NewReader(e.start), e)), nil
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, strings.Repeat("x", len(p)))
	e.read += n
	return n, nil
}

func TestTheSizeLimitIsExactAndStopsTheReading(t *testing.T) {
	limited := xml.Elements("p", xml.MaxRecordSize(10))
	equal(t, len(must(split(limited, "<all>"+strings.Repeat("<p>123</p>", 5000)+"</all>"))), 5000)
	_, err := split(limited, "<all> <p>1234</p></all>")
	equal(t, fmt.Sprint(err), "pay.xml, record 1, line 1, column 7: the record is larger than 10 bytes; raise MaxRecordSize if that is expected")

	for _, start := range []string{"<all>", "<all><p>", "<all><!--", `<all a="`, "<", "<!DOCTYPE ", "<?"} {
		body := &endless{start: start}
		if _, err := split(limited, body); !strings.Contains(fmt.Sprint(err), "MaxRecordSize") || body.read > 64<<10 {
			t.Errorf("%s gave %v after %d bytes", start, err, body.read)
		}
	}
}

func TestSplitStopsForTheContextOrTheCaller(t *testing.T) {
	ex := named("<all>" + strings.Repeat("<p/>", 10_000) + "</all>")
	ctx, cancel := context.WithCancel(t.Context())
	if err := xml.Elements("p").Split(ctx, ex, func(caravan.Part) bool { cancel(); return true }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	calls := 0
	err := xml.Elements("p").Split(t.Context(), ex, func(caravan.Part) bool { calls++; return false })
	equal(t, []any{calls, err}, []any{1, nil})
}

func TestSplitterNameIsPartOfStoredIDs(t *testing.T) {
	equal(t, []string{xml.Elements("a/p").Name(), xml.Of[payment]().Elements("a/p").Name()}, []string{"xml:a/p", "xml:a/p"})
}

// outermost lists the names in the outermost <p> elements, as encoding/xml resolves them.
func outermost(document string) (names []stdxml.Name, err error) {
	decoder := stdxml.NewDecoder(strings.NewReader(strings.TrimPrefix(document, "\ufeff")))
	decoder.CharsetReader = func(_ string, same io.Reader) (io.Reader, error) { return same, nil }
	for depth := 0; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return names, nil
		} else if err != nil {
			return nil, err
		}
		if start, ok := token.(stdxml.StartElement); ok && (depth > 0 || start.Name.Local == "p") {
			names, depth = append(names, start.Name), depth+1
		} else if _, ok := token.(stdxml.EndElement); ok && depth > 0 {
			depth--
		}
	}
}

func FuzzPartsAreWellFormedAndMeanWhatTheyDidInTheDocument(f *testing.F) {
	f.Add(`<a xmlns="u" xmlns:x="v"><p><x:b c="1"/><cents>x</cents></p><x:p xmlns:x="w">&amp;<![CDATA[<]]></x:p></a>`)
	f.Fuzz(func(t *testing.T, document string) {
		document = strings.ToValidUTF8(document, "")
		parts, err := split(xml.Elements("p"), document)
		if _, typed := split(xml.Of[payment]().Elements("p"), document); fmt.Sprint(typed) != fmt.Sprint(err) || err != nil && parts != nil {
			t.Fatalf("got %v and %v, and typed %v", parts, err, typed)
		}
		if err != nil {
			return
		}
		var names []stdxml.Name
		for _, part := range parts {
			equal(t, must(split(xml.Elements("p"), part)), []any{part})
			names = append(names, must(outermost(part.(string)))...)
		}
		equal(t, names, must(outermost(document)))
	})
}

func BenchmarkElements(b *testing.B) {
	const count = 20_000
	document := `<all xmlns="urn:pay">` + strings.Repeat(`<payment id="17"><name>Al Smith</name><cents>1250</cents></payment>`+"\n", count) + "</all>"
	for name, splitter := range map[string]caravan.Splitter{"text": xml.Elements("payment"), "struct": xml.Of[payment]().Elements("payment")} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(document)))
			for b.Loop() {
				must(0, splitter.Split(b.Context(), named(document), func(part caravan.Part) bool { return part.Err == nil }))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/record")
		})
	}
}
