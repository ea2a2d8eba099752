package link

import (
	"sync"
	"time"
)

// A meter tells a server that is slow from one that has stopped. Each SFTP
// request has one answer, so counting packets shows whether any is owed.
type meter struct {
	mu                      sync.Mutex
	owed                    int
	lastHeard, waitingSince time.Time
}

func (m *meter) asked(requests int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.owed == 0 {
		m.waitingSince = time.Now()
	}
	m.owed += requests
}

// heard notes bytes from the server, which completed the given number of answers.
func (m *meter) heard(answers int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owed -= answers
	m.lastHeard = time.Now()
}

type reading struct {
	owed          int
	idle, stalled time.Duration
}

func (m *meter) read() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := reading{owed: m.owed, idle: time.Since(m.lastHeard)}
	if m.owed > 0 {
		r.stalled = min(r.idle, time.Since(m.waitingSince))
	}
	return r
}

// A framing finds the bounds of packets, each a 32-bit length and that many bytes.
type framing struct {
	lengthBytes int // how many of the four have passed
	left        int64
}

// scan takes the next bytes, and counts the packets that begin and end in them.
func (f *framing) scan(p []byte) (begun, ended int) {
	for len(p) > 0 {
		if f.lengthBytes == 0 {
			begun++
		}
		if f.lengthBytes < 4 {
			f.lengthBytes, f.left, p = f.lengthBytes+1, f.left<<8|int64(p[0]), p[1:]
		} else {
			n := min(int64(len(p)), f.left)
			f.left, p = f.left-n, p[n:]
		}
		if f.lengthBytes == 4 && f.left == 0 {
			f.lengthBytes = 0
			ended++
		}
	}
	return begun, ended
}
