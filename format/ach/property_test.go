package ach_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/internal/achtest"
)

var lineEnds = []string{"\n", "\r\n", "\r", ""}

func TestGeneratedFilesGiveTheirTotals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.IntRange(1, 300).Draw(t, "entries")
		f, want := generate(achtest.Spec{
			Seed:         rapid.Uint64().Draw(t, "seed"),
			Entries:      entries,
			BatchSize:    rapid.IntRange(0, 50).Draw(t, "batch size"),
			AddendaEvery: rapid.IntRange(0, 4).Draw(t, "addenda"),
			Unreadable:   rapid.SliceOfN(rapid.IntRange(0, entries-1), 0, 5).Draw(t, "unreadable"),
		})
		r := split(strings.Join(f, rapid.SampledFrom(lineEnds).Draw(t, "line end")))
		mustEqual(t,
			[]any{r.err, len(r.entries), len(r.bad), r.debit, r.credit},
			[]any{nil, want.Entries, want.Unreadable, want.Debit, want.Credit})
		for i, entry := range r.entries {
			raw, _ := entry.MarshalText()
			if at := r.records[i] - 1; string(raw) != strings.Join(f[at:at+1+len(entry.Addenda)], "\n") {
				t.Fatalf("record %d came back as %q", at+1, raw)
			}
		}
	})
}

// mustNotMisstate checks that damage to the sample either refuses it, or leaves
// every entry reported as bad or with its true amount and side.
func mustNotMisstate(t tester, damaged string, want []ach.Entry) {
	t.Helper()
	r := split(damaged)
	if r.err != nil {
		r.mustBeRefused(t, "")
		return
	}
	if len(r.entries)+len(r.bad) != len(want) {
		t.Fatalf("got %d entries and %d bad ones from\n%s", len(r.entries), len(r.bad), damaged)
	}
	for _, got := range r.entries {
		if !slices.ContainsFunc(want, func(e ach.Entry) bool {
			return e.Amount == got.Amount && e.IsDebit() == got.IsDebit() && e.RoutingNumber == got.RoutingNumber
		}) {
			t.Fatalf("got an entry of %d cents from\n%s", got.Amount, damaged)
		}
	}
}

func TestNoChangeToOneByteOfAnAmountGoesUnnoticed(t *testing.T) {
	f := sample()
	for column := 29; column < 39; column++ {
		for b := range byte(255) {
			damaged := f.edit(4, func(s string) string { return s[:column] + string([]byte{b}) + s[column+1:] })
			if r := split(damaged.String()); damaged[3] != f[3] && r.err == nil && len(r.bad) != 1 {
				t.Fatalf("byte %#x in column %d went unnoticed", b, column+1)
			}
		}
	}
}

func TestNoChangeToOneCharacterMisstatesAnEntry(t *testing.T) {
	want := split(sample().String()).entries
	for _, end := range []string{"\n", ""} {
		whole := strings.Join(sample()[:15], end)
		for at := range len(whole) {
			mustNotMisstate(t, whole[:at]+whole[at+1:], want)
			mustNotMisstate(t, whole[:at]+"7"+whole[at:], want)
			mustNotMisstate(t, whole[:at]+"6"+whole[at+1:], want)
			mustNotMisstate(t, whole[:at]+"é"+whole[at+1:], want)
		}
	}
}

func TestTruncatedFileIsRefusedUnlessOnlyFillerIsLost(t *testing.T) {
	f := sample()
	want := split(f.String()).entries
	for _, end := range lineEnds {
		whole := strings.Join(f, end)
		totalsEnd := 13*(94+len(end)) + 55
		for length := range len(whole) {
			if r := split(whole[:length]); length < totalsEnd {
				r.mustBeRefused(t, "")
			} else if !same(r.mustBeClean(t).entries, want) {
				t.Fatalf("the entries differ at length %d", length)
			}
		}
	}
}

func FuzzEntries(f *testing.F) {
	for _, end := range lineEnds {
		f.Add(strings.Join(sample()[:15], end))
		f.Add(strings.Join(sample().put(3, 55, "é").put(2, 51, "IAT").put(9, 39, "X")[:14], end))
	}
	f.Fuzz(func(t *testing.T, content string) {
		r := split(content)
		if r.err != nil {
			r.mustBeRefused(t, "")
		}
		for _, entry := range r.entries {
			if entry.IsDebit() == entry.IsCredit() || entry.Amount < 0 || len(entry.RoutingNumber) != 9 || entry.Batch == nil || entry.File == nil {
				t.Errorf("got %+v", entry)
			}
		}
		for _, part := range r.bad {
			raw, _ := part.Body.(string)
			if _, ok := errors.AsType[*ach.RecordError](part.Err); !ok || !strings.HasPrefix(raw, "6") {
				t.Errorf("got %+v", part)
			}
		}
	})
}
