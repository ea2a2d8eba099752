package caravan

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"
)

// spoolInMemory is the size up to which a spool needs no file.
const spoolInMemory = 1 << 20

// Spool reads r to its end and returns the bytes as a [Stream]. Beyond 1 MiB
// they go to a private temporary file, which lasts for as long as the Stream
// can be reached and, except on Windows, leaves nothing behind after a crash.
func Spool(r io.Reader) (Stream, error) {
	head, err := io.ReadAll(io.LimitReader(r, spoolInMemory+1))
	if err != nil {
		return nil, err
	}
	if len(head) <= spoolInMemory {
		return memorySpool(head), nil
	}

	file, err := os.CreateTemp("", "caravan-spool-")
	if err != nil {
		return nil, fmt.Errorf("spool a large body: %w", err)
	}
	unlinked := os.Remove(file.Name()) == nil // Windows refuses while the file is open
	discard := func(file *os.File) {
		_ = file.Close()
		if !unlinked {
			_ = os.Remove(file.Name())
		}
	}
	size, err := io.Copy(file, io.MultiReader(bytes.NewReader(head), r))
	if err != nil {
		discard(file)
		return nil, err
	}
	spool := &fileSpool{file, size}
	runtime.AddCleanup(spool, discard, file)
	return spool, nil
}

type memorySpool []byte

func (s memorySpool) Open() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(s)), nil }

type fileSpool struct {
	file *os.File
	size int64
}

func (s *fileSpool) Open() (io.ReadCloser, error) {
	return io.NopCloser(bufio.NewReaderSize(io.NewSectionReader(s, 0, s.size), 64<<10)), nil
}

// ReadAt goes through the spool so that an open reader keeps the file alive.
func (s *fileSpool) ReadAt(p []byte, offset int64) (int, error) {
	defer runtime.KeepAlive(s)
	return s.file.ReadAt(p, offset)
}

// rereadable returns body, or a Stream in its place if it can be read only once.
func rereadable(body any) any {
	switch once := body.(type) {
	case string, Stream:
		return body
	case io.Reader:
		return &readerStream{sync.OnceValues(func() (Stream, error) {
			spool, err := Spool(once)
			if closer, ok := once.(io.Closer); ok {
				err = errors.Join(err, closer.Close())
			}
			return spool, err
		})}
	}
	return body
}

// readerStream spools a reader when it is first opened.
type readerStream struct{ spool func() (Stream, error) }

func (s *readerStream) Open() (io.ReadCloser, error) {
	spool, err := s.spool()
	if err != nil {
		return nil, err
	}
	return spool.Open()
}
