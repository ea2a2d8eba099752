package filesys_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/filesys/filesystest"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestLocalKeepsTheContract(t *testing.T) {
	filesystest.Run(t, func(t *testing.T) (filesys.FS, string) {
		return filesys.Local{}, filepath.ToSlash(t.TempDir())
	})
}

func TestAnOpenLocalFileCanBeMovedRemovedAndStillRead(t *testing.T) {
	t.Chdir(t.TempDir())
	local := filesys.Local{}
	must(t, os.WriteFile("a", []byte("content"), 0o666))
	r, err := local.Open(t.Context(), "a", -1)
	must(t, err)
	defer r.Close()

	must(t, local.Rename(t.Context(), "a", "b"))
	must(t, local.Remove(t.Context(), "b"))
	got := make([]byte, 4)
	if _, err := r.(io.ReaderAt).ReadAt(got, 3); err != nil || string(got) != "tent" {
		t.Errorf("read %q, %v", got, err)
	}
}

func BenchmarkLocalListOf10000(b *testing.B) {
	dir := b.TempDir()
	for i := range 10_000 {
		must(b, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o666))
	}
	for b.Loop() {
		_, err := filesys.Local{}.List(b.Context(), dir)
		must(b, err)
	}
}
