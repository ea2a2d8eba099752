package sftptest

import (
	"fmt"
	"net"
	"sync"
)

// A listener serves each connection to a loopback port on its own goroutine.
type listener struct {
	port    net.Listener
	serving sync.WaitGroup

	mu       sync.Mutex
	open     map[net.Conn]struct{}
	accepted int
	closed   bool
}

func listen(serve func(net.Conn)) (*listener, error) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	l := &listener{port: port, open: map[net.Conn]struct{}{}}
	l.serving.Go(func() {
		for {
			socket, err := port.Accept()
			if err != nil {
				return
			}
			l.serving.Go(func() {
				defer l.drop(socket)
				if l.admit(socket) {
					serve(socket)
				}
			})
		}
	})
	return l, nil
}

func (l *listener) admit(socket net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[socket] = struct{}{}
	l.accepted++
	return !l.closed
}

func (l *listener) drop(socket net.Conn) {
	_ = socket.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, socket)
}

// Addr returns the host and port, such as "127.0.0.1:40123".
func (l *listener) Addr() string { return l.port.Addr().String() }

// Connections counts the connections accepted so far.
func (l *listener) Connections() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accepted
}

// Cut closes the connections that are open now. New ones are served as before.
func (l *listener) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for socket := range l.open {
		_ = socket.Close()
	}
}

// Close stops listening, drops all connections and waits for their goroutines.
func (l *listener) Close() error {
	l.mu.Lock()
	wasClosed := l.closed
	l.closed = true
	l.mu.Unlock()
	if wasClosed {
		return nil
	}
	err := l.port.Close()
	l.Cut()
	l.serving.Wait()
	return err
}
