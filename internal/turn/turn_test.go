package turn_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/turn"
)

// begin returns a turn that is in its steps, and the one behind it.
func begin(t *testing.T, ex *caravan.Exchange) (ctx context.Context, first, next *turn.Turn) {
	t.Helper()
	line := turn.NewLine(1)
	first, next = line.Join(), line.Join()
	if err := first.Begin(t.Context()); err != nil {
		t.Fatal(err)
	}
	return first.With(t.Context(), ex), first, next
}

func isCalled(place *turn.Turn) bool {
	select {
	case <-place.Called():
		return true
	default:
		return false
	}
}

func TestOnlyAnInputsOwnExchangeThatHoldsNoOtherStepsAside(t *testing.T) {
	for name, sender := range map[string]func(*caravan.Exchange) *caravan.Exchange{
		"own":          func(ex *caravan.Exchange) *caravan.Exchange { return ex },
		"a copy":       (*caravan.Exchange).Copy,
		"another unit": func(*caravan.Exchange) *caravan.Exchange { return caravan.NewExchange(nil) },
		"holding another": func(ex *caravan.Exchange) *caravan.Exchange {
			ex.Unit().WhenEnded(func(caravan.Outcome) {})
			return ex
		},
	} {
		input := caravan.NewExchange(nil)
		ctx, _, next := begin(t, input)
		ex := sender(input)
		if turn.Of(ctx, ex).StepAside(ex, 0); isCalled(next) != (name == "own") {
			t.Errorf("%s: the next is called: %v", name, isCalled(next))
		}
	}
}

func TestASendAfterTheTurnHasEndedTakesNoSeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ex, line := caravan.NewExchange(nil), turn.NewLine(1)
		ended := line.Join()
		ctx := ended.With(t.Context(), ex)
		ended.Leave()
		ended.StepAside(ex, 1<<30)
		ended.ComeBack(ctx, ex)
		if !isCalled(line.Join()) {
			t.Error("the line stands still")
		}
	})
}
