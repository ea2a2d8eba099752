package zip_test

import (
	stdzip "archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/zip"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// build writes with the standard library, as an independent writer.
func build(add func(*stdzip.Writer)) string {
	var out strings.Builder
	w := stdzip.NewWriter(&out)
	add(w)
	must(0, w.Close())
	return out.String()
}

// archive takes names and contents in turn.
func archive(pairs ...string) string {
	return build(func(w *stdzip.Writer) {
		for pair := range slices.Chunk(pairs, 2) {
			must(io.WriteString(must(w.Create(pair[0])), pair[1]))
		}
	})
}

// declaring returns an archive of one entry whose header is not checked against its data.
func declaring(header stdzip.FileHeader, data string) string {
	header.Name, header.CompressedSize64 = "a", uint64(len(data))
	return build(func(w *stdzip.Writer) { must(io.WriteString(must(w.CreateRaw(&header)), data)) })
}

func named(name string, body any) *caravan.Exchange {
	ex := caravan.NewExchange(body)
	ex.SetHeader(caravan.HeaderFileName, name)
	return ex
}

// split returns names and contents in turn. It reads them only after the split and its context have ended.
func split(body any, options ...zip.Option) (pairs []string, err error) {
	var parts []caravan.Part
	ctx, cancel := context.WithCancel(context.Background())
	err = zip.Entries(options...).Split(ctx, named("all.zip", body), func(part caravan.Part) bool {
		parts = append(parts, part)
		return true
	})
	cancel()
	for _, part := range parts {
		pairs = append(pairs, part.FileName, string(must(caravan.As[[]byte](part.Body))))
	}
	return pairs, err
}

func TestEntriesAreTheFilesWithCleanNames(t *testing.T) {
	got, err := split(archive("in/", "", "in/a.txt", "one", "__MACOSX/in/._a.txt", "x", "in/.DS_Store", "x", "._b", "x",
		`win\b.txt`, "two", `win\`, "", "./empty", "", "caf\x82", "three", "in/a.txt", "again"))
	want := []string{"in/a.txt", "one", "win/b.txt", "two", "empty", "", "café", "three", "in/a.txt", "again"}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	if got, err := split(archive()); got != nil || err != nil {
		t.Errorf("an empty archive gave %q and %v", got, err)
	}
}

func TestANameThatCouldLeaveItsDirectoryRefusesTheArchive(t *testing.T) {
	for _, name := range []string{"../a", "a/../../b", `..\a`, "/etc/a", `\\host\a`, "C:a", "./C:/a", "a/.. /b", "a\nb", "a\x00", "", "."} {
		if got, err := split(archive("good", "one", name, "two")); got != nil || !strings.Contains(fmt.Sprint(err), "could leave") {
			t.Errorf("%q gave %q and %v", name, got, err)
		}
	}
}

func TestFaultsComeBeforeAnyPartAndNameTheFile(t *testing.T) {
	good := archive("a", "one", "b", "two")
	var link stdzip.FileHeader
	link.SetMode(fs.ModeSymlink)
	nested := declaring(stdzip.FileHeader{}, good)
	for _, test := range []struct {
		body    string
		options []zip.Option
		want    string
	}{
		{"", nil, "not a zip archive"},
		{good[:len(good)-1], nil, "cut short"},
		{good + archive("c", "three"), nil, "joined to another file"},
		{good + archive(), nil, "joined to another file"},
		{nested[:len(nested)-30], nil, "does not start with one of its entries"},
		{declaring(stdzip.FileHeader{Flags: 1}, "x"), nil, `"a" is encrypted`},
		{declaring(stdzip.FileHeader{Method: 9}, "x"), nil, "method 9"},
		{declaring(link, "x"), nil, "not a plain file"},
		{declaring(stdzip.FileHeader{UncompressedSize64: 1}, "x"), nil, `"a" is damaged: zip: checksum error`},
		{declaring(stdzip.FileHeader{UncompressedSize64: 1}, "more than it says"), nil, `"a" is damaged`},
		{declaring(stdzip.FileHeader{UncompressedSize64: 1 << 30}, "x"), nil, "MaxRatio"},
		{declaring(stdzip.FileHeader{UncompressedSize64: 1 << 30}, "x"), []zip.Option{zip.MaxRatio(1 << 30)}, "damaged"},
		{declaring(stdzip.FileHeader{UncompressedSize64: 1<<64 - 1}, "x"), nil, "MaxSize"},
		{good, []zip.Option{zip.MaxSize(5)}, "more than 5 bytes"},
		{good, []zip.Option{zip.MaxEntries(1)}, "more than 1 entries"},
		{archive(slices.Repeat([]string{strings.Repeat("n", 60_000) + "/", ""}, 20)...), []zip.Option{zip.MaxEntries(30)}, "directory is too large"},
	} {
		got, err := split(test.body, test.options...)
		if message := fmt.Sprint(err); got != nil || !strings.HasPrefix(message, "all.zip: ") || !strings.Contains(message, test.want) {
			t.Errorf("got %q and %v, want %s", got, err, test.want)
		}
	}
}

func TestNoCutOrChangedBitGivesOtherContent(t *testing.T) {
	good := archive("a", "one", "b", "two")
	for i := range len(good) {
		if got, err := split(good[:i]); err == nil {
			t.Errorf("a cut at %d gave %q", i, got)
		}
		for bit := range 8 {
			changed := []byte(good)
			changed[i] ^= 1 << bit
			if got, err := split(changed); err == nil && (len(got) != 4 || got[1] != "one" || got[3] != "two") {
				t.Errorf("a change at %d gave %q", i, got)
			}
		}
	}
}

func TestUnmarshalTakesExactlyOneFile(t *testing.T) {
	ex := named("all.zip", archive("in/", "", "in/a.txt", "one", "__MACOSX/._a.txt", "x"))
	must(0, zip.New().Unmarshal(t.Context(), ex))
	if body := must(caravan.BodyAs[string](ex)); body != "one" || ex.Header(caravan.HeaderFileName) != "in/a.txt" {
		t.Errorf("got %q named %v", body, ex.Header(caravan.HeaderFileName))
	}
	for body, want := range map[string]string{archive(): "0 files", archive("a", "", "b", ""): "2 files, not one; split it with zip.Entries"} {
		if err := zip.New().Unmarshal(t.Context(), named("all.zip", body)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v", err)
		}
	}
}

func TestMarshalIsRepeatableAndReadByTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, content := rapid.StringMatching(`[a-zé]{1,9}\.txt`).Draw(t, "name"), rapid.SliceOf(rapid.Byte()).Draw(t, "content")
		ex, again := named("out/"+name, content), named("out/"+name, string(content))
		must(0, zip.New().Marshal(t.Context(), ex))
		must(0, zip.New().Marshal(t.Context(), again))
		data := must(caravan.BodyAs[[]byte](ex))
		r := must(stdzip.NewReader(bytes.NewReader(data), int64(len(data))))
		got := []any{ex.Header(caravan.HeaderFileName), string(must(fs.ReadFile(r, name))), r.File[0].Modified.Year(), data}
		if diff := cmp.Diff([]any{"out/" + name + ".zip", string(content), 1980, must(caravan.BodyAs[[]byte](again))}, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAMessageWithoutAFileNameIsNamedByItsID(t *testing.T) {
	ex := caravan.NewExchange("one")
	must(0, zip.New().Marshal(t.Context(), ex))
	if got := must(split(ex.Body())); got[0] != ex.ID() || ex.Header(caravan.HeaderFileName) != ex.ID()+".zip" {
		t.Errorf("got %q named %v", got, ex.Header(caravan.HeaderFileName))
	}
}

func TestSplitterNameIsPartOfStoredIDs(t *testing.T) {
	if name := zip.Entries().Name(); name != "zip" {
		t.Error(name)
	}
}

func FuzzEntriesAreReadableAndConfined(f *testing.F) {
	f.Add(archive("in/a", "one", "b", "two"))
	f.Fuzz(func(t *testing.T, body string) {
		pairs, err := split(body, zip.MaxSize(1<<20))
		for pair := range slices.Chunk(pairs, 2) {
			if err != nil || !filepath.IsLocal(pair[0]) {
				t.Errorf("got %q and %v", pair[0], err)
			}
		}
	})
}

func BenchmarkEntries(b *testing.B) {
	content := strings.Repeat("622123456789 a record that is padded                 \n", 2000)
	ex := caravan.NewExchange(archive(slices.Repeat([]string{"a", content}, 100)...))
	b.SetBytes(int64(100 * len(content)))
	for b.Loop() {
		must(0, zip.Entries().Split(b.Context(), ex, func(part caravan.Part) bool {
			r := must(caravan.Open(part.Body))
			defer r.Close()
			return must(io.Copy(io.Discard, r)) > 0
		}))
	}
}
