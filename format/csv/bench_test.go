package csv_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/csv"
	"github.com/caravan/caravan/format/json"
)

const benchRows = 100_000

// benchFile has a quoted cell in every tenth row.
func benchFile(b *testing.B) []byte {
	text := []byte("id,account,name,amount,currency,due\n")
	for i := range benchRows {
		name := "Ann Lee"
		if i%10 == 0 {
			name = `"Lee, Ann"`
		}
		text = fmt.Appendf(text, "%d,NL91ABNA%010d,%s,%d.%02d,EUR,2026-01-16\n", i, i*7, name, i%9000, i%100)
	}
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	return text
}

func benchConvert(b *testing.B, from caravan.Unmarshaler, to caravan.Marshaler) {
	text := benchFile(b)
	for b.Loop() {
		ex := caravan.NewExchange(text)
		if err := from.Unmarshal(b.Context(), ex); err != nil {
			b.Fatal(err)
		}
		if err := to.Marshal(b.Context(), ex); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
}

func BenchmarkCSVToJSONLines(b *testing.B) { benchConvert(b, csv.New(), json.Lines()) }

func BenchmarkCSVToCSV(b *testing.B) { benchConvert(b, csv.New(), csv.New()) }

func BenchmarkStructsToJSONLines(b *testing.B) {
	type transfer struct {
		ID                      int
		Account, Name, Currency string
		Amount                  int64 `csv:",decimals=2"`
		Due                     time.Time
	}
	benchConvert(b, csv.Of[transfer](), json.Lines())
}
