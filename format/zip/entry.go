package zip

import (
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/zip"
	"golang.org/x/text/encoding/charmap"
)

// An entry is a file in an archive, as a stream. It is expanded each time it is
// read, so an archive costs one temporary file however many it holds.
type entry struct {
	file *zip.File
	name string
}

func (e *entry) Open() (io.ReadCloser, error) { return e.file.Open() }

var macOSJunk = regexp.MustCompile(`(^|/)(__MACOSX/|\.DS_Store$|\._[^/]*$)`)

// newEntry returns nil for what is passed over.
func newEntry(file *zip.File) (*entry, error) {
	const encrypted = 1 // the first of the general-purpose flags
	name := file.Name
	if !utf8.ValidString(name) {
		name, _ = charmap.CodePage437.NewDecoder().String(name) // the format's default, which maps every byte
	}
	name = slashed(name)
	isFolder := strings.HasSuffix(name, "/") || file.Mode().IsDir()
	if isFolder && file.UncompressedSize64 == 0 || macOSJunk.MatchString(name) {
		return nil, nil
	}
	name, err := confined(name)
	switch {
	case err != nil:
		return nil, err
	case file.Flags&encrypted != 0:
		return nil, fmt.Errorf("the entry %.80q is encrypted, which is not supported", name)
	case isFolder || file.Mode()&fs.ModeSymlink != 0:
		return nil, fmt.Errorf("the entry %.80q is not a plain file", name)
	case file.Method != zip.Store && file.Method != zip.Deflate:
		return nil, fmt.Errorf("the entry %.80q is compressed by method %d; only Deflate and Store are supported", name, file.Method)
	}
	return &entry{file, name}, nil
}

// check compares the checksum itself, as the zip reader may take 0 to mean that there is none.
func (e *entry) check() error {
	sum := crc32.NewIEEE()
	r, err := e.Open()
	if err == nil {
		defer r.Close()
		_, err = io.Copy(io.Discard, io.TeeReader(r, sum)) // which has a buffer ready
	}
	if err == nil && sum.Sum32() != e.file.CRC32 {
		err = zip.ErrChecksum
	}
	if err != nil {
		return fmt.Errorf("the entry %.80q is damaged: %w", e.name, err)
	}
	return nil
}

// slashed mends the names that some Windows tools write.
func slashed(name string) string { return strings.ReplaceAll(name, `\`, "/") }

// unconfined matches a root, a drive, a control character, and an element that
// Windows, which drops trailing dots and spaces, could read as "..".
var unconfined = regexp.MustCompile(`^/|^[A-Za-z]:|\p{Cc}|(^|/)[. ]+(/|$)`)

// confined cleans a name, unless it could leave a directory on any system.
func confined(name string) (string, error) {
	clean := path.Clean(name)
	if unconfined.MatchString(clean) {
		return "", fmt.Errorf("the entry name %.80q is empty, has a control character or could leave its directory", name)
	}
	return clean, nil
}
