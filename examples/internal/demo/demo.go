// Package demo has the plumbing that the examples share.
package demo

import (
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
)

// Logger returns a logger whose lines are short, and the same at each run.
func Logger(out io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if slices.Contains([]string{slog.TimeKey, "id", "source"}, attr.Key) {
				return slog.Attr{}
			}
			return attr
		},
	}))
}

// InScratchFolder runs play with a new temporary folder as the working directory.
func InScratchFolder(play func() error) error {
	home, err := os.Getwd()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "caravan-example-")
	if err != nil {
		return err
	}
	defer func() {
		_ = os.Chdir(home) // Windows cannot remove the working directory
		_ = os.RemoveAll(dir)
	}()
	if err := os.Chdir(dir); err != nil {
		return err
	}
	return play()
}

// PrintFiles lists the files under dir.
func PrintFiles(dir string) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fmt.Println(" ", path)
		}
		return err
	})
}
