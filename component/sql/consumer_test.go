package sql_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

const (
	unsent    = "sql:select id, ref from payments where cents is null order by id?delay=5&"
	markSent  = "onConsume=update payments set cents = 1 where id = :#id"
	rejectRef = "sql:insert into rejects (ref) values (:#ref)"
)

// deliveries notes the rows that a route gets, and fails those that it is told to.
type deliveries struct {
	mu        sync.Mutex
	refs, ids []string
	failRef   string
}

func (d *deliveries) process(_ context.Context, ex *caravan.Exchange) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	ref, _ := ex.Body().(caravan.Fields).Get("ref").(string)
	if d.refs, d.ids = append(d.refs, ref), append(d.ids, ex.ID()); ref == d.failRef {
		return errDown
	}
	return nil
}

func (r *rig) add(refs ...string) {
	r.exec("insert into payments (ref) values ('" + strings.Join(refs, "'), ('") + "')")
}

func (r *rig) unsent() []string {
	return r.column("select ref from payments where cents is null order by id")
}

// runUntil runs the engines until the condition holds.
func (r *rig) runUntil(holds func() bool, engines ...*route.Engine) {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.t.Context())
	results := make(chan error)
	for _, engine := range engines {
		go func() { results <- engine.Run(ctx) }()
	}
	err := eventually(holds)
	cancel()
	for range engines {
		err = errors.Join(err, <-results)
	}
	must(r.t, err)
}

func TestAPolledRow(t *testing.T) {
	onEach(t, map[string]func(*testing.T, *rig){
		"is consumed after its work, also past maxMessagesPerPoll": func(t *testing.T, r *rig) {
			r.add("a", "b", "c")
			var left []int
			r.mustRun(route.From(unsent + markSent + "&maxMessagesPerPoll=2").Process(func(context.Context, *caravan.Exchange) error {
				left = append(left, len(r.unsent()))
				return nil
			}))
			equal(t, "rows left at each delivery", left, []int{3, 2, 1})
			equal(t, "rows left", r.unsent(), nil)
		},
		"that fails comes again with its id, and repeats no transaction": func(t *testing.T, r *rig) {
			r.add("a", "b")
			got := &deliveries{failRef: "a"}
			in := route.From(unsent + markSent).Transacted(route.Do().To(rejectRef)).Process(got.process)
			wantError(t, r.run(in), "down")
			equal(t, "rows left", r.unsent(), []string{"a"})
			got.failRef = ""
			r.mustRun(in)
			equal(t, "deliveries", got.refs, []string{"a", "b", "a"})
			equal(t, "id", got.ids[2], got.ids[0])
			r.wantRejects("a", "b")
		},
		"that fails backs off, and starves no other": func(t *testing.T, r *rig) {
			r.add("a", "b", "c")
			got, began := &deliveries{failRef: "a"}, time.Now()
			r.runUntil(func() bool { return len(r.unsent()) == 1 }, r.engine(route.From(unsent+markSent+"&maxMessagesPerPoll=1").Process(got.process)))
			if tries, most := tally(got.refs)["a"], 1+int(time.Since(began)/(900*time.Millisecond)); tries > most {
				t.Errorf("it had %d tries, and backing off allows %d", tries, most)
			}
		},
		"that fails gets onConsumeFailed": func(t *testing.T, r *rig) {
			r.add("a")
			const failed = "&onConsumeFailed=update payments set cents = -1, ref = right(:#${exception.message}, 4) where id = :#id"
			uri := unsent + markSent + failed
			if r.kind == "sqlite" {
				uri = strings.NewReplacer("right(", "substr(", ", 4)", ", -4)").Replace(uri)
			}
			wantError(t, r.run(route.From(uri).Process(failing("", 1))), "down")
			r.wantPayments("down")
		},
		"is not delivered again because onConsume failed": func(t *testing.T, r *rig) {
			r.add("a")
			got := &deliveries{}
			wantError(t, r.run(route.From(unsent+"onConsume=update payments set ref = 'bad'").Process(got.process)), "onConsume")
			r.mustRun(route.From(unsent + markSent).Process(got.process))
			equal(t, "deliveries", got.refs, []string{"a"})
			equal(t, "rows left", r.unsent(), nil)
		},
		"that is put back is a new message": func(t *testing.T, r *rig) {
			r.add("a")
			got := &deliveries{}
			for range 2 {
				r.mustRun(route.From(unsent + markSent).Process(got.process))
				r.exec("update payments set cents = null")
			}
			equal(t, "ids", len(tally(got.ids)), 2)
		},
		"is known by its keyColumns while the rest changes": func(t *testing.T, r *rig) {
			r.add("a")
			got := &deliveries{failRef: "a"}
			in := route.From(unsent + markSent + "&keyColumns=id").Process(got.process)
			wantError(t, r.run(in), "down")
			r.exec("update payments set ref = 'mended'")
			r.mustRun(in)
			equal(t, "id", got.ids[1], got.ids[0])
		},
		"is run by only one of three instances": func(t *testing.T, r *rig) {
			r.add(numbers(60)...)
			got := &deliveries{}
			var engines []*route.Engine
			for range 3 {
				instance := *r
				instance.state = r.open(r.dsn)
				engines = append(engines, instance.engine(route.From(unsent+markSent).Process(got.process)))
			}
			r.runUntil(func() bool { return len(r.unsent()) == 0 }, engines...)
			equal(t, "deliveries", tally(got.refs), tally(numbers(60)))
		},
		"that was claimed ahead of a stop runs once, and in its order": func(t *testing.T, r *rig) {
			r.add(numbers(40)...)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			got := &deliveries{}
			in := route.From(unsent + markSent).Process(got.process).Process(func(context.Context, *caravan.Exchange) error {
				if len(got.refs) == 20 {
					cancel()
				}
				return nil
			})
			must(t, r.engine(in).Run(ctx))
			equal(t, "rows left", r.unsent(), numbers(40)[20:])
			r.mustRun(in)
			equal(t, "deliveries", got.refs, numbers(40))
			equal(t, "leases left", r.column("select token from caravan_leases"), nil)
		},
		"cannot be had from a poll that fails, which is loud": func(t *testing.T, r *rig) {
			wantError(t, r.run(route.From("sql:select * from missing").Stop()), "poll")
		},
	})
}
