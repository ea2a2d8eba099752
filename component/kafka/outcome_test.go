package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caravan/caravan/internal/broker"
)

func TestARecordIsSurelyUnsentOnlyIfBothTriesWereRefused(t *testing.T) {
	unknown, refused := kgo.ErrClientClosed, broker.ErrTooLarge
	for _, c := range []struct{ first, second, want error }{
		{unknown, refused, unknown},
		{refused, unknown, unknown},
		{refused, refused, refused},
		{unknown, nil, nil},
	} {
		if got := outcomeOfTwo(c.first, c.second); !errors.Is(got, c.want) {
			t.Errorf("%v and then %v give %v", c.first, c.second, got)
		}
	}
}
