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
	received                int64
	lastHeard, waitingSince time.Time
}

func (m *meter) asked() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.owed == 0 {
		m.waitingSince = time.Now()
	}
	m.owed++
}

// arrived notes a sign of life, with so many bytes of SFTP.
func (m *meter) arrived(bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.received += int64(bytes)
	m.lastHeard = time.Now()
}

func (m *meter) answered() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owed--
}

type reading struct {
	owed          int
	received      int64
	idle, stalled time.Duration
}

func (m *meter) read() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := reading{owed: m.owed, received: m.received, idle: time.Since(m.lastHeard)}
	if m.owed > 0 {
		r.stalled = min(r.idle, time.Since(m.waitingSince))
	}
	return r
}

// with returns the reading of a connection, given those of its first channel and
// of the others. Any channel may have to wait behind the bulk on the others, but
// chatter on the first must not hide that one of those hangs.
func (r reading) with(others []reading) reading {
	for _, other := range others {
		r.owed, r.received, r.stalled = r.owed+other.owed, r.received+other.received, max(r.stalled, other.stalled)
	}
	for _, other := range others {
		r.idle, r.stalled = min(r.idle, other.idle), min(r.stalled, other.idle)
	}
	return r
}
