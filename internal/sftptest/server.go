// Package sftptest runs an SFTP server inside the process, for tests and
// examples, and a proxy that slows or breaks the link to any server.
package sftptest

import (
	"crypto/ed25519"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// A Config says whom a server lets in and how it behaves. Only User and one
// credential are needed.
type Config struct {
	User     string
	Password string
	Key      ssh.PublicKey // the user's key

	// Home is the login directory, such as "/home/ops". The default is the root.
	Home string

	KeyboardInteractive bool         // take the password only as the answer to a prompt
	KeyThenPassword     bool         // demand both
	HostKeys            []ssh.Signer // the default is one new Ed25519 key
	Algorithms          ssh.Config

	// ForwardTo makes the server a jump host too, for this one address.
	ForwardTo string

	MaxRead          int  // answer each read with at most this many bytes
	MaxHandles       int  // refuse to open more files than this at once
	RenameOverwrites bool // let a plain rename replace its target
	NoExtensions     bool // advertise none, and refuse posix-rename

	// AsOpenSSH makes the server greet and list as OpenSSH does, so that it is treated as such.
	AsOpenSSH bool

	// OffersSync adds fsync to what AsOpenSSH offers. It reaches the hooks, and not the disk.
	OffersSync bool

	// Mailbox allows one download: a file is removed when its reader closes it or
	// hangs up. It vanishes at once, and further reads fail, if it is asked about
	// while open, opened again, or read at or past its end.
	Mailbox bool

	// DropBox takes only uploads: it refuses to open for reading, list, stat and
	// make directories. A file is moved to the directory Collected the moment it
	// is closed, as "1-NAME", "2-NAME" and so on.
	DropBox   bool
	Collected string

	// Lie changes what listings and stats say of each file.
	Lie func(*Listed)

	// Before runs ahead of each request, whose answer is then the error that it
	// returns, if any. After runs between the request's effect and its answer.
	// Both may block, and must return for Close to.
	Before func(Request) error
	After  func(Request)
}

// A Server serves one directory as its root, on a loopback port.
type Server struct {
	*listener
	config    Config
	files     *files
	logins    atomic.Int64
	passwords atomic.Int64
	further   sync.Map // the open channels that are not the first of their connection
}

// Start serves dir, which must exist. Nothing outside it can be reached.
func Start(dir string, config Config) (*Server, error) {
	if len(config.HostKeys) == 0 {
		_, private, err := ed25519.GenerateKey(nil)
		if err != nil {
			return nil, err
		}
		signer, err := ssh.NewSignerFromKey(private)
		if err != nil {
			return nil, err
		}
		config.HostKeys = []ssh.Signer{signer}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("start an SFTP server: %w", err)
	}
	s := &Server{config: config, files: &files{root: root, config: config}}
	if s.listener, err = listen(s.serve); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return s, nil
}

// HostKey returns the fingerprint of the first host key, as the hostKey option takes it.
func (s *Server) HostKey() string {
	return ssh.FingerprintSHA256(s.config.HostKeys[0].PublicKey())
}

// Logins counts the logins that succeeded.
func (s *Server) Logins() int { return int(s.logins.Load()) }

// Passwords counts the passwords received, right or wrong.
func (s *Server) Passwords() int { return int(s.passwords.Load()) }

// CutFurtherChannels closes each connection's channels but the first.
func (s *Server) CutFurtherChannels() {
	for channel := range s.further.Range {
		_ = channel.(ssh.Channel).Close()
	}
}

// Close drops all connections and waits for their goroutines.
func (s *Server) Close() error {
	return errors.Join(s.listener.Close(), s.files.root.Close())
}

func (s *Server) serve(socket net.Conn) {
	_, channels, requests, err := ssh.NewServerConn(socket, s.sshConfig())
	if err != nil {
		return
	}
	s.logins.Add(1)
	var sessions sync.WaitGroup
	defer sessions.Wait()
	sessions.Go(func() { ssh.DiscardRequests(requests) })
	isFirst := true
	for offer := range channels {
		if offer.ChannelType() == "direct-tcpip" {
			sessions.Go(func() { s.forward(offer) })
		} else if offer.ChannelType() != "session" {
			_ = offer.Reject(ssh.UnknownChannelType, "only sessions are served")
		} else if channel, requests, err := offer.Accept(); err == nil {
			if !isFirst {
				s.further.Store(channel, nil)
			}
			isFirst = false
			sessions.Go(func() { s.serveSession(channel, requests) })
		}
	}
}

func (s *Server) serveSession(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer s.further.Delete(channel)
	var subsystem sync.WaitGroup
	defer subsystem.Wait()
	started := false
	for request := range requests {
		var payload struct{ Name string }
		ok := !started && request.Type == "subsystem" && ssh.Unmarshal(request.Payload, &payload) == nil && payload.Name == "sftp"
		_ = request.Reply(ok, nil)
		if ok {
			started = true
			subsystem.Go(func() { s.serveFiles(channel) })
		}
	}
}

func (s *Server) serveFiles(stream io.ReadWriteCloser) {
	defer stream.Close()
	if err := s.files.before(Request{Op: Session}); err != nil {
		return
	}
	if s.config.NoExtensions {
		stream = &regreeting{ReadWriteCloser: stream}
	} else if s.config.AsOpenSSH {
		extensions := extension("fstatvfs@openssh.com", "2")
		if s.config.OffersSync {
			stream, extensions = &syncing{ReadWriteCloser: stream}, append(extensions, extension(fsync, "1")...)
		}
		stream = &regreeting{ReadWriteCloser: stream, extensions: extensions}
	}
	handlers := sftp.Handlers{FileGet: s.files, FilePut: s.files, FileCmd: s.files, FileList: s.files}
	_ = sftp.NewRequestServer(stream, handlers, sftp.WithStartDirectory(s.config.Home)).Serve()
}

var errDenied = errors.New("denied")

func (s *Server) sshConfig() *ssh.ServerConfig {
	config := &ssh.ServerConfig{Config: s.config.Algorithms}
	if s.config.AsOpenSSH {
		config.ServerVersion = "SSH-2.0-OpenSSH_9.2"
	}
	for _, key := range s.config.HostKeys {
		config.AddHostKey(key)
	}
	password := s.passwordCallbacks()
	if !s.config.KeyThenPassword {
		config.PasswordCallback, config.KeyboardInteractiveCallback = password.PasswordCallback, password.KeyboardInteractiveCallback
	}
	if s.config.Key != nil {
		config.PublicKeyCallback = func(client ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			switch {
			case client.User() != s.config.User || ssh.FingerprintSHA256(key) != ssh.FingerprintSHA256(s.config.Key):
				return nil, errDenied
			case s.config.KeyThenPassword:
				return nil, &ssh.PartialSuccessError{Next: password}
			}
			return &ssh.Permissions{}, nil
		}
	}
	return config
}

// passwordCallbacks offers both ways to send a password, as OpenSSH with PAM does.
func (s *Server) passwordCallbacks() (callbacks ssh.ServerAuthCallbacks) {
	if s.config.Password == "" {
		return callbacks
	}
	if !s.config.KeyboardInteractive {
		callbacks.PasswordCallback = s.checkPassword
	}
	callbacks.KeyboardInteractiveCallback = func(client ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		answers, err := ask("", "", []string{"Password: "}, []bool{false})
		if err != nil {
			return nil, err
		}
		return s.checkPassword(client, []byte(answers[0]))
	}
	return callbacks
}

func (s *Server) checkPassword(client ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
	s.passwords.Add(1)
	if err := s.files.before(Request{Op: Login}); err != nil {
		return nil, err
	}
	if client.User() != s.config.User || subtle.ConstantTimeCompare(password, []byte(s.config.Password)) != 1 {
		return nil, errDenied
	}
	return &ssh.Permissions{}, nil
}
