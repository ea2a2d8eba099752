package activemq_test

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/route"
)

// lateCloser writes the frame that closes a connection late, as a busy broker reads it late.
type lateCloser struct{ io.Writer }

func (l lateCloser) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte{0x00, 0x53, 0x18}) {
		time.Sleep(300 * time.Millisecond)
	}
	return l.Writer.Write(p)
}

// relayClosingLate returns an address that leads to the broker.
func relayClosingLate(t *testing.T, broker string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var relays sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	pass := func(to io.Writer, from, end net.Conn) {
		relays.Go(func() {
			_, _ = io.Copy(to, from)
			_ = end.Close()
		})
	}
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", broker)
			if err != nil {
				t.Error(err, client.Close())
				return
			}
			pass(lateCloser{server}, client, server)
			pass(client, server, client)
		}
	})
	return listener.Addr().String()
}

func TestASubscriptionIsFreeOnceItsRunHasEnded(t *testing.T) {
	t.Parallel()
	b := services.ActiveMQ(t)
	b.Addr = relayClosingLate(t, b.Addr)
	topic := endpoint(b, "topic:"+services.UniqueName("t"))
	r := rig(t, route.From(topic+"&durableSubscriptionName=s").To("mock:out"))
	r.Drain()
	r.MustSend(topic, "one")
	r.Drain()
	if got := r.Texts("out"); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}
