package caravan_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caravan/caravan"
)

func TestKeysFindANameInAnotherCaseOnlyIfThatIsUnambiguous(t *testing.T) {
	for _, padding := range []int{0, 40} { // long lists have an index
		names := []string{"id", "ID", "Name"}
		for i := range padding {
			names = append(names, strconv.Itoa(i))
		}
		keys, err := caravan.NewKeys(names...)
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]int{"id": 0, "ID": 1, "Id": -1, "name": 2, "other": -1} {
			if got := keys.Index(name); got != want {
				t.Errorf("%s is at %d, want %d", name, got, want)
			}
		}
		if _, err := caravan.NewKeys(append(names, "Name")...); err == nil {
			t.Error("a repeated name was taken")
		}
	}
}

func TestChangingFieldsLeavesTheOriginalAndItsSiblings(t *testing.T) {
	keys, _ := caravan.NewKeys("a", "b")
	row := keys.TextRow([]string{"1", "2"})
	got := fmt.Sprint(row.With("A", 3), row.With("c", nil), row.Without("a"), row.Without("z"), row, maps.Collect(row.All()), keys.Names())
	if want := `{"a":3,"b":"2"} {"a":"1","b":"2","c":null} {"b":"2"} {"a":"1","b":"2"} {"a":"1","b":"2"} map[a:1 b:2] [a b]`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestFieldsPassThroughEncodingJSONUnchanged(t *testing.T) {
	const text = `{"z":1.50,"a":[{"y":null,"x":"q\"\n"},[]],"é":12345678901234567890123,"e":{}}`
	var holder struct{ Extra caravan.Fields }
	if err := json.Unmarshal([]byte(`{"Extra":`+text+`}`), &holder); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(holder.Extra); string(got) != text {
		t.Errorf("got %s, %v", got, err)
	}
	for _, bad := range []string{`{"a":1,"a":2}`, `[1]`, `{"a":[{"b":1,"b":1}]}`} {
		if json.Unmarshal([]byte(bad), &holder.Extra) == nil {
			t.Errorf("%s was taken", bad)
		}
	}
}

func TestFieldsRefuseWhatJSONCannotHoldWithoutQuotingIt(t *testing.T) {
	for _, value := range []any{"secret\xff", "secret\n\xff", json.Number("1secret"), json.Number("1,2"), json.Number("1 "), math.NaN()} {
		text, err := caravan.As[string](caravan.Fields{}.With("a", value))
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %s, %v", value, text, err)
		}
	}
}

func FuzzTextInFieldsIsWrittenAsByEncodingJSON(f *testing.F) {
	for _, seed := range []string{"", "a\"\\/\b\f\n\r\t\x00\x1f\x7f<é😀\ufffd", "a\xff", "\xe2\x82"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.NewReplacer("\u2028", "", "\u2029", "").Replace(text) // which it escapes for JavaScript
		var want strings.Builder
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(map[string]string{text: text}); err != nil {
			t.Fatal(err)
		}
		got, err := caravan.Fields{}.With(text, text).AppendText(nil)
		if (err == nil) != utf8.ValidString(text) || err == nil && string(got)+"\n" != want.String() {
			t.Errorf("got %s and %v, want %s", got, err, want.String())
		}
	})
}
