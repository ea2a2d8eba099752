package activemq

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// From the AMQP 1.0 standard, parts 1.6 and 2.3.
const frameHeaderSize = 8

var (
	transferFrame = []byte{0x00, 0x53, 0x14}
	detachFrame   = []byte{0x00, 0x53, 0x16}
	dataSection   = []byte{0x00, 0x53, 0x75, 0xb0} // and four bytes of length
)

// maxFrameSize is the largest frame that the broker is told it may send.
const maxFrameSize = 64 << 10

const longestFarewell = 2 * time.Second

var errDetach = errors.New("the connection was dropped in place of its link")

// A wire stands between the socket and the library, which closes its link at a message
// that it cannot decode. That would stop the route, and delete a durable subscription
// with all its messages.
//
// So a wire wraps each piece of a message as opaque data, for [decodeMessage] to read,
// and fails rather than pass on a detach.
type wire struct {
	net.Conn
	named    bool // with a client id, which the broker lets in only once
	attached atomic.Bool

	reading       sync.Mutex
	frame, unread []byte
}

// Write gets one whole frame at a time.
func (w *wire) Write(frame []byte) (int, error) {
	if w.attached.Load() && bytes.HasPrefix(frameBody(frame), detachFrame) {
		return 0, errDetach
	}
	return w.Conn.Write(frame)
}

// Close waits for the broker to hang up on a named connection. The library does not, and
// the next connection of that name would be refused if it came first.
func (w *wire) Close() error {
	if w.named && w.attached.Load() {
		impatience := time.AfterFunc(longestFarewell, func() { _ = w.Conn.Close() })
		defer impatience.Stop()
		w.reading.Lock()
		defer w.reading.Unlock()
		_, _ = io.Copy(io.Discard, w.Conn)
	}
	return w.Conn.Close()
}

func (w *wire) Read(p []byte) (int, error) {
	w.reading.Lock()
	defer w.reading.Unlock()
	if len(w.unread) == 0 {
		if err := w.readFrame(); err != nil {
			return 0, err
		}
		w.unread = w.frame
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

func (w *wire) readFrame() error {
	if w.frame == nil {
		w.frame = make([]byte, maxFrameSize+len(dataSection)+4)
	}
	w.frame = w.frame[:frameHeaderSize]
	if _, err := io.ReadFull(w.Conn, w.frame); err != nil || bytes.HasPrefix(w.frame, []byte("AMQP")) {
		return err // a protocol header is as long as a frame's
	}
	size := binary.BigEndian.Uint32(w.frame)
	if size < frameHeaderSize || size > maxFrameSize {
		return errors.New("the server does not speak AMQP 1.0, or sent a frame that is too large")
	}
	w.frame = w.frame[:size]
	if _, err := io.ReadFull(w.Conn, w.frame[frameHeaderSize:]); err != nil {
		return err
	}
	if fields, ok := bytes.CutPrefix(frameBody(w.frame), transferFrame); ok {
		length := len(afterList(fields))
		wrapper := binary.BigEndian.AppendUint32(slices.Clip(dataSection), uint32(length)) //nolint:gosec // it is within the frame
		w.frame = slices.Insert(w.frame, len(w.frame)-length, wrapper...)
		binary.BigEndian.PutUint32(w.frame, uint32(len(w.frame))) //nolint:gosec // likewise
	}
	return nil
}

func frameBody(frame []byte) []byte {
	if len(frame) < frameHeaderSize {
		return nil
	}
	return frame[min(4*int(frame[4]), len(frame)):]
}

// afterList returns what follows the list at the start of data.
func afterList(data []byte) []byte {
	end := int64(len(data))
	switch {
	case len(data) >= 2 && data[0] == 0xc0:
		end = 2 + int64(data[1])
	case len(data) >= 5 && data[0] == 0xd0:
		end = 5 + int64(binary.BigEndian.Uint32(data[1:]))
	}
	return data[min(end, int64(len(data))):]
}
