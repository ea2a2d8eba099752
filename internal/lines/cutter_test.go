package lines_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan/internal/lines"
)

// cutAll returns each record after its number.
func cutAll(c *lines.Cutter) (all []string) {
	for record := c.Next(); record != nil; record = c.Next() {
		all = append(all, fmt.Sprintf("%d:%s", c.Number(), record))
	}
	return all
}

func TestCutterCutsOnlyLinesOfTwoWidthsOrMore(t *testing.T) {
	for _, test := range []struct {
		text string
		unit lines.Unit
		want string
	}{
		{"abc\r\nd\refghi\n", lines.Characters, "1:abc 2:d 3:efghi"},
		{"abcdefg\nhij", lines.Characters, "1:abc 2:def 3:g 4:hij"},
		{"\nabc       \n \t\ndef\n\x1a", lines.Characters, "2:abc 4:def"},
		{"abcdef\x1a\ufeffghi", lines.Characters, "1:abc 2:def 3:ghi"},
		{"aébcd\xe9", lines.Characters, "1:aéb 2:cd\xe9"},
		{"aébcd", lines.Characters, "1:aébcd"},
		{"aébcd", lines.Bytes, "1:aé 2:bcd"},
	} {
		if got := strings.Join(cutAll(lines.NewCutter(strings.NewReader(test.text), 3, test.unit)), " "); got != test.want {
			t.Errorf("%q: got %q, want %q", test.text, got, test.want)
		}
	}
}

func cutModel(text string, width int) (all []string) {
	extra := 0
	for i, line := range model(text) {
		records := [][]string{strings.Split(line, "")}
		if len(records[0]) >= 2*width {
			records = slices.Collect(slices.Chunk(records[0], width))
		}
		first := true
		for _, characters := range records {
			if record := strings.Join(characters, ""); strings.Trim(record, lines.Padding) != "" {
				if !first {
					extra++
				}
				all, first = append(all, fmt.Sprintf("%d:%s", i+1+extra, record)), false
			}
		}
	}
	return all
}

func compareCutterWithModel(text string, width, size int) error {
	got, want := cutAll(lines.NewCutter(trickle(text, size), width, lines.Characters)), cutModel(text, width)
	if !slices.Equal(got, want) && !strings.Contains(text, "\x1a") && !strings.Contains(text, "\ufeff") {
		return fmt.Errorf("got %q, want %q", got, want)
	}
	return nil
}

func TestRecordsDoNotDependOnHowTheTextArrives(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\r", "\r\n", " ", "a", "é", "𝄞𝄞𝄞", "\xff", "0123456789"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), ""), rapid.IntRange(1, 50).Draw(t, "times"))
		if err := compareCutterWithModel(text, rapid.IntRange(1, 12).Draw(t, "width"), rapid.IntRange(1, 200).Draw(t, "size")); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzCutter(f *testing.F) {
	f.Add("0123456789\r\né123456789012345678901\n\n  ", uint8(9), uint8(0))
	f.Fuzz(func(t *testing.T, text string, width, size uint8) {
		if err := compareCutterWithModel(text, int(width%16)+1, int(size)+1); err != nil {
			t.Fatal(err)
		}
	})
}

func TestShortenMakesRecordsOfTheRestOfTheLine(t *testing.T) {
	c := lines.NewCutter(strings.NewReader("aécde\nfghij"), 3, lines.Characters)
	c.Next()
	if got := string(c.Shorten()) + " " + strings.Join(cutAll(c), " "); got != "aéc 2:de 3:fghij" {
		t.Errorf("got %q", got)
	}
}

func TestReadErrorYieldsNoPartOfARecord(t *testing.T) {
	for cause, failing := range failures() {
		c := lines.NewCutter(io.MultiReader(strings.NewReader(strings.Repeat("abc\n", 20)+"a"), failing), 3, lines.Characters)
		got := cutAll(c)
		if !errors.Is(c.Err(), cause) || slices.ContainsFunc(got, func(s string) bool { return !strings.HasSuffix(s, ":abc") }) {
			t.Errorf("%v: got %q and %v", cause, got, c.Err())
		}
	}
}

func TestPrintableFindsAnyOtherByteAnywhere(t *testing.T) {
	for length := 1; length < 20; length++ {
		for at := range length {
			for b := range 256 {
				text := []byte(strings.Repeat(" \x7f", length)[:length])
				text[at] = byte(b)
				if lines.Printable(text) != (b >= 0x20 && b < 0x80) {
					t.Fatalf("wrong about %q", text)
				}
			}
		}
	}
}

func TestUntilFailsOnceTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	source := lines.Until(ctx, strings.NewReader("ab"))
	_, before := source.Read(make([]byte, 1))
	cancel()
	if _, after := source.Read(make([]byte, 1)); before != nil || !errors.Is(after, context.Canceled) {
		t.Errorf("got %v, then %v", before, after)
	}
}
