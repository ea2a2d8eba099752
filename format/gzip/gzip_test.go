package gzip_test

import (
	"bytes"
	stdgzip "compress/gzip"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/gzip"
)

func apply(step caravan.Processor, body any) (string, error) {
	ex := caravan.NewExchange(body)
	ex.SetHeader(caravan.HeaderFileName, "pay.gz")
	if err := step(context.Background(), ex); err != nil {
		return "", err
	}
	raw, err := caravan.BodyAs[[]byte](ex)
	return string(raw), err
}

// member compresses with the standard library, as an independent writer.
func member(text string) string {
	var out strings.Builder
	w := stdgzip.NewWriter(&out)
	w.Name = "../ignored"
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func oracle(compressed string) (string, error) {
	r, err := stdgzip.NewReader(strings.NewReader(compressed))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}

func TestMembersAreJoinedAndPaddingIsPassedOver(t *testing.T) {
	got, err := apply(gzip.New().Unmarshal, member("one\n")+member("")+member("two\n")+"\x00\x00\x00")
	if got != "one\ntwo\n" || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestFaultsNameTheFileAndTheMember(t *testing.T) {
	good := member("one\n")
	for body, want := range map[string]string{
		"":                              "pay.gz: it is not in the gzip format",
		"plain text":                    "pay.gz: it is not in the gzip format",
		good + "more":                   "pay.gz: gzip member 1 is followed by something else",
		good + "\x00" + good:            "pay.gz: gzip member 1 is followed by something else",
		good + good[:len(good)-1]:       "pay.gz: gzip member 2 is cut short",
		good[:len(good)-1] + "\x01":     "pay.gz: gzip member 1 is damaged: gzip: invalid checksum",
		good + member("two and more\n"): "pay.gz: it expands to more than 8 bytes; raise MaxSize if that is expected",
	} {
		if _, err := apply(gzip.New(gzip.MaxSize(8)).Unmarshal, body); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNoCutOrChangedBitGivesOtherContent(t *testing.T) {
	const text = "one\ntwo\nthree\none\ntwo\nthree\n"
	good := member(text)
	for i := range good {
		if _, err := apply(gzip.New().Unmarshal, good[:i]); err == nil {
			t.Errorf("a cut at %d passed", i)
		}
		changed := []byte(good)
		changed[i] ^= 4
		if got, err := apply(gzip.New().Unmarshal, changed); err == nil && got != text {
			t.Errorf("a change at %d gave %q", i, got)
		}
	}
}

func TestABombIsRefusedEarly(t *testing.T) {
	bomb := strings.NewReader(strings.Repeat(member(string(make([]byte, 4<<20))), 2000))
	_, err := apply(gzip.New().Unmarshal, streamOf{bomb})
	if read := bomb.Size() - int64(bomb.Len()); !strings.Contains(fmt.Sprint(err), "MaxRatio") || read > bomb.Size()/50 {
		t.Errorf("got %v after %d bytes", err, read)
	}
}

type streamOf struct{ io.Reader }

func (s streamOf) Open() (io.ReadCloser, error) { return io.NopCloser(s.Reader), nil }

func TestMarshalGivesTheSameBytesHoweverTheBodyArrives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.StringN(0, 50, 50).Draw(t, "line"), rapid.IntRange(0, 3000).Draw(t, "lines"))
		whole, err := apply(gzip.New().Marshal, text)
		pieces, _ := apply(gzip.New().Marshal, streamOf{iotest.HalfReader(strings.NewReader(text))})
		if back, _ := oracle(whole); err != nil || whole != pieces || back != text || whole[4:8] != "\x00\x00\x00\x00" {
			t.Fatalf("the bytes differ, hold a time, or do not expand to the text: %v", err)
		}
	})
}

func TestTheFileNameGainsAndLosesItsEnding(t *testing.T) {
	for _, test := range []struct {
		step       caravan.Processor
		name, want any
	}{
		{gzip.New().Marshal, "a/pay.txt", "a/pay.txt.gz"},
		{gzip.New().Marshal, nil, nil},
		{gzip.New(gzip.KeepFileName()).Marshal, "pay.txt", "pay.txt"},
		{gzip.New().Unmarshal, "a/PAY.TXT.GZ", "a/PAY.TXT"},
		{gzip.New().Unmarshal, "pay.dat", "pay.dat"},
		{gzip.New().Unmarshal, "a/...gz", "a/...gz"},
		{gzip.New(gzip.KeepFileName()).Unmarshal, "pay.gz", "pay.gz"},
	} {
		ex := caravan.NewExchange(member("one"))
		ex.SetHeader(caravan.HeaderFileName, test.name)
		if err := test.step(t.Context(), ex); err != nil || ex.Header(caravan.HeaderFileName) != test.want {
			t.Errorf("%v became %v: %v", test.name, ex.Header(caravan.HeaderFileName), err)
		}
	}
}

func FuzzUnmarshalAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(member("one") + member("two"))
	f.Fuzz(func(t *testing.T, body string) {
		got, err := apply(gzip.New(gzip.MaxSize(1<<20)).Unmarshal, body)
		if want, _ := oracle(body); err == nil && got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkFormat(b *testing.B) {
	var text bytes.Buffer
	for i := range 200_000 {
		fmt.Fprintf(&text, "622%09d%-17d%010d%-55s\n", i*7919, i, i%9973, "A NAME")
	}
	run := func(step caravan.Processor, body any) func(*testing.B) {
		return func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				if err := step(b.Context(), caravan.NewExchange(body)); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("Marshal", run(gzip.New().Marshal, text.Bytes()))
	b.Run("Unmarshal", run(gzip.New().Unmarshal, member(text.String())))
}
