package spooling_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/spooling"
)

// spoolFiles gives the test a temporary folder, and returns what lists the files that are open in it.
func spoolFiles(t *testing.T) func() []string {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	t.Setenv("TMPDIR", dir)
	return func() (open []string) {
		for _, link := range must(filepath.Glob("/proc/self/fd/*")) {
			if target, _ := os.Readlink(link); strings.HasPrefix(target, dir) {
				open = append(open, link)
			}
		}
		return open
	}
}

var large = bytes.Repeat([]byte("account 12345678"), 70_000)

func TestASpoolFileHasNoNameAndNoPlainText(t *testing.T) {
	open := spoolFiles(t)
	stream := must(spooling.Write(writing(large)))
	onDisk := must(os.ReadFile(open()[0]))
	if len(onDisk) != len(large) || bytes.Contains(onDisk, []byte("account")) || len(must(os.ReadDir(os.TempDir()))) > 0 {
		t.Errorf("the file has %d bytes, and a name or plain text", len(onDisk))
	}
	runtime.KeepAlive(stream)
}

func TestASpoolThatFailsOrPanicsIsFreedAtOnce(t *testing.T) {
	open := spoolFiles(t)
	for _, end := range []func() error{func() error { return errors.ErrUnsupported }, func() error { panic("bug") }} {
		during := 0
		func() {
			defer func() { _ = recover() }()
			_, _ = spooling.Write(func(w io.Writer) error {
				must(w.Write(large))
				during = len(open())
				return end()
			})
		}()
		if during != 1 || len(open()) != 0 {
			t.Errorf("%d files were open, and %d still are", during, len(open()))
		}
	}
}

func TestDroppedSpoolsDoNotPileUpAndAKeptOneStaysValid(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // as in a program with a large heap
	open := spoolFiles(t)
	kept := must(spooling.Write(writing(large)))
	most := 0
	for range 130 {
		must(spooling.Write(writing(large)))
		most = max(most, len(open()))
	}
	if most > 100 || !bytes.Equal(must(caravan.As[[]byte](kept)), large) {
		t.Errorf("%d files were open at once, or the one that was kept has changed", most)
	}
}

func TestAnUnwritableSpoolIsAnErrorEvenIfTheWriterIgnoresIt(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	_, err := spooling.Write(func(w io.Writer) error {
		_, _ = w.Write(large)
		return nil
	})
	if !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
