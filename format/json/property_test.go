package json_test

import (
	stdjson "encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/json"
)

// drawValue returns compact JSON, spelt as it is written.
func drawValue(t *rapid.T, depth int) string {
	text := rapid.StringMatching(`"([a-cA,:\]}<é😀 ]|\\["\\n]){0,4}"`)
	var members []string
	switch kind := rapid.IntRange(0, min(3, depth+1)).Draw(t, "kind"); kind {
	case 0:
		return rapid.StringMatching(`null|true|false|-?(0|[1-9]\d{0,25})(\.\d{1,9})?([eE][-+]?\d{1,3})?`).Draw(t, "literal")
	case 1:
		return text.Draw(t, "text")
	case 2:
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			members = append(members, drawValue(t, depth-1))
		}
		return "[" + strings.Join(members, ",") + "]"
	}
	for _, key := range rapid.SliceOfNDistinct(text, 0, 4, rapid.ID).Draw(t, "keys") {
		members = append(members, key+":"+drawValue(t, depth-1))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestRecordsPassThroughBothFormsUnchanged(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var lines strings.Builder
		for range rapid.IntRange(0, 5).Draw(rt, "records") {
			lines.WriteString(drawValue(rt, 4) + "\n")
		}
		array, err := convert(t, json.Lines(), json.New(), lines.String())
		if err != nil {
			rt.Fatal(err)
		}
		trickle := stream(func() io.Reader { return iotest.OneByteReader(strings.NewReader(array)) })
		if got, err := convert(t, json.New(), json.Lines(), trickle); got != lines.String() {
			rt.Fatalf("%q came back as %q, %v", lines.String(), got, err)
		}
		cut := rapid.IntRange(0, len(array)-2).Draw(rt, "cut")
		if _, err := split(t, json.New(), array[:cut]); err == nil {
			rt.Fatalf("%q passed for whole", array[:cut])
		}
	})
}

func decoded(text string) (value any, err error) {
	decoder := stdjson.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// FuzzDocument checks that what is taken is JSON, and means what encoding/json reads.
func FuzzDocument(f *testing.F) {
	for _, seed := range []string{`[{"a":[1,"\u00e9\\"]} , -1e5,null]`, `{"by":"a","id":"1","lines":[{"cents":1}]}`, "[1,\n2", `"\ud800"`, "{}\n[]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []caravan.Splitter{json.Lines(), json.Of[order](), json.LinesOf[order]()} {
			_, _ = split(t, format, text)
		}
		if strings.HasPrefix(text, "\ufeff") || strings.HasPrefix(text, "\xff") || strings.HasPrefix(text, "\xfe") {
			return
		}
		if _, err := split(t, json.New(), text); (err == nil) != stdjson.Valid([]byte(text)) {
			t.Fatalf("encoding/json disagrees with: %v", err)
		}
		if written, err := convert(t, json.New(), json.New(), text); err == nil {
			want, _ := decoded(text)
			if got, err := decoded(written); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %s, %v", written, err)
			}
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	type transfer struct {
		ID            int
		Account, Name string
		Amount        stdjson.Number
	}
	lines := make([]string, 10_000)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"id":%d,"account":"NL91ABNA%010d","name":"Ann Lee","amount":%d.50}`, i, i*7, i%9000)
	}
	for _, bench := range []struct {
		name   string
		format caravan.Splitter
		text   string
	}{
		{"lines", json.Lines(), strings.Join(lines, "\n")},
		{"array", json.New(), "[" + strings.Join(lines, ",") + "]"},
		{"structs", json.LinesOf[transfer](), strings.Join(lines, "\n")},
	} {
		b.Run(bench.name, func(b *testing.B) {
			b.SetBytes(int64(len(bench.text)))
			b.ReportAllocs()
			for b.Loop() {
				if err := bench.format.Split(b.Context(), exchange(bench.text), func(p caravan.Part) bool { return p.Err == nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
