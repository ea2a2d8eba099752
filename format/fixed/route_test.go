package fixed_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/fixed"
)

var rows = fixed.MustLayout[row]()

func split[T any](layout *fixed.Layout[T], body any) (parts []caravan.Part, err error) {
	err = layout.Records().Split(context.Background(), caravan.NewExchange(body), func(part caravan.Part) bool {
		parts = append(parts, part)
		return true
	})
	return parts, err
}

type stream struct {
	text    string
	charset encoding.Encoding
	end     error
}

func (s stream) Charset() encoding.Encoding { return s.charset }

func (s stream) Open() (io.ReadCloser, error) {
	return io.NopCloser(io.MultiReader(strings.NewReader(s.text), iotest.ErrReader(s.end))), nil
}

func TestRecordsEndInAnyLineEndOrNone(t *testing.T) {
	const a, b = "Zoé  0001a  ", "Bo   0002   "
	for name, body := range map[string]any{
		"LF":               a + "\n" + b + "\n",
		"no last line end": a + "\n" + b,
		"CRLF and Ctrl-Z":  a + "\r\n" + b + "\r\n\x1a",
		"Ctrl-Z":           a + "\r\n" + b + "\x1a",
		"CR":               a + "\r" + b + "\r\r  \r",
		"none":             a + b,
		"only a last one":  a + b + "\r\n\x1a",
		"joined files":     "\ufeff" + a + "\n\x1a\ufeff" + b,
		"Windows-1252":     stream{"Zo\xe9  0001a  " + b, charmap.Windows1252, io.EOF},
	} {
		t.Run(name, func(t *testing.T) {
			parts, err := split(rows, body)
			mustEqual(t, []any{parts, err}, []any{[]caravan.Part{{Body: row{"Zoé", 1, "a"}, Record: 1}, {Body: row{"Bo", 2, ""}, Record: 2}}, nil})
		})
	}
	parts, err := split(rows, "")
	mustEqual(t, []any{len(parts), err}, []any{0, nil})
}

func TestBadRecordFailsAloneWithItsText(t *testing.T) {
	const good = "Al   0001a  "
	for bad, message := range map[string]string{
		"Bo   00X2   ": "record 3, columns 6-9: Cents is not a number",
		"Bo   00":      "record 3 has 7 characters, not 12",
		good + good:    "record 3 has 24 characters, not 12",
	} {
		parts, err := split(rows, "\n\n"+bad+"\n"+good)
		if err != nil || len(parts) != 2 {
			t.Fatalf("got %v and %v", parts, err)
		}
		if _, ok := errors.AsType[*fixed.RecordError](parts[0].Err); !ok {
			t.Errorf("got a %T", parts[0].Err)
		}
		mustFail(t, parts[0].Err, message)
		mustEqual(t, []any{parts[0].Body, parts[0].Record, parts[1]}, []any{bad, 3, caravan.Part{Body: row{"Al", 1, "a"}, Record: 4}})
	}
}

func TestUnevenTextWithoutLineEndsYieldsNothing(t *testing.T) {
	parts, err := split(rows, strings.Repeat("Al   0001abc", 20_000)[1:])
	mustFail(t, err, "record 20000 has 11 characters, not 12")
	mustEqual(t, len(parts), 0)
}

func TestBytesOfAnotherCharsetAreNotCounted(t *testing.T) {
	_, err := split(fixed.MustLayout[row](fixed.CountBytes()), stream{"Zo\xe9  0001a  ", charmap.Windows1252, io.EOF})
	mustFail(t, err, "count characters instead")
}

func TestSplitStopsForAReadErrorTheContextOrTheCaller(t *testing.T) {
	for _, end := range []string{"\n", ""} {
		text := strings.Repeat("Al   0001abc"+end, 10_000)
		if _, err := split(rows, stream{text: text, end: io.ErrClosedPipe}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("read error: got %v", err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		err := rows.Records().Split(ctx, caravan.NewExchange(text), func(caravan.Part) bool { cancel(); return true })
		if !errors.Is(err, context.Canceled) {
			t.Errorf("context: got %v", err)
		}

		calls := 0
		err = rows.Records().Split(t.Context(), caravan.NewExchange(text), func(caravan.Part) bool { calls++; return false })
		mustEqual(t, []any{calls, err}, []any{1, nil})
	}
}

func TestMarshalTakesAValueAPointerOrASlice(t *testing.T) {
	al := row{"Al", 1, "a"}
	for _, test := range []struct {
		body          any
		want, message string
	}{
		{body: al, want: "Al   0001a  \r\n"},
		{body: &al, want: "Al   0001a  \r\n"},
		{body: []row{al, {}}, want: "Al   0001a  \r\n     0000   \r\n"},
		{body: []row{al, {Cents: 10_000}}, message: "record 2, columns 6-9: Cents needs 5"},
		{body: (*row)(nil), message: "cannot use *fixed_test.row"},
		{body: "text", message: "cannot use string"},
	} {
		ex := caravan.NewExchange(test.body)
		err := fixed.MustLayout[row](fixed.LineEnd("\r\n")).Marshal(t.Context(), ex)
		if test.message == "" {
			mustEqual(t, []any{ex.Body(), err}, []any{test.want, nil})
		} else {
			mustFail(t, err, test.message)
			mustEqual(t, ex.Body(), test.body)
		}
	}
}

func TestSplitterNameIsPartOfStoredIDs(t *testing.T) { mustEqual(t, rows.Records().Name(), "fixed") }

func BenchmarkRecords(b *testing.B) {
	const count = 100_000
	ex := caravan.NewExchange(strings.Repeat("Al   0001abc\n", count))
	b.ReportAllocs()
	for b.Loop() {
		if err := rows.Records().Split(b.Context(), ex, func(part caravan.Part) bool { return part.Err == nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/record")
}

func BenchmarkEncode(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := rows.Encode(row{"Al", 1, "abc"}); err != nil {
			b.Fatal(err)
		}
	}
}
