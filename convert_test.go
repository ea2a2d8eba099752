package caravan_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"github.com/caravan/caravan"
)

type account string

// latin1 is a stream that declares its charset.
type latin1 string

func (l latin1) Open() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(string(l))), nil }

func (latin1) Charset() encoding.Encoding { return charmap.ISO8859_1 }

func stream(text string) caravan.Stream { return must(caravan.Spool(strings.NewReader(text))) }

func TestConversions(t *testing.T) {
	equal(t, "texts", []string{
		must(caravan.As[string]([]byte("bytes"))), must(caravan.As[string](int64(-5))), must(caravan.As[string](12345678901.5)),
		must(caravan.As[string](true)), must(caravan.As[string](io.EOF)), must(caravan.As[string](account("007"))),
		must(caravan.As[string](stream("\uFEFFmark"))), must(caravan.As[string](stream("\xff\xfeh\x00i\x00"))), must(caravan.As[string](latin1("Ren\xe9"))),
	}, []string{"bytes", "-5", "12345678901.5", "true", "EOF", "007", "mark", "hi", "René"})

	equal(t, "bytes stay as they are", must(caravan.As[[]byte](latin1("\uFEFF\xe9"))), []byte("\uFEFF\xe9"))
	equal(t, "values", []any{
		must(caravan.As[int](" 010\n")), must(caravan.As[int64](stream("9007199254740993"))), must(caravan.As[uint8](200.0)),
		must(caravan.As[float64]("1.25")), must(caravan.As[bool]("TRUE")), must(caravan.As[account](7)), must(caravan.As[int64](time.Second)),
		must(caravan.As[netip.Addr]("127.0.0.1")).String(),
	}, []any{10, int64(9007199254740993), uint8(200), 1.25, true, account("7"), int64(1e9), "127.0.0.1"})
}

func errOf[T any](_ T, err error) error { return err }

func TestAConversionThatWouldLoseSomethingFailsWithoutQuotingTheValue(t *testing.T) {
	for want, err := range map[string]error{
		"cannot use string as int: invalid syntax":       errOf(caravan.As[int]("4711x")),
		"cannot use float64 as int: invalid syntax":      errOf(caravan.As[int](4711.5)),
		"string as float32: it would be rounded":         errOf(caravan.As[float32]("4711567.89")),
		"cannot use int as int8: value out of range":     errOf(caravan.As[int8](4711)),
		"cannot use a stream as uint: invalid syntax":    errOf(caravan.As[uint](stream("-4711"))),
		"[]int as string: there is no such conversion":   errOf(caravan.As[string]([]int{4711})),
		"string as []int: there is no such conversion":   errOf(caravan.As[[]int]("4711")),
		"header amount: there is no value":               errOf(caravan.HeaderAs[int](caravan.NewExchange(nil), "amount")),
		"body: cannot use string as netip.Addr: invalid": errOf(caravan.BodyAs[netip.Addr](caravan.NewExchange("4711"))),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "4711") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAReaderAsBodyCanBeReadAgainAtAnySize(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	for _, size := range []int{0, 1 << 20, 1<<20 + 1, 3 << 20} {
		content := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
		ex := caravan.NewExchange(io.MultiReader(bytes.NewReader(content)))
		for range 2 {
			if !bytes.Equal(must(caravan.BodyAs[[]byte](ex)), content) {
				t.Errorf("%d bytes came back changed", size)
			}
			runtime.GC()
		}
		equal(t, "checksum", must(caravan.Checksum(ex.Body())), must(caravan.Checksum(content)))
	}
	equal(t, "files left", len(must(os.ReadDir(temp))), 0)
}

func TestAReaderThatFailsNeverPassesForAShortBody(t *testing.T) {
	cut := errors.New("link cut")
	ex := caravan.NewExchange(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(cut)))
	for range 2 {
		if body, err := caravan.BodyAs[string](ex); !errors.Is(err, cut) {
			t.Errorf("got %q, %v", body, err)
		}
	}
}

// closable is a stream whose readers fail once they are closed, as a file's do.
type closable struct{ open int }

func (c *closable) Open() (io.ReadCloser, error) {
	c.open++
	r, w := io.Pipe()
	go func() {
		_, _ = io.WriteString(w, "content")
		_ = w.Close()
	}()
	return struct {
		io.Reader
		io.Closer
	}{r, closeFunc(func() error { c.open--; return r.Close() })}, nil
}

type closeFunc func() error

func (f closeFunc) Close() error { return f() }

func TestTypedHandlersCloseTheReaderThatTheyWereGiven(t *testing.T) {
	body := &closable{}
	ex := caravan.NewExchange(body)
	var id string

	err := errors.Join(
		caravan.Handle(func(ctx context.Context, _ io.Reader) error {
			id = caravan.MessageID(ctx)
			return nil
		})(t.Context(), ex),
		caravan.Map(func(_ context.Context, r io.Reader) (io.Reader, error) { return io.LimitReader(r, 4), nil })(t.Context(), ex))

	equal(t, "result", []any{err, body.open, id, must(caravan.BodyAs[string](ex))}, []any{nil, 0, ex.ID(), "cont"})
	equal(t, "id elsewhere", caravan.MessageID(t.Context()), "")
}
