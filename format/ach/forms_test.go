package ach_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/internal/achtest"
)

type stream struct {
	open    func() io.Reader
	charset encoding.Encoding
}

func (s stream) Open() (io.ReadCloser, error) { return io.NopCloser(s.open()), nil }
func (s stream) Charset() encoding.Encoding   { return s.charset }

func encoded(t *testing.T, charset encoding.Encoding, text string) string {
	t.Helper()
	text, err := charset.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func declared(t *testing.T, charset encoding.Encoding, text string) stream {
	t.Helper()
	text = encoded(t, charset, text)
	return stream{func() io.Reader { return strings.NewReader(text) }, charset}
}

func trimmed(s string) string { return strings.TrimRight(s, " ") }

func TestFormsOfOneFileGiveTheSameEntriesAndRecordNumbers(t *testing.T) {
	f, _ := generate(achtest.Spec{Entries: 901, AddendaEvery: 7})
	want := split(f.String()).mustBeClean(t)
	unfilled := f[:slices.Index(f, strings.Repeat("9", 94))]
	moreFiller := slices.Concat(f, slices.Repeat(f[len(f)-1:], 10))
	var blocks file
	for block := range slices.Chunk(f, 10) {
		blocks = append(blocks, strings.Join(block, ""))
	}
	for name, body := range map[string]any{
		"no last line end":      strings.Join(f, "\n"),
		"CRLF":                  strings.Join(f, "\r\n") + "\r\n",
		"CR":                    strings.Join(f, "\r"),
		"no line ends":          strings.Join(f, ""),
		"one line end":          strings.Join(f, "") + "\r\n",
		"a block on each line":  blocks.String(),
		"trimmed":               f.each(trimmed).String(),
		"padded":                f.each(func(s string) string { return s + " \t " }).String(),
		"padded to 256":         f.each(func(s string) string { return s + strings.Repeat(" ", 162) }).String(),
		"no filler":             unfilled.String(),
		"more filler":           moreFiller.String(),
		"more filler, counted":  moreFiller.add(len(unfilled), 8, 13, 1).String(),
		"short filler":          f.cut(len(f), 50).String(),
		"Ctrl-Z":                f.String() + "\x1a",
		"Ctrl-Z on the control": trimmed(strings.Join(unfilled, "\n")) + "\x1a",
		"NULs at the end":       strings.Join(f, "") + strings.Repeat("\x00", 500),
		"byte-order mark":       "\ufeff" + f.String(),
		"UTF-16":                encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), f.String()),
		"EBCDIC":                declared(t, charmap.CodePage037, strings.Join(f, "")),
		"byte by byte":          stream{open: func() io.Reader { return iotest.OneByteReader(strings.NewReader(strings.Join(f, "\r\n"))) }},
	} {
		t.Run(name, func(t *testing.T) {
			got := split(body).mustBeClean(t)
			mustEqual(t, got.records, want.records)
			if !same(got.entries, want.entries) {
				t.Error("the entries differ")
			}
		})
	}
}

func TestRecordNumbersCountBlankLines(t *testing.T) {
	got := split(sample().insert(4, "", "   ").insert(1, "").String()).mustBeClean(t)
	mustEqual(t, got.records, []int{4, 7, 8, 12, 13, 14})
	mustEqual(t, got.entries, split(sample().String()).entries)
}

func TestJoinedFilesGiveEachEntryItsOwnFileHeader(t *testing.T) {
	first, second := sample(), sample().put(1, 34, "B")
	for name, body := range map[string]string{
		"with a line end":            first.String() + second.String(),
		"without a line end":         strings.Join(first, "\n") + second.each(trimmed).String(),
		"without line end or filler": strings.Join(first[:14], "\n") + second.each(trimmed).String(),
		"with marks between":         first.String() + "\x1a\ufeff" + second.String(),
		"with no line ends at all":   strings.Join(slices.Concat(first, second), ""),
	} {
		t.Run(name, func(t *testing.T) {
			var modifiers []string
			for _, entry := range split(body).mustBeClean(t).entries {
				modifiers = append(modifiers, entry.File.IDModifier)
			}
			mustEqual(t, strings.Join(modifiers, ""), "AAAAAABBBBBB")
		})
	}
}

func TestAccentsShiftNoField(t *testing.T) {
	byCharacters := sample().put(1, 41, "CRÉDIT    ").put(2, 5, "CAFÉ   ").put(5, 55, "Renée   ").put(6, 4, "été    ")
	byBytes := byCharacters.each(strings.NewReplacer("ÉDIT ", "ÉDIT", "FÉ ", "FÉ", "ée ", "ée", "été  ", "été").Replace)
	want := split(sample().String()).entries[2]
	for name, body := range map[string]any{
		"94 characters":               byCharacters.String(),
		"94 bytes":                    byBytes.String(),
		"94 characters, no line ends": strings.Join(byCharacters, ""),
		"94 bytes, no line ends":      strings.Join(byBytes, ""),
		"Latin-1, declared":           declared(t, charmap.ISO8859_1, byCharacters.String()),
	} {
		t.Run(name, func(t *testing.T) {
			e := split(body).mustBeClean(t).entries[2]
			mustEqual(t, strings.Fields(e.Name+" "+e.Batch.CompanyName+" "+e.File.ImmediateDestinationName+" "+e.Addenda[0].PaymentInformation),
				[]string{"Renée", "00000002", "CAFÉ", "COMPANY", "CRÉDIT", "BANK", "été", "2"})
			mustEqual(t,
				[]any{e.TraceNumber, e.DiscretionaryData, e.Batch.SECCode, e.Batch.EffectiveDate, e.File.ImmediateOriginName},
				[]any{want.TraceNumber, "", "PPD", want.Batch.EffectiveDate, want.File.ImmediateOriginName})
		})
	}
}

func TestNoBreakSpacesAreTrimmedLikeBlanks(t *testing.T) {
	want := split(sample().String()).entries[0]
	got := split(strings.ReplaceAll(sample().String(), "  ", "\u00a0\u00a0")).mustBeClean(t).entries[0]
	mustEqual(t, []any{got.AccountNumber, got.Name, got.Batch, got.File}, []any{want.AccountNumber, want.Name, want.Batch, want.File})
}

func TestTextInDoubtGetsAMessageThatNamesTheCause(t *testing.T) {
	f := sample()
	split(encoded(t, charmap.ISO8859_1, f.put(3, 55, "é").String())).mustHaveOneBad(t, "column 55 is not UTF-8; set the endpoint's charset")
	split(encoded(t, charmap.ISO8859_1, f.put(2, 5, "é").String())).mustBeRefused(t, "record 2: batch header: column 5 is not UTF-8")
	split(encoded(t, charmap.ISO8859_1, f.put(1, 41, "é").String())).mustBeRefused(t, "record 1: file header: column 41 is not UTF-8")
	split(encoded(t, charmap.CodePage037, f.String())).mustBeRefused(t, "charset")
	split(f.edit(1, func(s string) string { return trimmed(s[:40] + "é" + s[42:]) }).String()).mustBeRefused(t, "columns are in doubt")
	split(f.put(1, 41, "é").each(trimmed).String()).mustBeClean(t) // bytes and characters give the same fields

	acrossFields := f.edit(2, func(s string) string { return s[:19] + "é" + s[21:] })
	split(acrossFields.String()).mustBeRefused(t, "CompanyName is not UTF-8")

	unbalanced := f.edit(3, func(s string) string { return s[:54] + "é" + s[56:] }).add(14, 32, 43, 1)
	split(strings.Join(unbalanced, "")).mustBeRefused(t, "record 14: file control: the debit total")
}

func TestReadErrorIsNeitherTheEndNorAFaultOfTheFile(t *testing.T) {
	content, cause := sample().String(), errors.New("connection lost")
	for _, length := range []int{0, 500, len(content)} {
		r := split(stream{open: func() io.Reader {
			return io.MultiReader(strings.NewReader(content[:length]), iotest.ErrReader(cause))
		}})
		if _, refused := errors.AsType[*ach.FileError](r.err); refused || !errors.Is(r.err, cause) || len(r.entries) > 0 {
			t.Errorf("after %d bytes: got %d entries and %v", length, len(r.entries), r.err)
		}
	}
}

// endless gives line ends for ever, and calls a function at each read.
type endless func()

func (e endless) Read(p []byte) (int, error) {
	e()
	return copy(p, strings.Repeat("\n", len(p))), nil
}

func TestBothPassesStopWhenTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	body := stream{open: func() io.Reader { return endless(cancel) }}
	if err := ach.Entries().Split(ctx, caravan.NewExchange(body), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("first pass: got %v", err)
	}

	ctx, cancel = context.WithCancel(t.Context())
	parts := 0
	err := ach.Entries().Split(ctx, caravan.NewExchange(sample().String()), func(caravan.Part) bool {
		parts++
		cancel()
		return true
	})
	if !errors.Is(err, context.Canceled) || parts != 1 {
		t.Errorf("second pass: got %d parts and %v", parts, err)
	}
}

func TestAllocationsAreOnePerEntryAndNoneWhileChecking(t *testing.T) {
	allocations := func(entries int, goOn bool) float64 {
		content, _ := achtest.Bytes(achtest.Spec{Entries: entries, BatchSize: 1000, AddendaEvery: 5})
		ex := caravan.NewExchange(content)
		return testing.AllocsPerRun(2, func() {
			if err := ach.Entries().Split(t.Context(), ex, func(caravan.Part) bool { return goOn }); err != nil {
				t.Fatal(err)
			}
		})
	}
	if small, large := allocations(1, false), allocations(20_000, false); large > small+5 {
		t.Errorf("checking takes %v allocations for one entry and %v for many", small, large)
	}
	if each := allocations(20_000, true) / 20_000; each > 1.1 {
		t.Errorf("%v allocations for each entry", each)
	}
}

func TestEntryIsWrittenAsItsRecordsButAsFieldsInJSON(t *testing.T) {
	f := sample()
	entries := split(strings.Join(f, "")).mustBeClean(t).entries
	mustEqual(t, text(t, entries[0]), f[2])
	mustEqual(t, text(t, entries[2]), f[4]+"\n"+f[5])

	var fields struct{ TraceNumber string }
	if data, err := json.Marshal(entries[0]); err != nil || json.Unmarshal(data, &fields) != nil {
		t.Fatalf("got %s, %v", data, err)
	}
	mustEqual(t, fields.TraceNumber, f[2][79:])

	if _, err := (ach.Entry{Amount: 1}).MarshalText(); err == nil {
		t.Error("an entry with no records was written as nothing")
	}
}

func TestAppendingToAnEntrysAddendaLeavesItsNeighbourAlone(t *testing.T) {
	entries := split(sample().String()).entries
	entries[2].Addenda = append(entries[2].Addenda, ach.Addenda{Type: "mine"})
	mustEqual(t, entries[5].Addenda[0].Type, "05")
}

func TestSplitterNameIsPartOfStoredIDs(t *testing.T) { mustEqual(t, ach.Entries().Name(), "ach") }
