package rabbitmq_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/route"
)

// The login may declare any queue and send to it, but bind and read only those whose names start with q.
const unbindable = "may-not-be-bound"

func TestANewQueue(t *testing.T) {
	t.Parallel()
	services.RabbitMQ(t)
	dir := t.TempDir()
	b, err := services.StartPrivate(t.Context(), services.KindRabbitMQ, dir,
		"default_permissions.configure = .*", "default_permissions.read = ^(amq|q)", "default_permissions.write = ^(amq|q)")
	must(t, err)
	defer b.Kill()

	t.Run("isOnDiskBeforeItsFirstMessageIsConfirmed", func(t *testing.T) { isOnDiskFirst(t, b.Broker, dir) })
	t.Run("holdsBackSendersThatDidNotDeclareIt", func(t *testing.T) { holdsBackEverySender(t, b.Broker) })
	t.Run("repeatsNoOtherSendWhenItsOwnTimesOut", func(t *testing.T) { repeatsNoOtherSend(t, b.Broker) })
}

// A busy broker leaves its decision unwritten for about one queue in forty, and a restart takes seconds.
// So this reads what a kill -9 would leave, where the suite's test of a kill makes one.
func isOnDiskFirst(t *testing.T, b services.Broker, dir string) {
	r := rig(t)
	prefixes := append(slices.Repeat([]string{"q"}, 100), unbindable) // far from the 1,000 writes at which a new log starts
	for _, prefix := range prefixes {
		queue := services.UniqueName(prefix)
		r.MustSend(endpoint(b, "queue:"+queue), "x")
		log, err := os.ReadFile(filepath.Join(dir, "data", "test@localhost", "LATEST.LOG"))
		if _, since, _ := bytes.Cut(log, []byte(queue)); !bytes.Contains(since, []byte("committed")) {
			t.Errorf("a crash now would drop the queue %s (%v)", queue, err)
		}
	}
}

func holdsBackEverySender(t *testing.T, b services.Broker) {
	queue, start := services.UniqueName(unbindable), time.Now()
	r := rig(t, route.From(endpoint(b, "queue:"+queue)).To("mock:out"))
	r.Start()
	r.Until("the consumer has declared its queue", func() bool {
		_, err := bareChannel(t, b).QueueDeclarePassive(queue, false, false, false, false, nil)
		return err == nil
	})
	r.MustSend(endpoint(b, "default")+"&routingKey="+queue, "x")
	if age := time.Since(start); age < 2*time.Second {
		t.Errorf("a message was confirmed for a queue that was %v old, and that a crash could drop", age)
	}
}

func repeatsNoOtherSend(t *testing.T, b services.Broker) {
	r, busy := rig(t), services.UniqueName("q")
	r.MustSend(endpoint(b, "queue:"+busy), "x")
	var confirmed atomic.Int64
	var done atomic.Bool
	var senders sync.WaitGroup
	for range 16 {
		senders.Go(func() {
			for !done.Load() {
				if err := r.Send(t.Context(), endpoint(b, "queue:"+busy), "x"); err != nil {
					t.Error(err)
					return
				}
				confirmed.Add(1)
			}
		})
	}
	err := r.Send(t.Context(), endpoint(b, "queue:"+services.UniqueName(unbindable))+"&sendTimeout=1s", "x")
	done.Store(true)
	senders.Wait()
	if err == nil {
		t.Error("the send did not wait for its queue")
	}

	queue, err := bareChannel(t, b).QueueDeclarePassive(busy, false, false, false, false, nil)
	must(t, err)
	if want := 1 + int(confirmed.Load()); queue.Messages != want {
		t.Errorf("the other queue has %d messages, want %d", queue.Messages, want)
	}
}
