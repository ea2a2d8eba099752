package ach_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/internal/achtest"
)

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A result is all that a split gave.
type result struct {
	entries       []ach.Entry
	records       []int // of the entries
	bad           []caravan.Part
	debit, credit int64
	err           error
}

func split(body any) result {
	var r result
	r.err = ach.Entries().Split(context.Background(), caravan.NewExchange(body), func(part caravan.Part) bool {
		if part.Err != nil {
			r.bad = append(r.bad, part)
			return true
		}
		entry := part.Body.(ach.Entry)
		r.entries, r.records = append(r.entries, entry), append(r.records, part.Record)
		if entry.IsDebit() {
			r.debit += entry.Amount
		}
		if entry.IsCredit() {
			r.credit += entry.Amount
		}
		return true
	})
	return r
}

func (r result) mustBeClean(t tester) result {
	t.Helper()
	if r.err != nil || len(r.bad) > 0 {
		t.Fatalf("got error %v and bad parts %v", r.err, r.bad)
	}
	return r
}

func (r result) mustBeRefused(t tester, message string) (record int) {
	t.Helper()
	refusal, ok := errors.AsType[*ach.FileError](r.err)
	if !ok || !strings.Contains(r.err.Error(), message) {
		t.Fatalf("got error %v, want a FileError with %q", r.err, message)
	}
	if len(r.entries)+len(r.bad) > 0 {
		t.Fatalf("a refused file gave %d parts", len(r.entries)+len(r.bad))
	}
	return refusal.Record
}

func (r result) mustHaveOneBad(t tester, message string) caravan.Part {
	t.Helper()
	if r.err != nil || len(r.bad) != 1 {
		t.Fatalf("got error %v and bad parts %v, want one bad part", r.err, r.bad)
	}
	if _, ok := errors.AsType[*ach.RecordError](r.bad[0].Err); !ok || !strings.Contains(r.bad[0].Err.Error(), message) {
		t.Fatalf("got %v, want a RecordError with %q", r.bad[0].Err, message)
	}
	return r.bad[0]
}

func mustEqual(t tester, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(ach.Entry{}), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// same is much faster than mustEqual.
func same(got, want []ach.Entry) bool { return reflect.DeepEqual(got, want) }

// A file is a list of records to make changes to. They are numbered from 1.
type file []string

func generate(spec achtest.Spec) (file, achtest.Totals) {
	text, totals := achtest.Bytes(spec)
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), totals
}

// sample has these records:
//
//	1 file header    5 credit          9 debit     13 batch control
//	2 batch header   6 its addenda    10 credit    14 file control
//	3 credit         7 batch control  11 debit     15-20 filler
//	4 debit          8 batch header   12 its addenda
func sample() file {
	f, _ := generate(achtest.Spec{Seed: 1, Entries: 6, BatchSize: 3, AddendaEvery: 3})
	return f
}

func (f file) String() string { return strings.Join(f, "\n") + "\n" }

func (f file) edit(record int, change func(string) string) file {
	f = slices.Clone(f)
	f[record-1] = change(f[record-1])
	return f
}

// put overwrites as many columns as text has characters.
func (f file) put(record, column int, text string) file {
	return f.edit(record, func(s string) string { return s[:column-1] + text + s[column-1+len([]rune(text)):] })
}

func (f file) cut(record, length int) file {
	return f.edit(record, func(s string) string { return s[:length] })
}

func (f file) without(record int) file { return slices.Delete(slices.Clone(f), record-1, record) }

func (f file) insert(record int, texts ...string) file {
	return slices.Insert(slices.Clone(f), record-1, texts...)
}

func (f file) each(change func(string) string) file {
	f = slices.Clone(f)
	for i := range f {
		f[i] = change(f[i])
	}
	return f
}

func text(t *testing.T, entry ach.Entry) string {
	t.Helper()
	raw, err := caravan.As[string](entry)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}
