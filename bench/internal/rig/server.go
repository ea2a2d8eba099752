package rig

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/caravan/caravan/internal/sftptest"
)

const user, password = "bench", "bench"

// A Server is an SFTP server in another process, with an empty directory.
type Server struct {
	Kind     string
	LocalDir string // the directory, as this machine sees it

	addr, user, password, hostKey string
	dir                           string // under the login directory
	stop                          func() error
}

// ParseFlags parses the command line, with the flags that choose a server, and
// returns what starts that. In the process of a server it does not return.
func ParseFlags() (start func() (*Server, error)) {
	service := flag.String("service", "", "use the server of scripts/services that this service.json `file` describes, in place of one in a child process")
	serve := flag.String("serve", "", "be that child process, for this `directory`")
	flag.Parse()
	if *serve != "" {
		if err := serveUntilInputEnds(*serve); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
	if *service == "" {
		return startChild
	}
	return func() (*Server, error) { return useService(*service) }
}

func serveUntilInputEnds(dir string) error {
	server, err := sftptest.Start(dir, sftptest.Config{User: user, Password: password})
	if err != nil {
		return err
	}
	fmt.Println(server.Addr(), server.HostKey())
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, server.Close())
}

func startChild() (*Server, error) {
	root, err := os.MkdirTemp("", "caravan-bench-")
	if err != nil {
		return nil, err
	}
	child, selfErr := Self("-serve", root)
	input, inputErr := child.StdinPipe()
	output, outputErr := child.StdoutPipe()
	if err = errors.Join(selfErr, inputErr, outputErr); err == nil {
		err = child.Start()
	}
	s := &Server{Kind: "pkg/sftp", LocalDir: root, user: user, password: password, dir: "."}
	s.stop = func() error { return errors.Join(input.Close(), child.Wait()) }
	if err == nil {
		_, err = fmt.Fscan(output, &s.addr, &s.hostKey)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func useService(description string) (*Server, error) {
	var service struct {
		Host, User, Password, HostKey, Root, Home string
		Port                                      int
	}
	text, err := os.ReadFile(description)
	if err == nil {
		err = json.Unmarshal(text, &service)
	}
	if err != nil {
		return nil, fmt.Errorf("read the server's description: %w", err)
	}
	dir, err := os.MkdirTemp(filepath.Join(service.Root, service.Home), "bench-")
	if err != nil {
		return nil, err
	}
	return &Server{
		Kind: filepath.Base(filepath.Dir(description)), LocalDir: dir, dir: filepath.Base(dir),
		addr: net.JoinHostPort(service.Host, strconv.Itoa(service.Port)), user: service.User, password: service.Password, hostKey: service.HostKey,
		stop: func() error { return nil },
	}, os.Chmod(dir, 0o777) // the server runs as another user
}

// URI returns the endpoint of the directory. Add options to it as "&name=value".
func (s *Server) URI() string {
	return "sftp://" + s.user + "@" + s.addr + "/" + s.dir + "?password=RAW(" + s.password + ")&hostKey=" + s.hostKey
}

// Lister logs in with a bare client. It returns what lists the directory with
// that, and what hangs up.
func (s *Server) Lister() (list func() ([]os.FileInfo, error), hangUp func() error, err error) {
	conn, err := ssh.Dial("tcp", s.addr, &ssh.ClientConfig{
		User: s.user, Auth: []ssh.AuthMethod{ssh.Password(s.password)}, HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if ssh.FingerprintSHA256(key) != s.hostKey {
				return errors.New("the server has another host key")
			}
			return nil
		},
	})
	if err != nil {
		return nil, nil, err
	}
	client, err := sftp.NewClient(conn)
	if err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	return func() ([]os.FileInfo, error) { return client.ReadDir(s.dir) }, conn.Close, nil
}

// Close removes the directory, and stops a server that was started for it.
func (s *Server) Close() error { return errors.Join(s.stop(), os.RemoveAll(s.LocalDir)) }
