package sftptest

import (
	"io"
	"net"
	"strconv"
	"sync"

	"golang.org/x/crypto/ssh"
)

// forward connects a client to Config.ForwardTo, if that is what it asks for.
func (s *Server) forward(offer ssh.NewChannel) {
	var asked struct {
		Host   string
		Port   uint32
		Origin []byte `ssh:"rest"`
	}
	if ssh.Unmarshal(offer.ExtraData(), &asked) != nil || s.files.before(Request{Op: Forward}) != nil ||
		net.JoinHostPort(asked.Host, strconv.Itoa(int(asked.Port))) != s.config.ForwardTo {
		_ = offer.Reject(ssh.Prohibited, "open failed")
		return
	}
	target, err := net.Dial("tcp", s.config.ForwardTo)
	if err != nil {
		_ = offer.Reject(ssh.ConnectionFailed, err.Error())
		return
	}
	channel, requests, err := offer.Accept()
	if err != nil {
		_ = target.Close()
		return
	}
	var relays sync.WaitGroup
	relays.Go(func() { ssh.DiscardRequests(requests) })
	relays.Go(func() { _, _ = io.Copy(channel, target); _ = channel.Close() })
	relays.Go(func() { _, _ = io.Copy(target, channel); _ = target.Close() })
	relays.Wait()
}
