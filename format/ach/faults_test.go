package ach_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/internal/achtest"
)

// add changes the number in some columns of a record.
func (f file) add(record, from, to int, n int64) file {
	old, _ := strconv.ParseInt(f[record-1][from-1:to], 10, 64)
	return f.put(record, from, fmt.Sprintf("%0*d", to-from+1, old+n))
}

func TestFaultOfTheFilePostsNothingAndNamesRecordAndCause(t *testing.T) {
	f := sample()
	badCredit := f.put(3, 39, "X")
	for name, test := range map[string]struct {
		file    file
		record  int
		message string
	}{
		"empty":                   {nil, 0, "it is empty"},
		"only blank lines":        {file{"", "  ", "\x1a"}, 0, "it is empty"},
		"another format":          {file{"name,amount", "a,1"}, 1, "no ACH file"},
		"another format with a 1": {file{"1,a", "2,b"}, 1, "no ACH file"},
		"no file header":          {f.without(1), 1, "not a file header"},
		"long file header":        {f.edit(1, func(s string) string { return s + "X" }), 1, "95 characters"},
		"no batch header":         {f.without(2), 2, "found an entry where a batch header or the file control should be"},
		"short batch header":      {f.cut(2, 90), 2, "90 characters"},
		"unknown SEC code":        {f.put(2, 51, "XYZ"), 2, "SEC code (columns 51-53) is unknown"},
		"bad service class":       {f.put(2, 2, "2X0"), 2, "service class code (columns 2-4) is not a number"},
		"bad batch number":        {f.put(2, 94, "X"), 2, "batch number (columns 88-94) is not a number"},
		"unknown record type":     {f.put(4, 1, "X"), 4, "a record of no known type"},
		"no batch control":        {f.without(7), 7, "found a batch header where an entry or the batch control should be"},
		"two batch controls":      {f.insert(8, f[6]), 8, "found a batch control where"},
		"no file control":         {f.without(14), 14, "found filler where"},
		"file control too early":  {f.without(13), 13, "found a file control where"},
		"header inside a file":    {f.insert(8, f[0]), 8, "found a file header where"},
		"entry after the end":     {f.insert(21, f[2]), 21, "found an entry where filler"},
		"cut after an entry":      {f[:4], 4, "cut short"},
		"cut after a batch":       {f[:13], 13, "cut short"},
		"second file cut":         {slices.Concat(f, f[:9]), 29, "cut short"},

		"lost entry":           {f.without(3), 6, "count (columns 5-10) is 4, but should be 3"},
		"repeated entry":       {f.insert(3, f[2]), 8, "count (columns 5-10) is 4, but should be 5"},
		"batch hash":           {f.add(7, 11, 20, 1), 7, "batch from record 2: the entry hash"},
		"batch debits":         {f.add(7, 21, 32, 1), 7, "debit total (columns 21-32) is not what the entries add up to"},
		"batch credits":        {f.add(7, 33, 44, -1), 7, "credit total (columns 33-44) is less than the entries add up to"},
		"unreadable hash":      {f.put(7, 20, "X"), 7, "entry hash (columns 11-20) is not a number"},
		"unreadable total":     {f.put(7, 21, "-"), 7, "debit total (columns 21-32) is not a number"},
		"short batch control":  {f.cut(7, 44), 7, "44 characters"},
		"other batch number":   {f.add(7, 88, 94, 1), 7, "batch number (columns 88-94) is not that of the header"},
		"other service class":  {f.put(7, 2, "220"), 7, "service class code (columns 2-4) is not that of the header"},
		"credit made a debit":  {f.put(3, 2, "27"), 7, "debit total"},
		"routing digit":        {f.add(3, 4, 11, 1), 7, "entry hash (columns 11-20) is not what the entries add up to; record 3 is malformed"},
		"lost batch":           {slices.Concat(f[:7], f[13:]), 8, "batch count (columns 2-7) is 2, but should be 1"},
		"block count":          {f.add(14, 8, 13, 1), 14, "block count (columns 8-13) is 3, but should be 2"},
		"file count":           {f.add(14, 14, 21, 1), 14, "count (columns 14-21) is 9, but should be 8"},
		"file hash":            {f.add(14, 22, 31, 1), 14, "entry hash (columns 22-31)"},
		"file debits":          {f.add(14, 32, 43, -1), 14, "debit total (columns 32-43)"},
		"file credits":         {f.add(14, 44, 55, 1), 14, "credit total (columns 44-55)"},
		"file control cut":     {f.cut(14, 54), 14, "credit total (columns 44-55) is not a number"},
		"addenda first":        {f.insert(3, f[5]), 3, "found an addenda where"},
		"addenda unannounced":  {f.put(5, 79, "0"), 6, "record 5, which announces none"},
		"addenda missing":      {f.put(3, 79, "1"), 4, "record 3 announces an addenda, but this is an entry"},
		"addenda of another":   {f.add(6, 88, 94, 1), 6, "does not belong to the entry in record 5"},
		"addenda without end":  {f.insert(6, slices.Repeat(f[5:6], ach.MaxAddenda)...), 10005, "more than 9999 addenda"},
		"no code or amount":    {f.cut(3, 1), 3, "neither the transaction code nor the amount"},
		"amount shifted right": {f.edit(3, func(s string) string { return s[:29] + "00" + s[29:] }), 7, "record 3 is malformed"},

		"bad credit, and the debits are off":      {badCredit.add(4, 30, 39, -1), 7, "debit total"},
		"bad credit, and the rest exceed":         {badCredit.put(5, 30, "9"), 7, "credit total (columns 33-44) is less"},
		"bad credit, and the next batch is off":   {badCredit.add(10, 30, 39, -1), 13, "credit total"},
		"bad credit, and the file total is off":   {badCredit.add(14, 44, 55, 1), 14, "credit total"},
		"bad credit, and the hash is off":         {badCredit.add(7, 11, 20, 1), 7, "entry hash"},
		"bad credit, and an entry is lost":        {badCredit.without(4), 6, "count"},
		"bad code, and the credits are off":       {f.put(3, 2, "XX").add(5, 30, 39, -1), 7, "credit total"},
		"bad code, shared out between the sides":  {f.put(3, 2, "XX").add(7, 21, 32, 1).add(7, 33, 44, -1), 7, "credit total"},
		"bad routing, and the hash is far off":    {f.put(3, 4, "X").add(7, 11, 20, 100_000_000), 7, "entry hash"},
		"bad routing, and the credits are off":    {f.put(3, 4, "X").add(3, 30, 39, -1), 7, "credit total"},
		"cut after the amount, which is too low":  {f.cut(3, 60).add(3, 30, 39, -1), 7, "credit total"},
		"bad check digit, and the hash is higher": {f.put(3, 12, "X").add(7, 11, 20, 1), 7, "entry hash"},
	} {
		t.Run(name, func(t *testing.T) {
			mustEqual(t, split(test.file.String()).mustBeRefused(t, test.message), test.record)
		})
	}
}

func TestMalformedEntryFailsAloneWithItsTextAndAddenda(t *testing.T) {
	f := sample()
	others := slices.Delete(split(f.String()).mustBeClean(t).entries, 2, 3)
	for name, test := range map[string]struct {
		file    file
		message string
	}{
		"letter in the amount":  {f.put(5, 35, "O"), "record 5: the amount (columns 30-39) is not a number"},
		"blank in the amount":   {f.put(5, 30, " "), "amount"},
		"sign in the amount":    {f.put(5, 30, "-"), "amount"},
		"letters for the code":  {f.put(5, 2, "XX"), "transaction code (columns 2-3) is unknown"},
		"unassigned code":       {f.put(5, 2, "25"), "transaction code"},
		"code of an advice":     {f.put(5, 2, "81"), "transaction code"},
		"letter in the routing": {f.put(5, 6, "X"), "routing number (columns 4-11) is not a number"},
		"wrong check digit":     {f.edit(5, func(s string) string { return s[:11] + string(s[11]^1) + s[12:] }), "check digit (column 12)"},
		"no account":            {f.put(5, 13, strings.Repeat(" ", 17)), "account number (columns 13-29) is blank"},
		"no-break spaces only":  {f.put(5, 13, strings.Repeat("\u00a0", 17)), "account number (columns 13-29) is blank"},
		"bad indicator":         {f.put(5, 79, " "), "addenda indicator (column 79)"},
		"bad trace number":      {f.put(5, 94, "X"), "trace number (columns 80-94)"},
		"control character":     {f.put(5, 60, "\x00"), "column 60 holds a control character"},
		"cut after the amount":  {f.cut(5, 39), "it has 39 characters, not 94"},
		"cut in the amount":     {f.cut(5, 38), "it has 38 characters"},
		"cut in the routing":    {f.cut(5, 7), "it has 7 characters"},
		"name too long":         {f.edit(5, func(s string) string { return s[:60] + "XY" + s[60:] }), "it has 96 characters"},
		"short addenda":         {f.cut(6, 10), "record 6: it has 10 characters"},
		"unknown addenda type":  {f.put(6, 2, "77"), "record 6: the addenda type (columns 2-3) is unknown"},
		"bad addenda sequence":  {f.put(6, 90, "X"), "record 6: the entry sequence number"},
	} {
		t.Run(name, func(t *testing.T) {
			r := split(test.file.String())
			bad := r.mustHaveOneBad(t, test.message)
			mustEqual(t, bad.Record, 5)
			mustEqual(t, bad.Body, test.file[4]+"\n"+test.file[5])
			mustEqual(t, r.entries, others)
			if account := f[4][12:22]; strings.Contains(bad.Err.Error(), account) {
				t.Errorf("%q quotes the account number", bad.Err)
			}
		})
	}
}

func TestSeveralKindsOfMalformedEntryInOneBatchFailAlone(t *testing.T) {
	f, _ := generate(achtest.Spec{Entries: 8, BatchSize: 8})
	r := split(f.put(3, 2, "XX").put(4, 2, "XX").put(5, 39, "X").put(6, 4, "X").put(7, 4, "X").String())
	if r.err != nil {
		t.Fatal(r.err)
	}
	mustEqual(t, r.records, []int{8, 9, 10})
	mustEqual(t, len(r.bad), 5)
}

func TestRecordErrorGivesFieldAndColumns(t *testing.T) {
	got, _ := errors.AsType[*ach.RecordError](split(sample().put(4, 39, "X").String()).mustHaveOneBad(t, "").Err)
	mustEqual(t, got, &ach.RecordError{Record: 4, Field: "amount", From: 30, To: 39, Reason: "is not a number"})
}
