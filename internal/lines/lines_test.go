package lines_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/caravan/caravan/internal/lines"
)

// model is the slow and obvious way to split text.
func model(text string) []string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// trickle gives text a few bytes at a time, and the last of them together with io.EOF.
func trickle(text string, size int) io.Reader {
	var pieces []io.Reader
	for ; text != ""; text = text[min(size, len(text)):] {
		pieces = append(pieces, strings.NewReader(text[:min(size, len(text))]))
	}
	return iotest.DataErrReader(io.MultiReader(pieces...))
}

func readAll(source io.Reader) ([]string, error) {
	var all []string
	r := lines.NewReader(source)
	for line, ok := r.Next(); ok; line, ok = r.Next() {
		if all = append(all, line); r.Number() != len(all) {
			return nil, fmt.Errorf("line %d has the number %d", len(all), r.Number())
		}
	}
	if _, again := r.Next(); again {
		return nil, errors.New("a line came after the end")
	}
	return all, r.Err()
}

func compareWithModel(text string, size int) error {
	for _, source := range []io.Reader{strings.NewReader(text), trickle(text, size)} {
		if got, err := readAll(source); err != nil || !slices.Equal(got, model(text)) {
			return errors.Join(fmt.Errorf("got %q, want %q", got, model(text)), err)
		}
	}
	return nil
}

func TestLinesDoNotDependOnHowTheTextArrives(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "\r", "\r\n", "a", "é", strings.Repeat("b", 4094), strings.Repeat("c", 9000)})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "")
		if err := compareWithModel(text, rapid.IntRange(1, 5000).Draw(t, "size")); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzReader(f *testing.F) {
	f.Add("a\r\n\r\rb\n\nc", uint8(0))
	f.Add("\r\n\n", uint8(1))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		if err := compareWithModel(text, int(size)+1); err != nil {
			t.Fatal(err)
		}
	})
}

func TestLineMayBeAsLongAsTheLimitAndNoLonger(t *testing.T) {
	longest := strings.Repeat("x", lines.MaxLength)
	for _, end := range []string{"", "\n", "\r\n"} {
		if got, err := readAll(strings.NewReader("a\r\n" + longest + end)); err != nil || len(got) != 2 || got[1] != longest {
			t.Errorf("ending in %q: got %d lines and %v", end, len(got), err)
		}
		got, err := readAll(strings.NewReader("a\r\nx" + longest + end))
		if len(got) != 1 || err == nil || err.Error() != "line 2 is longer than 16 MiB" {
			t.Errorf("ending in %q: got %d lines and %v", end, len(got), err)
		}
	}
}

type stuck struct{}

func (stuck) Read([]byte) (int, error) { return 0, nil }

// failures maps the errors that must not pass for the end of a text to sources that cause them.
func failures() map[error]io.Reader {
	dropped := fmt.Errorf("connection lost: %w", io.EOF)
	return map[error]io.Reader{
		io.ErrUnexpectedEOF: iotest.ErrReader(io.ErrUnexpectedEOF),
		dropped:             iotest.ErrReader(dropped),
		io.ErrNoProgress:    stuck{},
	}
}

func TestReadErrorYieldsNoPartOfALine(t *testing.T) {
	for cause, failing := range failures() {
		got, err := readAll(io.MultiReader(strings.NewReader("whole\npar"), failing))
		if !slices.Equal(got, []string{"whole"}) || !errors.Is(err, cause) || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%v: got %q and %v", cause, got, err)
		}
	}
}

func BenchmarkReader(b *testing.B) {
	const count = 100_000
	for name, end := range map[string]string{"LF": "\n", "CRLF": "\r\n"} {
		text := strings.Repeat(strings.Repeat("x", 94)+end, count)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r := lines.NewReader(strings.NewReader(text))
				for ok := true; ok; {
					_, ok = r.Next()
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/line")
		})
	}
}
