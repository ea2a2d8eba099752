package spooling_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"
	"golang.org/x/text/encoding/charmap"
	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/spooling"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func TestWhatIsWrittenIsReadBackFromAnyOffset(t *testing.T) {
	for _, size := range []int{0, 1, 1 << 20, 1<<20 + 1, 2 << 20, 2<<20 + 17} {
		data := noise(size)
		stream := must(spooling.Write(func(w io.Writer) error {
			return errors.Join(writing(data[:size/3])(w), writing(data[size/3:])(w))
		}))
		if !bytes.Equal(must(caravan.As[[]byte](stream)), data) {
			t.Fatalf("%d bytes came back changed", size)
		}
		rapid.Check(t, func(t *rapid.T) {
			from := rapid.IntRange(0, size).Draw(t, "from")
			got := make([]byte, rapid.IntRange(1, 100).Draw(t, "length"))
			n, _ := stream.(io.ReaderAt).ReadAt(got, int64(from))
			if !bytes.Equal(got[:n], data[from:min(size, from+len(got))]) {
				t.Fatal("other bytes came back")
			}
		})
	}
}

func TestWriteReturnsTheFunctionsErrorEvenIfItIsEOF(t *testing.T) {
	if stream, err := spooling.Write(func(io.Writer) error { return io.EOF }); stream != nil || !errors.Is(err, io.EOF) {
		t.Errorf("got %v and %v", stream, err)
	}
}

func passOn(w io.Writer, r io.Reader) error {
	_, err := io.Copy(w, r)
	return err
}

type streamFunc func() io.Reader

func (f streamFunc) Open() (io.ReadCloser, error) { return io.NopCloser(f()), nil }

func TestAFailureOfTheSourceIsNotHiddenByTheDecoder(t *testing.T) {
	dropped := fmt.Errorf("connection lost: %w", io.EOF)
	ex := caravan.NewExchange(streamFunc(func() io.Reader { return iotest.ErrReader(dropped) }))
	err := spooling.Decode(t.Context(), ex, spooling.DefaultLimits(), func(w io.Writer, r io.Reader) error {
		_ = passOn(w, r)
		return nil
	})
	if !errors.Is(err, dropped) {
		t.Errorf("got %v", err)
	}
}

func TestDecodingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	endless := streamFunc(func() io.Reader { cancel(); return rand.NewChaCha8([32]byte{}) })
	if err := spooling.Decode(ctx, caravan.NewExchange(endless), spooling.DefaultLimits(), passOn); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestADecodedBodyKeepsItsCharset(t *testing.T) {
	ex := caravan.NewExchange(spooling.WithCharset(must(caravan.Spool(strings.NewReader("Zo\xe9"))), charmap.Windows1252))
	must(0, spooling.Decode(t.Context(), ex, spooling.DefaultLimits(), passOn))
	if got := must(caravan.BodyAs[string](ex)); got != "Zoé" {
		t.Errorf("got %q", got)
	}
}

func TestTheRatioCountsOnlyForLargeContent(t *testing.T) {
	for _, test := range []struct {
		compressed, expanded int64
		want                 string
	}{
		{1, 64 << 20, ""},
		{10 << 20, 5000 << 20, ""},
		{1 << 20, 501 << 20, "MaxRatio"},
		{8 << 30, 16<<30 + 1, "MaxSize"},
	} {
		err := spooling.DefaultLimits().Check(test.compressed, test.expanded)
		if (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%+v gave %v", test, err)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, size := range []int{100, 32 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			write := writing(noise(size))
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				must(spooling.Write(write))
			}
		})
	}
}
