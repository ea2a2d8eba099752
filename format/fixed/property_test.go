package fixed_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/fixed"
)

type everything struct {
	Name  string    `fixed:"length=12"`
	Count *int16    `fixed:"length=6,pad=space"`
	Rate  string    `fixed:"length=7,decimals=3"`
	Due   time.Time `fixed:"length=8,pattern=20060102"`
	Cents int64     `fixed:"length=21,decimals=2,point"`
}

var anything = rapid.Custom(func(t *rapid.T) everything {
	return everything{
		Name:  strings.Trim(rapid.StringMatching(`[a-z é€𝄞]{0,3}`).Draw(t, "name"), " "),
		Count: rapid.Ptr(rapid.Int16(), true).Draw(t, "count"),
		Rate:  rapid.StringMatching(`-?(0|[1-9][0-9]{0,2})\.[0-9]{3}`).Draw(t, "rate"),
		Due:   time.Date(1900, 1, rapid.IntRange(1, 99_999).Draw(t, "day"), 0, 0, 0, 0, time.UTC),
		Cents: rapid.Int64().Draw(t, "cents"),
	}
})

func TestWhatIsMarshalledSplitsIntoTheSameValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		options := []fixed.Option{fixed.LineEnd(rapid.SampledFrom([]string{"\n", "\r\n", "\r", ""}).Draw(t, "line end"))}
		if rapid.Bool().Draw(t, "bytes") {
			options = append(options, fixed.CountBytes())
		}
		layout, values := fixed.MustLayout[everything](options...), rapid.SliceOf(anything).Draw(t, "values")
		ex := caravan.NewExchange(values)
		if err := layout.Marshal(t.Context(), ex); err != nil {
			t.Fatal(err)
		}
		parts, err := split(layout, ex.Body())
		if err != nil || len(parts) != len(values) {
			t.Fatalf("got %d parts and %v", len(parts), err)
		}
		for i, part := range parts {
			if !reflect.DeepEqual(part, caravan.Part{Body: values[i], Record: i + 1}) {
				t.Fatalf("got %+v, want %+v", part, values[i])
			}
		}
	})
}

func TestRecordCutInOrBeforeANumberIsNeverRead(t *testing.T) {
	layout := fixed.MustLayout[everything](fixed.IgnoreMissingChars())
	rapid.Check(t, func(t *rapid.T) {
		record, err := layout.Encode(anything.Draw(t, "value"))
		if err != nil {
			t.Fatal(err)
		}
		for length := range len(record) {
			if got, err := layout.Decode(record[:length]); err == nil {
				t.Fatalf("%q was read as %+v", record[:length], got)
			}
		}
	})
}

func FuzzRecords(f *testing.F) {
	const record = "Zoé             -1000150020260116-00000000000000012.34"
	f.Add(record+"\r\n"+record, false)
	f.Add(record+record, true)
	strict := fixed.MustLayout[everything]()
	lenient := fixed.MustLayout[everything](fixed.CountBytes(), fixed.IgnoreMissingChars(), fixed.IgnoreTrailingChars())
	f.Fuzz(func(t *testing.T, text string, isLenient bool) {
		layout := strict
		if isLenient {
			layout = lenient
		}
		parts, err := split(layout, text)
		if err != nil && len(parts) > 0 {
			t.Fatalf("got %v after %d parts", err, len(parts))
		}
		for _, part := range parts {
			value, isValue := part.Body.(everything)
			if isValue != (part.Err == nil) {
				t.Fatalf("got %+v", part)
			}
			if again, err := layout.Encode(value); isValue && err == nil {
				if back, err := layout.Decode(again); err != nil || !reflect.DeepEqual(back, value) {
					t.Fatalf("%+v came back as %+v, %v", value, back, err)
				}
			}
		}
	})
}
