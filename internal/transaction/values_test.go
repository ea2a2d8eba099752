package transaction

import (
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caravan/caravan"
)

func TestAPartWaitsWithAnEqualCopyAndIsWeighedWhole(t *testing.T) {
	type line struct {
		Note  any
		Tags  [1][]string
		When  time.Time
		Empty any
		count int
	}
	type named *line
	text := strings.Repeat("x", 10_000)
	keys, _ := caravan.NewKeys("a")
	for _, body := range []any{
		[]byte(text), map[string]any{"a": []any{text, nil, 0}, "b": nil}, []caravan.Fields{keys.TextRow([]string{text})},
		&line{Note: &text, When: time.Now(), count: 1}, named(&line{Tags: [1][]string{{text}}}),
	} {
		h := held{ex: caravan.NewExchange(body)}
		if !h.setAside() || !reflect.DeepEqual(h.body, body) || h.size < len(text) {
			t.Errorf("%T: a copy of type %T, weighed at %d", body, h.body, h.size)
		}
	}
}

func TestAPartDoesNotWaitWithWhatCannotBeCopied(t *testing.T) {
	cycle := map[string]any{}
	cycle["a"], cycle["b"] = cycle, cycle
	guarded := &struct {
		sync.Mutex
		Totals map[string]int
	}{Totals: map[string]int{}}
	for _, body := range []any{cycle, guarded, make(chan int), func() {}, struct{ hidden []int }{[]int{1}}, make([]byte, 2<<20)} {
		if h := (held{ex: caravan.NewExchange(body)}); h.setAside() {
			t.Errorf("it waits with a %T", body)
		}
	}
}

func TestSettingAPartAsideReadsNothingDeferred(t *testing.T) {
	ex := caravan.NewExchange("text")
	ex.SetProperty("missing", caravan.Deferred(func() any { panic("it was read") }))
	if h := (held{ex: ex}); !h.setAside() {
		t.Error("it does not wait")
	}
}
