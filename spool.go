package caravan

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
)

const (
	spoolInMemory = 1 << 20 // the size up to which a spool needs no file
	spoolBlock    = 64 << 10

	// Linux caches a large write in large pages, which a virtual machine may have to
	// get back from its host. That is ten times as slow, and they save little otherwise.
	spoolWrite = 32 << 10
)

// Spool reads r to its end, through its WriteTo method if it has one, and returns
// the bytes as a [Stream] that is also an [io.ReaderAt] with a method Size() int64.
//
// Beyond 1 MiB they go to a private temporary file, encrypted with a key that is
// only ever in memory. The file lasts for as long as the Stream can be reached
// and, except on Windows, leaves nothing behind after a crash.
func Spool(r io.Reader) (Stream, error) {
	var w spoolWriter
	defer w.discard()
	if _, err := io.Copy(&w, r); err != nil {
		return nil, err
	}
	return w.finish()
}

type spoolWriter struct {
	pending []byte
	file    *spoolFile // nil until the bytes outgrow memory
	err     error
}

func (w *spoolWriter) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		if len(w.pending) == spoolInMemory {
			w.flush()
		}
		n := min(len(p)-written, spoolInMemory-len(w.pending))
		if size := len(w.pending) + n; size > cap(w.pending) { // append would grow by a quarter, and copy five times as much
			w.pending = append(make([]byte, 0, min(max(size, 2*cap(w.pending)), spoolInMemory)), w.pending...)
		}
		w.pending = append(w.pending, p[written:written+n]...)
		written += n
	}
	return written, w.err
}

func (w *spoolWriter) flush() {
	var err error
	if w.file == nil {
		w.file, err = newSpoolFile()
	}
	if err == nil {
		err = w.file.append(w.pending)
	}
	if err != nil {
		w.err = fmt.Errorf("spool a large body: %w", err)
	}
	w.pending = w.pending[:0]
}

func (w *spoolWriter) finish() (Stream, error) {
	if w.file != nil && w.err == nil {
		w.flush()
	}
	if w.err != nil {
		return nil, w.err
	}
	if w.file == nil {
		return memorySpool(w.pending), nil
	}
	spool := &fileSpool{w.file}
	w.file = nil
	runtime.AddCleanup(spool, (*spoolFile).remove, spool.file)
	return spool, nil
}

// discard frees at once the file of a spool that was not finished.
func (w *spoolWriter) discard() {
	if w.file != nil {
		w.file.remove()
	}
}

type memorySpool []byte

func (s memorySpool) Open() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(s)), nil }

func (s memorySpool) Size() int64 { return int64(len(s)) }

func (s memorySpool) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(s).ReadAt(p, offset)
}

// A fileSpool is apart from its file so that the file can be its cleanup's argument.
type fileSpool struct{ file *spoolFile }

func (s *fileSpool) Open() (io.ReadCloser, error) {
	return io.NopCloser(bufio.NewReaderSize(io.NewSectionReader(s, 0, s.Size()), spoolBlock)), nil
}

func (s *fileSpool) Size() int64 { return s.file.size }

// ReadAt goes through the spool so that an open reader keeps the file alive.
func (s *fileSpool) ReadAt(p []byte, offset int64) (int, error) {
	defer runtime.KeepAlive(s)
	n, err := s.file.disk.ReadAt(p, offset)
	s.file.crypt(p[:n], offset)
	return n, err
}

// A spoolFile is always encrypted, since nothing tells it whether its bytes
// come, by however many steps, from a message that was decrypted.
type spoolFile struct {
	disk     *os.File
	unlinked bool
	key      cipher.Block
	size     int64
}

func newSpoolFile() (*spoolFile, error) {
	var secret [16]byte
	rand.Read(secret[:])
	key, err := aes.NewCipher(secret[:])
	if err != nil {
		return nil, err
	}
	heldSpools.collectIfDue()
	disk, err := os.CreateTemp("", "caravan-spool-")
	if err != nil {
		return nil, err
	}
	heldSpools.add(spoolFileWeight)
	unlinked := os.Remove(disk.Name()) == nil // Windows refuses while the file is open
	return &spoolFile{disk: disk, unlinked: unlinked, key: key}, nil
}

// append overwrites p.
func (f *spoolFile) append(p []byte) error {
	f.crypt(p, f.size)
	for piece := range slices.Chunk(p, spoolWrite) {
		n, err := f.disk.Write(piece)
		f.size += int64(n)
		heldSpools.add(int64(n))
		if err != nil {
			return err
		}
	}
	return nil
}

// crypt encrypts or decrypts, in place, the bytes that belong at offset.
func (f *spoolFile) crypt(p []byte, offset int64) {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize)) //nolint:gosec // nothing is read at a negative offset
	stream := cipher.NewCTR(f.key, counter[:])
	if within := offset % aes.BlockSize; within > 0 {
		stream.XORKeyStream(skipped[:within], skipped[:within])
	}
	stream.XORKeyStream(p, p)
}

func (f *spoolFile) remove() {
	_ = f.disk.Close()
	if !f.unlinked {
		_ = os.Remove(f.disk.Name())
	}
	heldSpools.add(-spoolFileWeight - f.size)
}

// Code may keep a body, so only the garbage collector knows when a spool's file
// can go. It sees no need to run for a file, which takes almost no memory, so it
// is made to run once files have gained spoolSlack in weight since it last was.
const (
	spoolSlack      = 256 << 20
	spoolFileWeight = spoolSlack / 32 // what a descriptor counts for, in bytes
)

// heldSpools is for the process, as are its disk, descriptors and collector.
var heldSpools spoolWeights

type spoolWeights struct {
	mu    sync.Mutex
	held  int64
	floor int64 // the least that was held since the last collection
}

func (w *spoolWeights) add(weight int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held += weight
	w.floor = min(w.floor, w.held)
}

func (w *spoolWeights) collectIfDue() {
	w.mu.Lock()
	due := w.held-w.floor >= spoolSlack
	if due {
		w.floor = w.held
	}
	w.mu.Unlock()
	if due {
		runtime.GC()
	}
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
