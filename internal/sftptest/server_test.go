package sftptest_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/pkg/sftp"
	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"

	"github.com/caravan/caravan/internal/sftptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve returns a client of a server on dir. The client is left for the server's Close to drop.
func serve(t *testing.T, dir string) *sftp.Client {
	t.Helper()
	server, err := sftptest.Start(dir, sftptest.Config{User: "ops", Password: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	conn, err := ssh.Dial("tcp", server.Addr(), &ssh.ClientConfig{
		User:            "ops",
		Auth:            []ssh.AuthMethod{ssh.Password("secret")},
		HostKeyCallback: ssh.InsecureIgnoreHostKey(), //nolint:gosec // the test's own server
	})
	if err != nil {
		t.Fatal(err)
	}
	client, err := sftp.NewClient(conn)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestNothingOutsideTheDirectoryIsServed(t *testing.T) {
	outer := t.TempDir()
	dir, outside := filepath.Join(outer, "served"), filepath.Join(outer, "outside")
	if err := errors.Join(os.Mkdir(dir, 0o777), os.WriteFile(outside, nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	_ = os.Symlink(outside, filepath.Join(dir, "link")) // Windows may not allow one
	client := serve(t, dir)
	for _, name := range []string{"../outside", "/../outside", outside, "link"} {
		if _, err := client.Open(name); err == nil {
			t.Errorf("%s can be opened", name)
		}
	}
}

func TestAPlainRenameIsRefusedWithABareFailure(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "a"), nil, 0o666), os.WriteFile(filepath.Join(dir, "b"), nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	client := serve(t, dir)
	err := client.Rename("a", "b")
	if status, ok := errors.AsType[*sftp.StatusError](err); !ok || status.FxCode() != sftp.ErrSSHFxFailure {
		t.Errorf("got %v", err)
	}
	if err := client.PosixRename("a", "b"); err != nil {
		t.Error(err)
	}
}
