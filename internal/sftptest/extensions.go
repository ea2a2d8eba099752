package sftptest

import (
	"encoding/binary"
	"io"

	"golang.org/x/crypto/ssh"
)

const fsync = "fsync@openssh.com"

func extension(name, version string) []byte {
	return ssh.Marshal(struct{ Name, Version string }{name, version})
}

// regreeting replaces the server's greeting, since pkg/sftp can change
// its extensions only for the whole process.
type regreeting struct {
	io.ReadWriteCloser
	extensions []byte
	greeted    bool
}

func (w *regreeting) Write(packet []byte) (int, error) {
	if w.greeted {
		return w.ReadWriteCloser.Write(packet)
	}
	w.greeted = true
	const version3 = "\x02\x00\x00\x00\x03"
	_, err := w.ReadWriteCloser.Write(ssh.Marshal(struct{ Packet string }{version3 + string(w.extensions)}))
	return len(packet), err
}

// syncing turns each fsync, which pkg/sftp does not serve, into a request to set no attributes.
type syncing struct {
	io.ReadWriteCloser
	unread []byte
}

func (r *syncing) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		var length uint32
		if err := binary.Read(r.ReadWriteCloser, binary.BigEndian, &length); err != nil {
			return 0, err
		}
		packet := make([]byte, length)
		if _, err := io.ReadFull(r.ReadWriteCloser, packet); err != nil {
			return 0, err
		}
		var extended struct {
			ID           uint32 `sshtype:"200"`
			Name, Handle string
		}
		if ssh.Unmarshal(packet, &extended) == nil && extended.Name == fsync {
			packet = ssh.Marshal(struct {
				ID     uint32 `sshtype:"10"`
				Handle string
				Flags  uint32
			}{ID: extended.ID, Handle: extended.Handle})
		}
		r.unread = ssh.Marshal(struct{ Packet []byte }{packet})
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
