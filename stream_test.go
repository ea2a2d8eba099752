package caravan_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/caravan/caravan"
)

type streamOf func() io.Reader

func (s streamOf) Open() (io.ReadCloser, error) { return io.NopCloser(s()), nil }

func readText(t *testing.T, raw io.Reader) (string, error) {
	t.Helper()
	text, err := caravan.OpenText(streamOf(func() io.Reader { return raw }))
	if err != nil {
		t.Fatal(err)
	}
	defer text.Close()
	read, err := io.ReadAll(text)
	return string(read), err
}

func TestAByteOrderMarkIsObeyedHoweverTheTextArrives(t *testing.T) {
	for raw, want := range map[string]string{
		"": "", "a": "a", "\xef\xbb\xbfé": "é", "\xff\xfea\x00": "a", "\xfe\xff\x00a": "a", "\xff": "\xff", "！a": "！a", "a\ufeff": "a\ufeff",
	} {
		for _, arrive := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader, iotest.HalfReader} {
			if got, err := readText(t, arrive(strings.NewReader(raw))); got != want || err != nil {
				t.Errorf("%q gave %q and %v", raw, got, err)
			}
		}
	}
}

// failsOnce gives its text with an error, and then a clean end.
type failsOnce struct{ text string }

func (f *failsOnce) Read(p []byte) (int, error) {
	n := copy(p, f.text)
	if f.text = ""; n > 0 {
		return n, io.ErrClosedPipe
	}
	return 0, io.EOF
}

func TestAnErrorThatComesWithTheFirstBytesOfTextIsKept(t *testing.T) {
	for _, raw := range []string{"abc", "\ufeffabc"} {
		if _, err := readText(t, &failsOnce{raw}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%q gave %v", raw, err)
		}
	}
}
