package link

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"

	"github.com/pkg/sftp"
)

// A packet is a 32-bit length, and that many bytes: a type, a 32-bit id and the rest.
const (
	lengthSize    = 4
	headerSize    = lengthSize + 1 + 4
	longestPacket = 256 << 10 // as in the client and in OpenSSH
)

// An Answer is the server's packet for a request made with [Conn.Ask].
type Answer struct {
	Type byte
	Body []byte // what follows the id
}

// A stream carries the packets of one channel past the meter, and turns any
// fault into the end of the channel. Beside the client's requests it takes some
// of our own, whose answers the client never sees.
type stream struct {
	meter *meter
	fail  func(error)

	out     *batcher
	partial []byte        // the start of a packet, which the client writes apart from its data
	sent    atomic.Uint32 // by the client, which counts its ids up in the same way

	in     *bufio.Reader
	unread int // of the packet that the client is reading

	mu    sync.Mutex
	asked uint32
	own   map[uint32]chan<- Answer
}

func newStream(channel io.ReadWriter, m *meter, fail func(error)) *stream {
	return &stream{
		meter: m, fail: fail, own: map[uint32]chan<- Answer{},
		out: newBatcher(channel, fail), in: bufio.NewReaderSize(metered{channel, m}, 16<<10),
	}
}

type metered struct {
	io.Reader
	meter *meter
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if n > 0 {
		m.meter.arrived(n)
	}
	return n, err
}

// Write takes a packet of the client, or a piece of one.
func (s *stream) Write(p []byte) (int, error) {
	start := s.partial
	if len(start) == 0 {
		start = p
	}
	if len(s.partial)+len(p) < lengthSize+int(binary.BigEndian.Uint32(start)) {
		s.partial = append(s.partial, p...)
		return len(p), nil
	}
	s.sent.Add(1)
	err := s.send(s.partial, p)
	s.partial = s.partial[:0]
	return len(p), err
}

func (s *stream) send(pieces ...[]byte) error {
	s.meter.asked()
	if s.out.add(pieces...) != nil {
		return sftp.ErrSSHFxConnectionLost
	}
	return nil
}

func (s *stream) ask(kind byte, argument string) <-chan Answer {
	answer := make(chan Answer, 1)
	s.mu.Lock()
	s.asked++
	id := s.sent.Load() + 1<<31 + s.asked%(1<<30) // far from the client's, wherever those have got to
	s.own[id] = answer
	s.mu.Unlock()

	size := uint32(len(argument)) //nolint:gosec // a path or a handle
	header := append(binary.BigEndian.AppendUint32(nil, headerSize+size), kind)
	header = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(header, id), size)
	_ = s.send(header, []byte(argument)) // a failure has ended the channel
	return answer
}

// Read gives the client its answers.
func (s *stream) Read(p []byte) (n int, err error) {
	for s.unread == 0 && err == nil {
		err = s.nextPacket()
	}
	if err == nil {
		n, err = s.in.Read(p[:min(len(p), s.unread)])
	}
	if err != nil {
		s.fail(err)
		return n, err
	}
	if s.unread -= n; s.unread == 0 {
		s.meter.answered()
	}
	return n, nil
}

// nextPacket leaves a packet for the client to read, or delivers one of our own.
func (s *stream) nextPacket() error {
	header, err := s.in.Peek(headerSize)
	if err != nil {
		return err
	}
	length, id := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[lengthSize+1:])
	if length < headerSize-lengthSize || length > longestPacket {
		return errGarbled
	}
	s.mu.Lock()
	answer := s.own[id]
	delete(s.own, id)
	s.mu.Unlock()
	if answer == nil {
		s.unread = lengthSize + int(length)
		return nil
	}
	packet := make([]byte, lengthSize+length)
	if _, err := io.ReadFull(s.in, packet); err != nil {
		return err
	}
	s.meter.answered()
	answer <- Answer{packet[lengthSize], packet[headerSize:]}
	return nil
}

// Close is called by the client when it cannot go on.
func (s *stream) Close() error {
	s.fail(errGarbled)
	return nil
}
