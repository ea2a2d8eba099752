package activemq_test

import (
	"testing"
	"time"

	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/route"
)

func TestASubscriptionIsFreeOnceItsRunHasEnded(t *testing.T) {
	t.Parallel()
	b := services.ActiveMQ(t)
	proxy, err := sftptest.StartProxy(b.Addr, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = proxy.Close() })
	closeFrame := []byte{0x00, 0x53, 0x18}
	proxy.HoldUp(closeFrame, 300*time.Millisecond) // as a busy broker reads it late
	b.Addr = proxy.Addr()
	topic := endpoint(b, "topic:"+services.UniqueName("t"))
	r := rig(t, route.From(topic+"&durableSubscriptionName=s").To("mock:out"))
	r.Drain()
	r.MustSend(topic, "one")
	r.Drain()
	if got := r.Texts("out"); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}
