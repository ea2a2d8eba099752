//go:build unix

package filesys_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/filesys/filesystest"
)

type renamingWith struct {
	filesys.Local
	rename func(from, to string) error
}

func (r renamingWith) Rename(_ context.Context, from, to string) error { return r.rename(from, to) }

func TestLocalKeepsTheContractWhereRenameCannotRefuse(t *testing.T) {
	for name, rename := range map[string]func(from, to string) error{"ByLink": filesys.RenameByLink, "IfAbsent": filesys.RenameIfAbsent} {
		t.Run(name, func(t *testing.T) {
			filesystest.Run(t, func(t *testing.T) (filesys.FS, string) { return renamingWith{rename: rename}, t.TempDir() })
		})
	}
}

func wantOnly(t *testing.T, dir string, want ...string) []filesys.Entry {
	t.Helper()
	entries, err := filesys.Local{}.List(t.Context(), dir)
	must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("%s lists %q, want %q", dir, got, want)
	}
	return entries
}

func TestListFollowsLinksAndLeavesOutPipesAndBrokenLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.WriteFile("file", []byte("12345"), 0o666), syscall.Mkfifo("pipe", 0o666)))
	for link, target := range map[string]string{"link": "file", "broken": "gone", "loop": "loop", "piped": "pipe", "through": "file/x"} {
		must(t, os.Symlink(target, link))
	}
	for _, entry := range wantOnly(t, ".", "file", "link") {
		if entry.Size != 5 {
			t.Errorf("got %+v", entry)
		}
	}
	_, listErr := filesys.Local{}.List(t.Context(), "pipe")
	if _, statErr := (filesys.Local{}).Stat(t.Context(), "pipe"); listErr == nil || statErr == nil {
		t.Errorf("for a pipe, List gives %v and Stat %v", listErr, statErr)
	}
}

func TestAMoveByCopyKeepsContentTimeAndModeAndNeverReplaces(t *testing.T) {
	t.Chdir(t.TempDir())
	content, then := slices.Repeat([]byte("0123456789"), 1<<20), time.Unix(1e9, 0)
	must(t, errors.Join(os.WriteFile("a", content, 0o600), os.Chmod("a", 0o640), os.Chtimes("a", then, then), os.WriteFile("taken", nil, 0o666)))

	if err := filesys.RenameAcross(t.Context(), "a", "taken"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("onto a file: %v", err)
	}
	if err := filesys.RenameAcross(t.Context(), "a", "gone/a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("into a missing directory: %v", err)
	}
	must(t, filesys.RenameAcross(t.Context(), "a", "b"))
	must(t, filesys.ReplaceAcross(t.Context(), "b", "taken"))

	wantOnly(t, ".", "taken")
	got, readErr := os.ReadFile("taken")
	info, statErr := os.Stat("taken")
	must(t, errors.Join(readErr, statErr))
	if !slices.Equal(got, content) || !info.ModTime().Equal(then) || info.Mode() != 0o640 {
		t.Errorf("got %d bytes, %v, %v", len(got), info.ModTime(), info.Mode())
	}
}

// duringCopy calls a function whenever the copy looks at its context.
type duringCopy struct {
	context.Context
	do func() error
}

func (c duringCopy) Err() error { return c.do() }

func TestAMoveByCopyKeepsTheOriginalIfItIsInterruptedOrTheFileChanges(t *testing.T) {
	for name, do := range map[string]func() error{
		"Interrupted": func() error { return context.Canceled },
		"Changed":     func() error { return os.WriteFile("a", []byte("longer"), 0o666) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, os.WriteFile("a", []byte("x"), 0o666))
			if filesys.RenameAcross(duringCopy{t.Context(), do}, "a", "b") == nil {
				t.Error("the move succeeds")
			}
			wantOnly(t, ".", "a")
		})
	}
}
