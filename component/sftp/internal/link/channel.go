package link

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// A Channel is one SFTP session on a connection. A handle belongs to the channel that opened it.
type Channel struct {
	Client *sftp.Client

	stream    *stream
	meter     meter
	roundTrip time.Duration // the shortest while it started
	life      context.Context
}

// openChannel starts SFTP. At any fault it calls lost, which must end both life and the channel.
func openChannel(life context.Context, secured ssh.Conn, lost func(ssh.Channel, error)) (*Channel, error) {
	began := time.Now()
	channel, requests, err := secured.OpenChannel("session", nil)
	if err != nil {
		return nil, err
	}
	opened := time.Now()
	go ssh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(io.Discard, channel.Stderr()) }() // unread, it would use up the channel's window
	started, err := channel.SendRequest("subsystem", true, ssh.Marshal(struct{ Name string }{"sftp"}))
	if err == nil && !started {
		err = errors.New("the server does not offer SFTP to this account")
	}
	if err != nil {
		lost(channel, err)
		return nil, err
	}

	c := &Channel{life: life, roundTrip: min(opened.Sub(began), time.Since(opened))}
	c.stream = newStream(channel, &c.meter, func(cause error) { lost(channel, cause) })
	// A ReadAt of more than one packet would not be safe from short answers.
	if c.Client, err = sftp.NewClientPipe(c.stream, c.stream, sftp.MaxPacketUnchecked(LargestChunk)); err != nil {
		return nil, err
	}
	return c, nil
}

// Lost says whether the channel has ended, alone or with its connection.
func (c *Channel) Lost() bool { return c.life.Err() != nil }
