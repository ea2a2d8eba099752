package transaction

import (
	"testing"
	"time"

	"github.com/caravan/caravan/internal/sqldb"
)

// A long round trip lets strides take long, which must not reach the timeout.
func TestAStrideStaysWithinItsTimeoutOnASlowLink(t *testing.T) {
	const each = 60 * time.Millisecond
	for timeout, want := range map[time.Duration]int64{
		450 * time.Millisecond: 1,
		time.Second:            4,
		0:                      sqldb.MostTogether,
	} {
		l := &Line{tx: &Transaction{}}
		l.tx.roundTrip = time.Hour
		l.stride.Store(firstStride)
		for sent, i := int64(1), 0; i < 20; sent, i = l.stride.Load(), i+1 {
			l.pace(int(sent), time.Duration(sent)*each, timeout)
		}
		if got := l.stride.Load(); got != want {
			t.Errorf("with a timeout of %v, %d travel together, want %d", timeout, got, want)
		}
	}
}
