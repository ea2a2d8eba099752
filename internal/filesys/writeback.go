package filesys

import (
	"cmp"
	"io"
)

// writeBackEvery is how much is written, at least, between two write-backs.
const writeBackEvery = 8 << 20

// A WriteBacker is a [File] that can send what has been written on to its disk
// while more is written, which leaves Sync less to wait for.
type WriteBacker interface {
	// WriteBack may be called beside Write, and promises nothing. An error means that data may be lost.
	WriteBack() error
}

// WritingBack passes write a writer to file, whose disk works meanwhile.
func WritingBack(file io.Writer, write func(io.Writer) error) error {
	w := &writingBack{Writer: file}
	w.disk, _ = file.(WriteBacker)
	err := write(w)
	if w.running != nil {
		err = cmp.Or(err, <-w.running)
	}
	return err
}

type writingBack struct {
	io.Writer
	disk    WriteBacker // nil if the file has no way
	since   int         // bytes, since the last one began
	running chan error
}

func (w *writingBack) Write(p []byte) (int, error) {
	select {
	case err := <-w.running:
		if w.running = nil; err != nil {
			return 0, err
		}
	default:
	}
	if w.since >= writeBackEvery && w.running == nil && w.disk != nil {
		done := make(chan error, 1)
		w.since, w.running = 0, done
		go func() { done <- w.disk.WriteBack() }()
	}
	n, err := w.Writer.Write(p)
	w.since = min(w.since+n, writeBackEvery)
	return n, err
}
