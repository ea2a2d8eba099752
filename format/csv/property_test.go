package csv_test

import (
	stdcsv "encoding/csv"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/csv"
)

func cellsOf(part caravan.Part) (cells []string) {
	for _, value := range part.Body.(caravan.Fields).All() {
		cells = append(cells, value.(string))
	}
	return cells
}

func TestWhatIsWrittenReadsBackTheSame(t *testing.T) {
	cell := rapid.StringOf(rapid.RuneFrom([]rune("ab1 ,;\t|\"\n'=-é§\ufeff")))
	rapid.Check(t, func(rt *rapid.T) {
		separator := rapid.SampledFrom([]rune(",;\t§")).Draw(rt, "separator")
		rows := rapid.SliceOf(rapid.Custom(func(rt *rapid.T) []string {
			return []string{cell.Draw(rt, "a"), "x" + cell.Draw(rt, "b"), cell.Draw(rt, "c")}
		})).Draw(rt, "rows")
		format := csv.New(csv.Separator(separator), csv.NoFormulaGuard(), csv.Columns("a", "b", "c"))
		text, err := write(t, format, rows)
		if err != nil {
			rt.Fatal(err)
		}
		oracle := stdcsv.NewReader(strings.NewReader(text))
		oracle.Comma = separator
		if all, err := oracle.ReadAll(); err != nil || !slices.EqualFunc(all[1:], rows, slices.Equal) {
			rt.Fatalf("encoding/csv reads %q as %q, %v", text, all, err)
		}
		parts, err := split(t, format, text)
		if err != nil || !slices.EqualFunc(parts, rows, func(p caravan.Part, row []string) bool { return p.Err == nil && slices.Equal(cellsOf(p), row) }) {
			rt.Fatalf("%q reads as %v, %v", text, parts, err)
		}
	})
}

func TestStructsReadBackTheSameWithTheGuardOn(t *testing.T) {
	type numbers struct {
		Cents int64 `csv:",decimals=2"`
		Count uint64
		Rate  float64
		Paid  bool
	}
	rapid.Check(t, func(rt *rapid.T) {
		format := csv.Of[numbers](csv.DecimalMark(rapid.SampledFrom([]rune(".,")).Draw(rt, "mark")))
		values := rapid.SliceOf(rapid.Make[numbers]()).Draw(rt, "values")
		text, err := write(t, format, values)
		if err != nil {
			rt.Fatal(err)
		}
		parts, err := split(t, format, text)
		if err != nil || !slices.EqualFunc(parts, values, func(p caravan.Part, value numbers) bool { return p.Body == value }) {
			rt.Fatalf("%q reads as %v, %v", text, parts, err)
		}
	})
}

// FuzzSplit checks that a file without faults has the rows that encoding/csv finds.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{clean, "a,b\n\"x\ny\",\"\"\"\"\n,\n", "sep=;\na;b\n1\";\"2\n", "T,,\na,b,c\r1,2,3", ",a\n,1\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []caravan.Splitter{csv.New(), csv.New(csv.TrimSpace(), csv.Numbers("a")), csv.Of[payment]()} {
			parts, _ := split(t, format, text)
			if !slices.IsSortedFunc(parts, func(a, b caravan.Part) int { return a.Record - b.Record }) {
				t.Fatalf("out of order: %v", parts)
			}
		}
		parts, err := split(t, csv.New(csv.NoHeader()), text)
		if err != nil || slices.ContainsFunc(parts, func(p caravan.Part) bool { return p.Err != nil }) ||
			strings.ContainsAny(text, "\r=\x00\x1a\ufeff\ufffd") {
			return
		}
		oracle := stdcsv.NewReader(strings.NewReader(text))
		oracle.FieldsPerRecord = -1
		want, err := oracle.ReadAll()
		want = slices.DeleteFunc(want, func(row []string) bool { return strings.TrimSpace(strings.Join(row, "")) == "" })
		if err != nil || !slices.EqualFunc(parts, want, func(p caravan.Part, row []string) bool { return slices.Equal(cellsOf(p), row) }) {
			t.Fatalf("got %v, want %q, %v", parts, want, err)
		}
	})
}
