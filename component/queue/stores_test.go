package queue_test

import (
	"path/filepath"
	"testing"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/queue"
	"github.com/caravan/caravan/internal/channeltest"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/sqlite"
)

func TestTheContractOfChannels(t *testing.T) {
	st := openSQLite(t)
	defer st.Close()
	channeltest.Run(t, channeltest.Subject{
		Component: func() component.Component { return queue.New(queue.WithStore(st.Retries())) },
		NewChannel: func(*testing.T) channeltest.Channel {
			uri := "queue:" + services.UniqueName("q")
			from := uri + "?retryInterval=" + channeltest.FailureDelay.String()
			return channeltest.Channel{From: from, To: uri, Retry: from}
		},
		Unlimited: true,
	})
}

func openSQLite(t testing.TB) *state.State {
	st, err := sqlite.Open(filepath.Join(t.TempDir(), "state.db"))
	must(t, err)
	return st
}
