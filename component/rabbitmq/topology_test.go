package rabbitmq_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/caravan/caravan/internal/services"
)

// A busy broker leaves its decision unwritten for about one queue in forty, and a restart takes seconds.
// So this reads what a kill -9 would leave, where the suite's test of a kill makes one.
func TestANewQueueIsOnDiskBeforeItsFirstMessageIsConfirmed(t *testing.T) {
	t.Parallel()
	services.RabbitMQ(t)
	dir := t.TempDir()
	b, err := services.StartPrivate(t.Context(), services.KindRabbitMQ, dir,
		"default_permissions.configure = .*", "default_permissions.read = ^(amq|q)", "default_permissions.write = ^(amq|q)")
	if err != nil {
		t.Fatal(err)
	}
	defer b.Kill()

	r := rig(t)
	prefixes := append(slices.Repeat([]string{"q"}, 100), "may-not-be-bound") // far from the 1,000 writes at which a new log starts
	for _, prefix := range prefixes {
		queue := services.UniqueName(prefix)
		r.MustSend(endpoint(b.Broker, "queue:"+queue), "x")
		log, err := os.ReadFile(filepath.Join(dir, "data", "test@localhost", "LATEST.LOG"))
		if _, since, _ := bytes.Cut(log, []byte(queue)); !bytes.Contains(since, []byte("committed")) {
			t.Errorf("a crash now would drop the queue %s (%v)", queue, err)
		}
	}
}
