package json_test

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/csv"
	"github.com/caravan/caravan/format/json"
)

func exchange(body any) *caravan.Exchange {
	ex := caravan.NewExchange(body)
	ex.SetHeader(caravan.HeaderFileName, "pay.json")
	return ex
}

func split(t testing.TB, format caravan.Splitter, body any) (parts []caravan.Part, err error) {
	err = format.Split(t.Context(), exchange(body), func(part caravan.Part) bool {
		parts = append(parts, part)
		return true
	})
	return parts, err
}

func convert(t testing.TB, from caravan.Unmarshaler, to caravan.Marshaler, body any) (string, error) {
	ex := exchange(body)
	if from != nil {
		if err := from.Unmarshal(t.Context(), ex); err != nil {
			return "", err
		}
	}
	if err := to.Marshal(t.Context(), ex); err != nil {
		return "", err
	}
	return caravan.BodyAs[string](ex)
}

type stream func() io.Reader

func (s stream) Open() (io.ReadCloser, error) { return io.NopCloser(s()), nil }

func failsAfter(text string, err error) stream {
	return func() io.Reader { return io.MultiReader(strings.NewReader(text), iotest.ErrReader(err)) }
}

func TestKeysKeepTheirOrderAndNumbersTheirDigits(t *testing.T) {
	const record = `{"z":1.10,"big":12345678901234567890123,"e":-1E+400,"in":{"y":[{"b":null,"a":true}],"x":"<é\"\n>"}}`
	for _, test := range []struct {
		from       caravan.Unmarshaler
		to         caravan.Marshaler
		body, want string
	}{
		{json.New(), json.New(), "\ufeff " + record + "\r\n", record + "\n"},
		{json.New(), json.New(), "[ " + record + " ,\n[], 1.0,null]", "[\n" + record + ",\n[],\n1.0,\nnull\n]\n"},
		{json.New(), json.New(), " [ ] ", "[]\n"},
		{json.New(), json.Lines(), "[" + record + ",[1,2]]", record + "\n[1,2]\n"},
		{json.Lines(), json.Lines(), "\ufeff" + record + "\r\n\r\n \n\ufeff" + record, record + "\n" + record + "\n"},
		{json.Lines(), json.New(), "", "[]\n"},
		{json.Lines(), csv.New(), `{"z":-1.10,"a":{"y":1.0}}` + "\n" + `{"a":"x","z":1e5}`, "z,a\n-1.10,\"{\"\"y\"\":1.0}\"\n1e5,x\n"},
		{csv.New(), json.Lines(), "z,a\n007,1.10\n", `{"z":"007","a":"1.10"}` + "\n"},
		{json.Of[map[string]any](), json.New(), `{"a":12345678901234567890.10}`, `{"a":12345678901234567890.10}` + "\n"},
		{json.Of[[]int](), json.Lines(), `[1,2]`, "1\n2\n"},
	} {
		if got, err := convert(t, test.from, test.to, test.body); got != test.want {
			t.Errorf("%q gave %q, %v", test.body, got, err)
		}
	}
}

func TestABadRecordFailsAloneWithItsTextAndPlace(t *testing.T) {
	for _, test := range []struct {
		text, want string
		syntax     bool
	}{
		{`{"é":"secret","é":2}`, "column 15: the object has this key already", false},
		{`{"a":[{"secret":1,"\u0073ecret":2}]}`, "column 19: the object has this key already", false},
		{"{\"a\":\"secret\xe9\"}", "column 13: the text is not UTF-8", false},
		{`{"a":"secret\ud800"}`, "column 6: the string has half of a surrogate pair", false},
		{strings.Repeat("[", 201) + strings.Repeat("]", 201), "column 201: the record nests more than 200 deep", false},
		{`{"a":secret}`, "column 6: this is not JSON: invalid character looking for beginning of value", true},
		{`{'a':1}`, "column 2: this is not JSON: invalid character looking for beginning of object key", true},
		{`{"a":"secret`, "column 13: the JSON ends too early", true},
		{`{"a":1}{"a":2}`, "column 8: more follows", true},
	} {
		bodies := map[caravan.Splitter]string{json.Lines(): "1\n" + test.text + "\n3\n"}
		if !test.syntax {
			bodies[json.New()] = "[1,\n" + test.text + ",\n3]"
		}
		for format, body := range bodies {
			parts, err := split(t, format, body)
			if err != nil || len(parts) != 3 || parts[2].Body != stdjson.Number("3") {
				t.Fatalf("%.40s gave %v, %v", test.text, parts, err)
			}
			bad := parts[1]
			if _, ok := errors.AsType[*json.RecordError](bad.Err); !ok || bad.Body != test.text || bad.Record != 2 ||
				!strings.HasPrefix(bad.Err.Error(), "pay.json, record 2, "+test.want) || strings.Contains(bad.Err.Error(), "secret") {
				t.Errorf("%.40s as %s: %v", test.text, format.Name(), bad.Err)
			}
			if _, err := convert(t, format.(caravan.Unmarshaler), json.Lines(), body); err == nil {
				t.Errorf("%.40s was dropped in writing", test.text)
			}
		}
	}
}

func TestReadingEndsWhereNoLaterRecordCanBeFound(t *testing.T) {
	long := strings.Repeat("x", json.MaxRecordSize+1<<20)
	tooFar := errors.New("read too far")
	for _, test := range []struct {
		format caravan.Splitter
		body   any
		parts  int
		want   string
	}{
		{json.New(), "[1,\n {\"a\" 2},3]", 1, ", record 2, line 2, column 7: this is not JSON"},
		{json.New(), "[1 2]", 1, ", record 2, line 1, column 4: this is not JSON"},
		{json.New(), "[1,]", 1, ", record 2, line 1, column 4: this is not JSON"},
		{json.New(), "[1}", 1, ", record 2, line 1, column 3: this is not JSON"},
		{json.New(), "[{},{}", 2, ", record 3, line 1, column 7: the JSON ends too early"},
		{json.New(), "[1,25", 1, ", record 2, line 1, column 6: the JSON ends too early"},
		{json.New(), "[1]\n[2]", 1, ", line 2, column 1: more follows the end of the JSON"},
		{json.New(), "{}\n{}", 0, ", line 2, column 1: more follows the end of the JSON: if there is a record on each line, use json.Lines"},
		{json.New(), " \n", 0, ": there is no JSON"},
		{json.New(), strings.Repeat("[", 20000), 0, "nests more than 200 deep"},
		{json.New(), failsAfter(`[1,"`+long, tooFar), 1, ", record 2, line 1, column 3: the record is larger than 16 MiB"},
		{json.New(), failsAfter(`"`+long, tooFar), 0, "larger than 16 MiB"},
		{json.Lines(), failsAfter("1\n"+long, tooFar), 1, ", line 2: the record is larger than 16 MiB"},
		{json.Lines(), "[\n{},\n{}\n]", 0, ", line 1, column 1: this starts a document of several lines"},
	} {
		parts, err := split(t, test.format, test.body)
		if fault, ok := errors.AsType[*json.FileError](err); !ok || fault.File != "pay.json" || len(parts) != test.parts || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %d parts and %v, want %s", len(parts), err, test.want)
		}
	}
}

func TestTheLimitsAreOfARecordAndNotOfTheArray(t *testing.T) {
	element := `"` + strings.Repeat("x", 1<<20) + `",`
	parts, err := split(t, json.New(), "["+strings.Repeat(element, 17)+"["+strings.Repeat("0,", json.MaxValues)+"0]]")
	if err != nil || len(parts) != 18 || parts[16].Err != nil || !strings.Contains(fmt.Sprint(parts[17].Err), "more than 1048576 values") {
		t.Errorf("got %d parts and %v", len(parts), err)
	}
}

func TestAReadErrorIsNeverTheEndOfTheFile(t *testing.T) {
	dropped := fmt.Errorf("connection lost: %w", io.EOF)
	for _, text := range []string{"", "12", "{}", "[", "[12", "[{}", "[{},", "[{}]"} {
		for _, format := range []caravan.Splitter{json.New(), json.Lines()} {
			parts, err := split(t, format, failsAfter(text, dropped))
			if _, blamed := errors.AsType[*json.FileError](err); !errors.Is(err, dropped) || blamed || strings.Contains(fmt.Sprint(parts), "12") {
				t.Errorf("%q as %s gave %v, %v", text, format.Name(), parts, err)
			}
		}
	}
}

type audit struct{ By string }

type order struct {
	audit
	ID    int `json:"id,string"`
	Lines []struct {
		Cents int64 `json:"cents"`
	} `json:"lines"`
	Due   time.Time      `json:"due,omitzero"`
	Next  *order         `json:"next"`
	Rates map[string]int `json:"rates"`
	Inner int            `json:"-"`
}

func TestAStructGetsEveryValueThatItNeedsExactlyOnce(t *testing.T) {
	for text, want := range map[string]string{
		`{"by":"a","id":"1","other":2,"rates":{"a":1,"A":2},"next":null}`: "",
		`{"by":"a"}`:                       `column 1, field "id": it is missing or null`,
		`{"id":"1"}`:                       `column 1, field "By": it is missing or null`,
		`{"by":null,"id":"1"}`:             `column 7, field "By": it is missing or null`,
		`null`:                             `column 1: it is missing or null`,
		`{"by":"a","id":"1","ID":"2"}`:     `column 20, field "id": the object has this key already`,
		`{"by":"a","id":"1","lines":[{}]}`: `column 29, field "lines.cents": it is missing or null`,
		`{"by":"a","id":"1","lines":[{"cents":77.5}]}`:     `column 38, field "lines.cents": it is not a valid int64`,
		`{"by":"a","id":"1","due":"77/01/2026"}`:           `column 26, field "due": it is not a valid time.Time`,
		`{"by":"a","id":"1","next":{"by":"b","id":"77x"}}`: `column 42, field "next.id": it is not a valid int`,
		`{"by":"a","id":"1","rates":{"77":"x"}}`:           `column 34, field "rates": it is not a valid int`,
		`[77]`:                                             `column 1: it is not a valid json_test.order`,
	} {
		parts, err := split(t, json.LinesOf[order](), text)
		if err != nil || len(parts) != 1 {
			t.Fatalf("%s gave %v, %v", text, parts, err)
		}
		got := fmt.Sprint(parts[0].Err)
		if want == "" && parts[0].Err != nil || want != "" && !strings.HasPrefix(got, "pay.json, record 1, "+want) || strings.Contains(got, "77") {
			t.Errorf("%s gave %s", text, got)
		}
	}
	if parts, err := split(t, json.Of[order](json.AllowMissing()), `{"by":null}`); err != nil || parts[0].Err != nil {
		t.Errorf("with AllowMissing: %v, %v", parts, err)
	}
	if parts, _ := split(t, json.Of[caravan.Fields](), `[{},1]`); parts[0].Err != nil || parts[1].Err == nil {
		t.Errorf("as Fields: %v", parts)
	}
	if json.Of[io.Reader]().Validate() == nil {
		t.Error("an interface with methods was taken")
	}
}

func TestLikeObjectsShareTheirKeys(t *testing.T) {
	parts, err := split(t, json.Lines(), "{\"a\":{\"x\":1},\"b\":2}\n{\"ab\":1}\n{\"a\":3,\"b\":4}")
	keys := func(i int) *caravan.Keys { return parts[i].Body.(caravan.Fields).Keys() }
	if err != nil || keys(0) != keys(2) || keys(0) == keys(1) {
		t.Errorf("got %v, %v", parts, err)
	}
}

func TestWritingTellsOneRecordFromSeveral(t *testing.T) {
	for want, body := range map[string]any{
		"{\"By\":\"<a>\"}\n":              &audit{"<a>"},
		"{\"By\":\"a\"}\n{\"By\":\"\"}\n": []audit{{"a"}, {}},
		"[1,2]\n":                         stdjson.RawMessage("[1,\n2]"),
		"":                                []any{},
	} {
		if got, err := convert(t, nil, json.Lines(), body); got != want || err != nil {
			t.Errorf("%v gave %q, %v", body, got, err)
		}
	}
	part := exchange(nil).Parts("split").Exchange(caravan.Part{Body: []any{1, 2}}, 0, true)
	if err := json.Lines().Marshal(t.Context(), part); err != nil || part.Body() != "[1,2]\n" {
		t.Errorf("a part gave %v, %v", part.Body(), err)
	}
	for want, body := range map[string]any{
		"pay.json, record 2: a float64 cannot be written": []float64{1, math.NaN()},
		"pay.json: a json.Number cannot be written":       stdjson.Number("secret"),
		"pay.json: the body is bytes":                     []byte("{}"),
	} {
		if _, err := convert(t, nil, json.New(), body); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOneLineLeavesOutEveryLineEndButThoseOfJSONLines(t *testing.T) {
	for _, text := range []string{`{"a":1}`, `[{"a":1},2]`, `[]`} {
		if got, err := convert(t, json.New(), json.Of[any](json.OneLine()), text); got != text || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, text)
		}
	}
	if got, err := convert(t, json.New(), json.LinesOf[any](json.OneLine()), `[1,2]`); got != "1\n2\n" || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestEscapesAreReadAndHalfASurrogatePairIsRefused(t *testing.T) {
	parts, err := split(t, json.Lines(), `"\"\\\/\b\f\n\r\t\u00E9\ud83d\ude00\ufffd\\ud800"`)
	if want := "\"\\/\b\f\n\r\té😀\ufffd\\ud800"; err != nil || parts[0].Body != want {
		t.Errorf("got %v and %v", parts, err)
	}
	for _, text := range []string{`"\ud83d"`, `"\ude00\ud83d"`, `"\ud83d\u0041"`, `"\ud83dx\ude00"`, `"\ud83d\n"`} {
		for _, format := range []caravan.Splitter{json.Lines(), json.LinesOf[string]()} {
			if parts, _ := split(t, format, text); parts[0].Err == nil || !strings.Contains(parts[0].Err.Error(), "surrogate") {
				t.Errorf("%s gave %v", text, parts)
			}
		}
	}
}
