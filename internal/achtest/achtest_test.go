package achtest

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	moov "github.com/moov-io/ach"
)

// validate has moov check one file, and adds what it finds to totals and traces.
func validate(t *testing.T, content string, totals *Totals, traces map[string]bool) {
	t.Helper()
	file, err := moov.NewReader(strings.NewReader(content)).Read()
	if err = errors.Join(err, file.Validate()); err != nil {
		t.Fatal(err)
	}
	if records := strings.Count(content, "\n"); records != 10*file.Control.BlockCount {
		t.Errorf("%d records in %d blocks", records, file.Control.BlockCount)
	}
	totals.Files++
	totals.Batches += len(file.Batches)
	totals.Debit += int64(file.Control.TotalDebitEntryDollarAmountInFile)
	totals.Credit += int64(file.Control.TotalCreditEntryDollarAmountInFile)
	for _, batch := range file.Batches {
		for _, entry := range batch.GetEntries() {
			totals.Entries++
			totals.Addenda += len(entry.Addenda05)
			traces[entry.TraceNumber] = true
		}
	}
}

func TestMoovAcceptsTheFilesAndFindsTheSameTotals(t *testing.T) {
	for name, test := range map[string]struct {
		spec               Spec
		fileRecords, files int
	}{
		"one entry":             {Spec{Entries: 1}, maxFileRecords, 1},
		"a full block":          {Spec{Entries: 6, BatchSize: 6}, maxFileRecords, 1},
		"a hash that overflows": {Spec{Seed: 1, Entries: 3000, AddendaEvery: 3}, maxFileRecords, 1},
		"a batch for each":      {Spec{Seed: 2, Entries: 20, BatchSize: 1, AddendaEvery: 1}, maxFileRecords, 1},
		"more than fits a file": {Spec{Seed: 3, Entries: 100, BatchSize: 10, AddendaEvery: 2}, 70, 3},
	} {
		t.Run(name, func(t *testing.T) {
			var content strings.Builder
			want, err := write(&content, test.spec, test.fileRecords)
			if err != nil {
				t.Fatal(err)
			}
			var got Totals
			traces := map[string]bool{}
			for _, file := range strings.Split(content.String(), "101 231380104")[1:] {
				validate(t, "101 231380104"+file, &got, traces)
			}
			if got != want || got.Files != test.files || len(traces) != test.spec.Entries {
				t.Errorf("moov found %+v with %d trace numbers, want %+v", got, len(traces), want)
			}
		})
	}
}

func TestUnreadableChangesOnlyTheChosenAmounts(t *testing.T) {
	clean, all := Bytes(Spec{Entries: 9})
	spoilt, rest := Bytes(Spec{Entries: 9, Unreadable: []int{8, 1, 8}})
	changed := 0
	for i := range clean {
		if clean[i] != spoilt[i] {
			changed++
		}
	}
	if changed != 8 || rest.Entries != 7 || rest.Unreadable != 2 || rest.Debit >= all.Debit || rest.Credit >= all.Credit {
		t.Errorf("%d bytes changed, and the totals went from %+v to %+v", changed, all, rest)
	}
}

func TestSeedDecidesTheContent(t *testing.T) {
	first, _ := Bytes(Spec{Seed: 1, Entries: 5})
	again, _ := Bytes(Spec{Seed: 1, Entries: 5})
	other, _ := Bytes(Spec{Seed: 2, Entries: 5})
	if !bytes.Equal(first, again) || bytes.Equal(first, other) {
		t.Error("the content does not follow the seed")
	}
}

func TestBadSpecAndFailedWriteAreErrors(t *testing.T) {
	for _, spec := range []Spec{
		{Entries: -1}, {Entries: MaxEntries + 1}, {BatchSize: MaxBatchSize + 1}, {AddendaEvery: -1}, {Entries: 2, Unreadable: []int{2}},
	} {
		if _, err := Write(io.Discard, spec); err == nil {
			t.Errorf("%+v was accepted", spec)
		}
	}
	reader, closed := io.Pipe()
	_ = reader.Close()
	if _, err := Write(closed, Spec{Entries: 1000}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
