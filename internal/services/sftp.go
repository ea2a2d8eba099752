package services

import (
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"testing"
)

// An SFTP is an account on a running SFTP server, with an empty directory for one test.
type SFTP struct {
	Host           string
	Port           int
	User           string
	Password       string
	PrivateKeyFile string // Ed25519, with no passphrase
	KnownHostsFile string // holds only the Ed25519 host key
	HostKey        string // the fingerprint of the Ed25519 host key
	ECDSAHostKey   string // the fingerprint of the server's other key

	Dir         string // the test's directory, under the login directory
	AbsoluteDir string // the same from the server's root, which is not the login directory
	LocalDir    string // the same on this machine, to stage and inspect files
}

// OpenSSH returns the server and a new directory, which is removed after the test.
func OpenSSH(t testing.TB) SFTP {
	t.Helper()
	return sftpAccount(t, "openssh")
}

// ProFTPD is like [OpenSSH], for ProFTPD's mod_sftp.
func ProFTPD(t testing.TB) SFTP {
	t.Helper()
	return sftpAccount(t, "proftpd")
}

func sftpAccount(t testing.TB, service string) SFTP {
	t.Helper()
	var server struct {
		SFTP
		Root, Home string
	}
	need(t, service, &server)
	local, err := os.MkdirTemp(filepath.Join(server.Root, server.Home), "test-") //nolint:usetesting // it must be inside the server's jail
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(local); err != nil {
			t.Error(err)
		}
	})
	s := server.SFTP
	s.LocalDir, s.Dir = local, filepath.Base(local)
	s.AbsoluteDir = path.Join(server.Home, s.Dir)
	s.Share(t)
	return s
}

// Addr returns the host and port.
func (s SFTP) Addr() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

// URI returns an endpoint for a folder in the test's directory, with password
// login and a pinned host key. Add options to it as "&name=value".
func (s SFTP) URI(folder string) string {
	return "sftp://" + s.User + "@" + s.Addr() + "/" + path.Join(s.Dir, folder) + "?password=RAW(" + s.Password + ")&hostKey=" + s.HostKey
}

// Stage writes a file in the test's directory, with any folders that its name
// needs, so that the account can change and move it.
func (s SFTP) Stage(t testing.TB, name string, content []byte) {
	t.Helper()
	local := filepath.Join(s.LocalDir, name)
	if err := os.MkdirAll(filepath.Dir(local), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(local, content, 0o666); err != nil {
		t.Fatal(err)
	}
	for ; len(local) > len(s.LocalDir); local = filepath.Dir(local) {
		openToAll(t, local)
	}
}

// Share lets the account change everything in the test's directory. Call it
// after making files or folders there in another way than with Stage.
func (s SFTP) Share(t testing.TB) {
	t.Helper()
	err := filepath.WalkDir(s.LocalDir, func(local string, _ fs.DirEntry, err error) error {
		if err == nil {
			openToAll(t, local)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// openToAll leaves alone what the account made itself: its umask is 0.
func openToAll(t testing.TB, local string) {
	t.Helper()
	info, err := os.Lstat(local)
	if err != nil {
		t.Fatal(err)
	}
	mode := fs.FileMode(0o666)
	if info.IsDir() {
		mode = 0o777
	}
	if info.Mode()&mode != mode {
		if err := os.Chmod(local, mode); err != nil {
			t.Fatal(err)
		}
	}
}
