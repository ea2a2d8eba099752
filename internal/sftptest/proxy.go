package sftptest

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Proxy passes TCP connections on to a server, with a delay and with faults on demand.
type Proxy struct {
	*listener
	target string
	oneWay time.Duration

	down       atomic.Bool
	generation atomic.Int64 // links of an earlier generation are stalled
	forgotten  atomic.Int64 // links of a generation below this are forgotten
	late       atomic.Pointer[lateData]
}

type lateData struct {
	mark []byte
	by   time.Duration
}

// StartProxy listens on a loopback port and adds roundTrip to each exchange with target.
func StartProxy(target string, roundTrip time.Duration) (*Proxy, error) {
	p := &Proxy{target: target, oneWay: roundTrip / 2}
	var err error
	if p.listener, err = listen(p.serve); err != nil {
		return nil, err
	}
	return p, nil
}

// Stall makes the connections that are open now swallow all data and stay open.
// New ones are served as before.
func (p *Proxy) Stall() { p.generation.Add(1) }

// Forget drops the connections that are open now as a firewall does: a client
// learns of it only when it next sends.
func (p *Proxy) Forget() { p.forgotten.Store(p.generation.Add(1)) }

// SetDown says whether to hang up on new connections at once.
func (p *Proxy) SetDown(down bool) { p.down.Store(down) }

// HoldUp delays data that has the mark in it, and all behind it, by so much more.
func (p *Proxy) HoldUp(mark []byte, by time.Duration) { p.late.Store(&lateData{mark, by}) }

func (p *Proxy) delayOf(data []byte) time.Duration {
	if late := p.late.Load(); late != nil && bytes.Contains(data, late.mark) {
		return p.oneWay + late.by
	}
	return p.oneWay
}

func (p *Proxy) serve(client net.Conn) {
	if p.down.Load() {
		return
	}
	generation := p.generation.Load()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	var directions sync.WaitGroup
	defer directions.Wait()
	directions.Go(func() {
		p.relay(server, client, func() bool {
			if generation < p.forgotten.Load() {
				_ = client.Close()
			}
			return generation == p.generation.Load()
		})
	})
	p.relay(client, server, func() bool { return generation == p.generation.Load() })
}

// relay copies one direction until from ends, and then closes to. It drops what
// arrives while passes is false.
func (p *Proxy) relay(to, from net.Conn, passes func() bool) {
	type segment struct {
		data []byte
		due  time.Time
	}
	underway := make(chan segment, 4096)
	go func() {
		defer close(underway)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if n > 0 && passes() {
				underway <- segment{bytes.Clone(buffer[:n]), time.Now().Add(p.delayOf(buffer[:n]))}
			}
			if err != nil {
				return
			}
		}
	}()
	for s := range underway {
		time.Sleep(time.Until(s.due))
		if _, err := to.Write(s.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}
