//go:build unix

package sftp

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/caravan/caravan/internal/services"
)

func TestOpenSSHListsLinksByTheirTargetsAndNoPipes(t *testing.T) {
	server := services.OpenSSH(t)
	server.Stage(t, "store/real", []byte("12345"))
	server.Stage(t, "private/secret", nil)
	local := func(name string) string { return filepath.Join(server.LocalDir, name) }
	check(t, os.Chmod(local("private"), 0o700))
	check(t, syscall.Mkfifo(local("pipe"), 0o666))
	for name, target := range map[string]string{
		"file": "store/real", "folder": "store", "broken": "gone", "loop": "loop", "piped": "pipe", "denied": "private/secret",
	} {
		check(t, os.Symlink(target, local(name)))
	}

	files := filesOf(t, server.URI(""))
	isDir := map[string]bool{}
	for _, entry := range must(files.List(t.Context(), server.Dir)) {
		if isDir[entry.Name] = entry.IsDir; entry.Name == "file" {
			wantCount(t, "the size of the link", int(entry.Size), 5)
		}
	}
	if diff := cmp.Diff(map[string]bool{"store": true, "private": true, "file": false, "folder": true, "denied": false}, isDir); diff != "" {
		t.Error(diff)
	}

	_, err := read(t, files, path.Join(server.Dir, "denied"), 0)
	wantError(t, err, fs.ErrPermission, "denied")
	_, err = files.List(t.Context(), path.Join(server.Dir, "private"))
	wantError(t, err, fs.ErrPermission, "private")
	_, err = files.Stat(t.Context(), path.Join(server.Dir, "pipe"))
	wantError(t, err, nil, "neither a file nor a directory")
}
