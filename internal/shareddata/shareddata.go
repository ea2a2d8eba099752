// Package shareddata finds the public test data, which lies beside the
// repository in ../shared/data.
package shareddata

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of a file or folder of the data, such as "ach/valid".
// If the data is absent as a whole, it skips the test, or fails it when the
// variable CI is set. Call it before the test changes its working directory.
func Path(t testing.TB, name string) string {
	t.Helper()
	data := filepath.Join(moduleRoot(t), "..", "shared", "data")
	if _, err := os.Stat(data); errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") == "" {
		t.Skipf("the public test data is not in %s", data)
	}
	path := filepath.Join(data, filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("public test data: %v", err)
	}
	return path
}

// Read returns the content of the file that [Path] finds.
func Read(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatalf("public test data: %v", err)
	}
	return content
}

func moduleRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			t.Fatal("public test data: the working directory is not inside the repository")
		}
		dir = filepath.Dir(dir)
	}
}
