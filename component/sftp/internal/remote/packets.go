package remote

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/cryptobyte"

	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/internal/filesys"
)

// The packets of a listing, from draft-ietf-secsh-filexfer-02.
const (
	fxpClose   = 4
	fxpOpenDir = 11
	fxpReadDir = 12
	fxpStatus  = 101
	fxpHandle  = 102
	fxpName    = 104
)

// The flags that say which attributes follow.
const (
	hasSize     = 1
	hasOwner    = 2
	hasMode     = 4
	hasTimes    = 8
	hasExtended = 1 << 31
)

// The types of file in a mode, as POSIX has them.
const (
	typeBits   = 0o170000
	typePipe   = 0o010000
	typeChar   = 0o020000
	typeDir    = 0o040000
	typeBlock  = 0o060000
	typeLink   = 0o120000
	typeSocket = 0o140000
)

var errMalformed = errors.New("the server's answer is malformed")

// receive returns the body of an answer of the wanted type, or else an error as the client would.
func (s *session) receive(asked <-chan link.Answer, wanted byte) (*fields, error) {
	select {
	case answer := <-asked:
		body := &fields{answer.Body}
		switch answer.Type {
		case wanted:
			return body, nil
		case fxpStatus:
			return nil, body.refusal()
		}
		return nil, errMalformed
	case <-s.Done():
		return nil, s.Err()
	}
}

// fields are what is still unread of a packet.
type fields struct{ cryptobyte.String }

func (f *fields) text() (text []byte, ok bool) {
	var size uint32
	ok = f.ReadUint32(&size) && f.ReadBytes(&text, int(size))
	return text, ok
}

// pair reads two strings, and returns the first.
func (f *fields) pair() (first []byte, ok bool) {
	if first, ok = f.text(); ok {
		_, ok = f.text()
	}
	return first, ok
}

func (f *fields) refusal() error {
	status := new(sftp.StatusError)
	if !f.ReadUint32(&status.Code) {
		return errMalformed
	}
	switch status.FxCode() {
	case sftp.ErrSSHFxEOF:
		return io.EOF
	case sftp.ErrSSHFxNoSuchFile:
		return fs.ErrNotExist
	case sftp.ErrSSHFxPermissionDenied:
		return fs.ErrPermission
	}
	message, _ := f.text()
	return refusal{status, string(message)}
}

// A refusal gives a status the message that only the client can put into one.
type refusal struct {
	status  *sftp.StatusError
	message string
}

func (r refusal) Unwrap() error { return r.status }

func (r refusal) Error() string {
	return strings.Replace(r.status.Error(), `""`, fmt.Sprintf("%q", r.message), 1)
}

type attributes struct {
	size                     uint64
	mode, accessed, modified uint32
}

func (f *fields) attributes() (a attributes, ok bool) {
	var flags, extended uint32
	ok = f.ReadUint32(&flags) &&
		(flags&hasSize == 0 || f.ReadUint64(&a.size)) &&
		(flags&hasOwner == 0 || f.Skip(8)) &&
		(flags&hasMode == 0 || f.ReadUint32(&a.mode)) &&
		(flags&hasTimes == 0 || f.ReadUint32(&a.accessed) && f.ReadUint32(&a.modified)) &&
		(flags&hasExtended == 0 || f.ReadUint32(&extended))
	for ; ok && extended > 0; extended-- {
		_, ok = f.pair()
	}
	return a, ok
}

// A listing is the entries of a directory, as they arrive.
type listing struct {
	entries []filesys.Entry
	links   []int // which of them are
	clock   int64 // the later of the directory's own times
}

// add takes a batch of names, and says whether it was well formed.
func (l *listing) add(names *fields) bool {
	var count uint32
	if !names.ReadUint32(&count) {
		return false
	}
	for range count {
		name, hasName := names.pair() // and a line for people to read
		a, hasAttributes := names.attributes()
		if !hasName || !hasAttributes {
			return false
		}
		l.addEntry(string(name), a)
	}
	return true
}

// addEntry takes an entry with no type for a file, as mainframes send those.
func (l *listing) addEntry(name string, a attributes) {
	if name == "." {
		l.clock = int64(max(a.accessed, a.modified))
	}
	// Some servers send whole paths, whose last element may still lead elsewhere.
	if name = path.Base(name); name == "." || name == ".." || name == "/" {
		return
	}
	switch a.mode & typeBits {
	case typePipe, typeChar, typeBlock, typeSocket:
		return
	case typeLink:
		l.links = append(l.links, len(l.entries))
	}
	l.entries = append(l.entries, filesys.Entry{
		Name: name, Size: int64(a.size), Modified: time.Unix(int64(a.modified), 0), IsDir: a.mode&typeBits == typeDir, //nolint:gosec // as the client does
	})
}
