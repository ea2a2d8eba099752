package ach_test

import (
	"bytes"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/internal/achtest"
)

func BenchmarkEntries(b *testing.B) {
	const entries = 100_000
	plain, _ := achtest.Bytes(achtest.Spec{Entries: entries})
	withAddenda, _ := achtest.Bytes(achtest.Spec{Entries: entries, AddendaEvery: 1})
	for _, bench := range []struct {
		name    string
		content []byte
		goOn    bool
	}{
		{"LF", plain, true},
		{"CRLF", bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n")), true},
		{"NoLineEnds", bytes.ReplaceAll(plain, []byte("\n"), nil), true},
		{"Padded", bytes.ReplaceAll(plain, []byte("\n"), []byte("  \n")), true},
		{"Addenda", withAddenda, true},
		{"CheckingPassOnly", plain, false},
	} {
		b.Run(bench.name, func(b *testing.B) {
			ex := caravan.NewExchange(bench.content)
			b.ReportAllocs()
			for b.Loop() {
				if err := ach.Entries().Split(b.Context(), ex, func(caravan.Part) bool { return bench.goOn }); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*entries), "ns/entry")
		})
	}
}
