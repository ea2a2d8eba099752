package ach_test

import (
	"os"
	"strings"
	"testing"

	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/internal/shareddata"
)

type figures struct {
	Batches, Entries, Addenda int
	Debit, Credit             int64
}

var validFiles = map[string]figures{
	"ppd-mixedDebitCredit.ach":               {1, 3, 0, 200000000, 200000000},
	"ppd-debit.ach":                          {1, 1, 0, 100000000, 0},
	"short-line.ach":                         {1, 1, 0, 100000000, 0},
	"ppd-debit-fixedLength.ach":              {1, 1, 0, 10500, 0},
	"ccd-debit.ach":                          {1, 2, 0, 500125, 0},
	"txp-credit.ach":                         {1, 1, 1, 0, 12345},
	"ctx-debit.ach":                          {1, 1, 2, 100000000, 0},
	"web-debit.ach":                          {3, 6, 0, 15000, 26820},
	"flattenBatchesMultipleBatchHeaders.ach": {4, 12, 12, 0, 1200000},
	"20180716-IAT-A17-A18.ach":               {2, 2, 28, 2000, 100000},
	"return-WEB.ach":                         {2, 2, 2, 12354, 4565},
	"cor-example.ach":                        {1, 1, 1, 0, 0},
	"issue702.ach":                           {3, 3, 3, 10102, 102},
	"FISERV-ZEROFILE-PIMRET825324_032720_110221.ach": {},
}

func (r result) figures() figures {
	f := figures{Entries: len(r.entries), Debit: r.debit, Credit: r.credit}
	batches := map[*ach.BatchHeader]bool{}
	for _, entry := range r.entries {
		batches[entry.Batch] = true
		f.Addenda += len(entry.Addenda)
	}
	f.Batches = len(batches)
	return f
}

func TestPublicValidFilesGiveTheirPublishedFigures(t *testing.T) {
	files, err := os.ReadDir(shareddata.Path(t, "ach/valid"))
	if err != nil || len(files) != len(validFiles) {
		t.Fatalf("found %d files (%v), want %d", len(files), err, len(validFiles))
	}
	for name, want := range validFiles {
		t.Run(name, func(t *testing.T) {
			mustEqual(t, split(shareddata.Read(t, "ach/valid/"+name)).mustBeClean(t).figures(), want)
		})
	}
}

func TestPublicValidFilesCanBeJoinedInPairs(t *testing.T) {
	for first := range validFiles {
		for second := range validFiles {
			a, b := shareddata.Read(t, "ach/valid/"+first), shareddata.Read(t, "ach/valid/"+second)
			joined := split(string(a) + string(b))
			if joined.err != nil {
				t.Fatalf("%s + %s: %v", first, second, joined.err)
			}
			mustEqual(t, joined.mustBeClean(t).figures().Entries, validFiles[first].Entries+validFiles[second].Entries)
		}
	}
}

func TestPublicUnbalancedFilesPostNothing(t *testing.T) {
	for name, message := range map[string]string{
		"moov-ids.ach":                     "record 10: file control: the entry hash (columns 22-31) is not what the batch controls add up to",
		"issue1620.ach":                    "record 5: file control: the batch count (columns 2-7) is 2, but should be 1",
		"ppd-debit-fixedLengthInvalid.ach": "record 1: file header: the record size (columns 35-37) is not 094, so the columns are shifted",
	} {
		t.Run(name, func(t *testing.T) {
			split(shareddata.Read(t, "ach/invalid/"+name)).mustBeRefused(t, message)
		})
	}
}

func TestPublicFileWithOneBadEntryPostsTheOtherFive(t *testing.T) {
	content := shareddata.Read(t, "ach/invalid/invalid-two-micro-deposits.ach")
	r := split(content)
	bad := r.mustHaveOneBad(t, "record 15: the amount (columns 30-39) is not a number")
	mustEqual(t, r.figures(), figures{2, 5, 5, 76, 120})
	mustEqual(t, bad.Record, 15)
	mustEqual(t, bad.Body, strings.Join(strings.Split(string(content), "\n")[14:16], "\n"))
}
