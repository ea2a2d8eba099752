// Package stage sets up what the workers run against, and breaks it on demand:
// the folder, the database and the links to them.
package stage

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/caravan/caravan/internal/sftptest"
)

// openSSHDescription is where scripts/services describes its server.
const openSSHDescription = "/var/lib/caravan-services/openssh/service.json"

// A Folder is a directory on this machine, and the way that workers reach it.
type Folder struct {
	Dir      string
	Endpoint string
	Options  string          // each followed by &
	Link     *sftptest.Proxy // nil for the local disk

	servers []io.Closer
}

// LocalFolder is reached through the file component.
func LocalFolder(scratch string) (*Folder, error) {
	dir := filepath.Join(scratch, "folder")
	return &Folder{Dir: dir, Endpoint: "file:" + filepath.ToSlash(dir)}, os.Mkdir(dir, 0o755)
}

// SFTPFolder is served by this process.
func SFTPFolder(scratch string) (*Folder, error) {
	f, err := LocalFolder(scratch)
	if err != nil {
		return nil, err
	}
	config := sftptest.Config{User: "crashtest", Password: rand.Text()}
	server, err := sftptest.Start(scratch, config)
	if err != nil {
		return nil, err
	}
	f.servers = append(f.servers, server)
	return f, f.linkTo(server.Addr(), config.User, "password="+config.Password+"&hostKey="+server.HostKey())
}

// OpenSSHFolder is a new directory on the server that scripts/services has started.
func OpenSSHFolder(string) (*Folder, error) {
	text, err := os.ReadFile(openSSHDescription)
	if err != nil {
		return nil, fmt.Errorf("start OpenSSH with `sudo scripts/services start openssh`: %w", err)
	}
	var server struct {
		Version, Port                                   int
		Host, User, PrivateKeyFile, HostKey, Root, Home string
	}
	if err := json.Unmarshal(text, &server); err != nil || server.Version != 1 {
		return nil, errors.Join(fmt.Errorf("%s is not of format 1", openSSHDescription), err)
	}
	dir, err := os.MkdirTemp(filepath.Join(server.Root, server.Home), "crashtest-")
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return nil, err
	}
	f := &Folder{Dir: dir}
	return f, f.linkTo(net.JoinHostPort(server.Host, strconv.Itoa(server.Port)), server.User,
		"privateKeyFile="+server.PrivateKeyFile+"&hostKey="+server.HostKey)
}

// linkTo makes one link for all instances, since the port is part of what the
// state knows a folder by.
func (f *Folder) linkTo(address, user, login string) (err error) {
	if f.Link, err = sftptest.StartProxy(address, 0); err != nil {
		return errors.Join(err, f.Close())
	}
	f.servers = append(f.servers, f.Link)
	f.Endpoint = "sftp://" + user + "@" + f.Link.Addr() + "/" + filepath.Base(f.Dir)
	f.Options = login + "&reconnectDelay=50ms&"
	return nil
}

// Make adds a directory that the server's account may change.
func (f *Folder) Make(name string) error {
	dir := filepath.Join(f.Dir, name)
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	return os.Chmod(dir, 0o777)
}

// Close stops the link and any server of our own. The files stay.
func (f *Folder) Close() (err error) {
	for _, server := range slices.Backward(f.servers) {
		err = errors.Join(err, server.Close())
	}
	return err
}
