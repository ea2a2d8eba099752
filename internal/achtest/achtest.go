// Package achtest makes valid ACH files of any size, for tests and examples.
//
// NACHA's six-digit block count limits a file to 9,999,990 records. What does
// not fit goes into a further file in the same stream, as banks send it, with
// trace numbers from another originating bank. Amounts stay under $1,000, so
// that the twelve-digit totals of a full file cannot overflow.
package achtest

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
)

const (
	// MaxEntries is the most that [Write] makes.
	MaxEntries = 10_000_000

	// MaxBatchSize fits a batch's six-digit count even if every entry has an addenda.
	MaxBatchSize = 499_999

	maxFileRecords = 9_999_990
)

// A Spec describes a PPD file with debits and credits. The same Spec always
// gives the same bytes.
type Spec struct {
	Seed    uint64
	Entries int

	// BatchSize is the number of entries in a batch. Zero means a third of
	// Entries, up to 10,000.
	BatchSize int

	// AddendaEvery gives every nth entry an addenda. Zero means none.
	AddendaEvery int

	// Unreadable lists entries, counted from 0, that get letters in their amount.
	// The control records still count the true amount.
	Unreadable []int
}

// Totals are what a reader should find.
type Totals struct {
	Entries       int   // readable ones
	Unreadable    int   // the other entries
	Debit, Credit int64 // cents, of the readable entries
	Addenda       int
	Batches       int
	Files         int
}

// Bytes returns a file that is small enough for memory. It panics on a bad Spec.
func Bytes(spec Spec) ([]byte, Totals) {
	var file bytes.Buffer
	totals, err := Write(&file, spec)
	if err != nil {
		panic(err)
	}
	return file.Bytes(), totals
}

// Write streams a file to w, with LF after each record.
func Write(w io.Writer, spec Spec) (Totals, error) {
	return write(w, spec, maxFileRecords)
}

func write(w io.Writer, spec Spec, fileRecords int) (Totals, error) {
	if err := spec.check(); err != nil {
		return Totals{}, err
	}
	spec.BatchSize = cmp.Or(spec.BatchSize, min((spec.Entries+2)/3, 10_000))
	spec.Unreadable = slices.Compact(slices.Sorted(slices.Values(spec.Unreadable)))
	g := generator{
		spec:        spec,
		fileRecords: fileRecords,
		out:         bufio.NewWriterSize(w, 64<<10),
		random:      rand.NewPCG(spec.Seed, 0),
	}
	for g.totals.Files == 0 || g.made < spec.Entries {
		g.file()
	}
	return g.totals, g.out.Flush() // a bufio.Writer keeps its first error
}

func (s Spec) check() error {
	switch {
	case s.Entries < 0 || s.Entries > MaxEntries:
		return fmt.Errorf("achtest: Entries must be from 0 to %d", MaxEntries)
	case s.BatchSize < 0 || s.BatchSize > MaxBatchSize:
		return fmt.Errorf("achtest: BatchSize must be from 0 to %d", MaxBatchSize)
	case s.AddendaEvery < 0:
		return fmt.Errorf("achtest: AddendaEvery is %d", s.AddendaEvery)
	case slices.ContainsFunc(s.Unreadable, func(i int) bool { return i < 0 || i >= s.Entries }):
		return fmt.Errorf("achtest: Unreadable must list entries from 0 to %d", s.Entries-1)
	}
	return nil
}
