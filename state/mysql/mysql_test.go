package mysql

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/statetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContract(t *testing.T) {
	statetest.Run(t, statetest.Driver{New: func(t *testing.T) func() state.Store {
		dsn := services.MariaDB(t)
		return func() state.Store {
			store, err := openStore(dsn)
			if err != nil {
				t.Fatal(err)
			}
			return store
		}
	}})
}
