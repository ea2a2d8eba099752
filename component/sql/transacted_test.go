package sql_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
)

const (
	insertA    = "sql:insert into payments (ref) values ('a')"
	insertB    = "sql:insert into payments (ref) values ('b')"
	insertBad  = "sql:insert into payments (ref) values ('bad')"
	rejectBody = "sql:insert into rejects (ref) values (:#${body})"
)

func retrying(times int) *route.ErrorHandler {
	return route.DefaultErrorHandler().RedeliveryPolicy(errorhandler.RedeliveryPolicy{MaximumRedeliveries: times, RedeliveryDelay: errorhandler.NoDelay})
}

func (r *rig) send(block *route.Block, more ...route.Definition) error {
	return r.engine(append(more, route.From("direct:in").Transacted(block))...).Send(r.t.Context(), "direct:in", "x")
}

func TestABlock(t *testing.T) {
	onEach(t, map[string]func(*testing.T, *rig){
		"shows its rows only when it has ended": func(t *testing.T, r *rig) {
			must(t, r.send(route.Do().To(insertA).To(insertB).Process(at("x", func(context.Context) error {
				r.wantPayments()
				return nil
			}))))
			r.wantPayments("a", "b")
		},
		"rolls back on a failure": func(t *testing.T, r *rig) {
			wantError(t, r.send(route.Do().To(insertA).Process(failing("", 1))), "down")
			r.wantPayments()
		},
		"rolls back on a handled failure, but for its clause": func(t *testing.T, r *rig) {
			must(t, r.send(route.Do().To(insertA).To(insertBad),
				route.OnException().Handled(true).To("sql:insert into rejects (ref) select count(*) from payments")))
			r.wantPayments()
			r.wantRejects("0")
		},
		"keeps its dead letter": func(t *testing.T, r *rig) {
			must(t, r.send(route.Do().To(insertA).To(insertBad), route.DeadLetterChannel(rejectBody)))
			r.wantPayments()
			r.wantRejects("x")
		},
		"keeps what a clause wrote about a failure that stays unhandled": func(t *testing.T, r *rig) {
			wantError(t, r.send(route.Do().To(insertA).Process(failing("", 1)), route.OnException().To(rejectBody)), "down")
			r.wantPayments()
			r.wantRejects("x")
		},
		"goes on after a failed statement that a clause continues": func(t *testing.T, r *rig) {
			must(t, r.send(route.Do().To(insertA).To(insertBad).To(insertB), route.OnException().Continued(true)))
			r.wantPayments("a", "b")
		},
		"redelivers a failed statement": func(t *testing.T, r *rig) {
			mend := func(_ context.Context, ex *caravan.Exchange) error { ex.SetBody("mended"); return nil }
			must(t, r.send(route.Do().To(insertA).SetBody(route.Constant("bad")).To(insertBody), retrying(1).OnRedelivery(mend)))
			r.wantPayments("a", "mended")
		},
		"writes once when a called route is redelivered as one step": func(t *testing.T, r *rig) {
			must(t, r.send(route.Do().To(insertA).To("direct:b"), retrying(3),
				route.From("direct:b").ErrorHandler(route.NoErrorHandler()).To(insertB).Process(failing("", 2))))
			r.wantPayments("a", "b")
		},
		"is joined by one inside it": func(t *testing.T, r *rig) {
			wantError(t, r.send(route.Do().To(insertA).Transacted(route.Do().To(insertB)).Process(failing("", 1))), "down")
			r.wantPayments()
		},
		"rolls back when it is interrupted": func(t *testing.T, r *rig) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			block := route.Do().To(insertA).Process(at("x", func(context.Context) error { cancel(); return nil })).To(insertB)
			if err := r.engine(route.From("direct:in").Transacted(block)).Send(ctx, "direct:in", "x"); !errors.Is(err, caravan.ErrInterrupted) {
				t.Errorf("got %v", err)
			}
			r.wantPayments()
		},
		"that has committed gives the same results, and writes nothing, when its file comes again": func(t *testing.T, r *rig) {
			var ids []any
			in := r.fromFile().Transacted(route.Do().To("sql:insert into payments (ref) values ('a') returning id?outputType=SelectOne")).
				Process(func(_ context.Context, ex *caravan.Exchange) error { ids = append(ids, ex.Body()); return nil }).Process(failing("", 1))
			r.drop("f", "1")
			wantError(t, r.run(in), "down")
			r.mustRun(in)
			r.wantPayments("a")
			equal(t, "the second id", ids[1], ids[0])
		},
		"that has committed fails rather than write something else": func(t *testing.T, r *rig) {
			r.drop("f", "1")
			wantError(t, r.run(r.fromFile().Transacted(route.Do().To(insertA)).Process(failing("", 1))), "down")
			wantError(t, r.run(r.fromFile().Transacted(route.Do().To(insertB))), "an earlier turn committed")
			r.wantPayments("a")
		},
		"with a split is one transaction if its message cannot come again": func(t *testing.T, r *rig) {
			wantError(t, r.send(route.Do().Split(route.Constant("1,2,3"), route.Do().To(insertBody).Process(failing("3", 1)))), "down")
			r.wantPayments()
		},
		"inside a split writes once for a part that runs twice": func(t *testing.T, r *rig) {
			in := r.fromFile().Split(route.Lines(), route.Do().Transacted(route.Do().To(insertBody)).Process(failing("2", 1)))
			r.drop("f", "1", "2", "3")
			wantError(t, r.run(in), "down")
			r.mustRun(in)
			r.wantPayments("1", "2", "3")
		},
		"runs in more parallel parts than there are connections": func(t *testing.T, r *rig) {
			r.drop("f", numbers(60)...)
			r.mustRun(r.fromFile().Split(route.Lines(), route.Do().Transacted(route.Do().To(insertBody).To(rejectBody)), route.Parallel(30)))
			equal(t, "rows", r.column("select count(distinct ref) from payments union all select count(*) from rejects"), []string{"60", "60"})
		},
	})
}

func TestASplitInABlock(t *testing.T) {
	onEach(t, map[string]func(*testing.T, *rig){
		"refuses a key that is taken from the connection": func(t *testing.T, r *rig) {
			r.drop("f", "1")
			last := map[string]string{"sqlite": "last_insert_rowid()", "postgresql": "lastval()", "mysql": "LAST_INSERT_ID()"}[r.kind]
			wantError(t, r.run(r.perLine(route.Do().To(insertBody).To("sql:insert into rejects (ref) values ("+last+")"))), "use returning")
			r.wantPayments()
		},
		"quotes no number that is too large": func(t *testing.T, r *rig) {
			r.exec("create table narrow (n smallint check (n < 1000))")
			err := r.engine().Send(t.Context(), "sql:insert into narrow (n) values (:#${body})", int64(4111111111111111))
			if err == nil || strings.Contains(err.Error(), "41111") {
				t.Errorf("got %v", err)
			}
		},
		"quarantines bad rows and keeps their neighbours": func(t *testing.T, r *rig) {
			lines := numbers(300)
			lines[0], lines[70], lines[71], lines[299] = "bad", "bad", "bad", "bad"
			r.drop("f", lines...)
			r.mustRun(route.OnException().Handled(true).To("file:"+r.dir+"/bad"),
				r.fromFile().Transacted(route.Do().To("direct:lines")),
				route.From("direct:lines").Split(route.Lines(), route.Do().To(rejectBody).To(insertBody)))
			r.wantPayments(slices.DeleteFunc(lines, func(line string) bool { return line == "bad" })...)
			equal(t, "first statements that stand", len(r.column("select ref from rejects")), 296)
			files, err := os.ReadDir(filepath.Join(r.dir, "bad"))
			must(t, err)
			equal(t, "quarantined files and reasons", len(files), 8)
		},
		"runs only the failed part again, and the statements around it once": func(t *testing.T, r *rig) {
			in := r.fromFile().Transacted(route.Do().To(insertA).Split(route.Lines(), route.Do().To(insertBody).Process(failing("2", 1))).To(insertB))
			r.drop("f", "1", "2", "3")
			wantError(t, r.run(in), "down")
			r.wantPayments("a", "1", "3")
			r.mustRun(in)
			r.wantPayments("a", "1", "3", "2", "b")
		},
		"keeps generated keys true when a neighbour fails": func(t *testing.T, r *rig) {
			r.drop("f", "1", "2", "3", "4")
			r.mustRun(route.OnException().Handled(true), r.perLine(route.Do().
				To("sql:insert into payments (ref) values (:#${body}) returning id?outputType=SelectOne&outputHeader=id").
				To("sql:update payments set cents = id where id = :#id").Process(failing("3", 1))))
			equal(t, "rows", r.column("select ref from payments where cents = id order by id"), []string{"1", "2", "4"})
		},
		"commits finished parts, and not the slow one, while that waits": func(_ *testing.T, r *rig) {
			r.drop("f", "1", "2", "3", "4")
			r.mustRun(r.perLine(route.Do().To(insertBody).Process(at("3", func(context.Context) error {
				return eventually(func() bool { return slices.Equal(r.payments(), []string{"1", "2"}) })
			}))))
			r.wantPayments("1", "2", "3", "4")
		},
		"resumes after a stop in the middle of a part": func(t *testing.T, r *rig) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r.drop("f", "1", "2", "3")
			slow := route.DefaultErrorHandler().RedeliveryPolicy(errorhandler.RedeliveryPolicy{MaximumRedeliveries: 1, DelayPattern: "1:600000"})
			_, _ = r.engine(slow, r.perLine(route.Do().To(insertBody).Process(at("3", func(context.Context) error { cancel(); return errDown })))).RunOnce(ctx)
			r.wantPayments("1", "2")
			r.mustRun(r.perLine(route.Do().To(insertBody)))
			r.wantPayments("1", "2", "3")
		},
		"makes a part atomic with the split inside it": func(t *testing.T, r *rig) {
			in := r.perLine(route.Do().Split(route.Body(), route.Do().To(insertBody).Process(failing("4", 1))))
			r.drop("f", "1,2", "3,4,5", "6")
			wantError(t, r.run(in, route.OnException().To(rejectBody)), "down")
			r.wantPayments("1", "2", "6")
			r.wantRejects("4")
			r.mustRun(in)
			r.wantPayments("1", "2", "6", "3", "4", "5")
		},
		"resumes inside a part of a plain split": func(t *testing.T, r *rig) {
			in := r.fromFile().Split(route.Lines(), route.Do().Transacted(route.Do().Split(route.Body(), route.Do().To(insertBody).Process(failing("4", 1)))))
			r.drop("f", "1,2", "3,4,5")
			wantError(t, r.run(in), "down")
			r.mustRun(in)
			r.wantPayments("1", "2", "3", "5", "4")
		},
		"goes in whole or not at all with SingleCommit, and once": func(t *testing.T, r *rig) {
			lines := route.Do().Split(route.Lines(), route.Do().To(insertBody).Process(failing("150", 1)))
			in := r.fromFile().Transacted(lines, route.SingleCommit()).Process(failing("", 1))
			r.drop("f", numbers(200)...)
			wantError(t, r.run(in), "down")
			r.wantPayments()
			wantError(t, r.run(in), "down")
			r.mustRun(in)
			r.wantPayments(numbers(200)...)
		},
	})
}

func TestAnIdempotentKey(t *testing.T) {
	onEach(t, map[string]func(*testing.T, *rig){
		"is kept once a split's rows are committed, whatever is handled afterwards": func(_ *testing.T, r *rig) {
			key := route.FileNameAndHash()
			insert := func() *route.Block { return route.Do().Split(route.Lines(), route.Do().To(insertBody)) }
			for name, in := range map[string]*route.Route{
				"around":        r.fromFile().IdempotentConsumer(key, route.Do().Transacted(insert().Process(failing("", 1)))),
				"inside":        r.fromFile().Transacted(route.Do().IdempotentConsumer(key, insert().Process(failing("", 1)))),
				"inside, ahead": r.fromFile().Transacted(route.Do().IdempotentConsumer(key, insert()).Process(failing("", 1))),
			} {
				r.exec("delete from payments")
				for range 2 {
					r.drop(name, "1", "2")
					r.mustRun(in, route.OnException().Handled(true))
				}
				r.wantPayments("1", "2")
			}
		},
		"inside a block is confirmed only with its rows": func(_ *testing.T, r *rig) {
			in := r.perLine(route.Do().IdempotentConsumer(route.Body(), route.Do().To(insertBody)).Process(failing("2", 1)))
			r.drop("f", "1", "1", "2", "3")
			r.mustRun(in, route.OnException().Handled(true))
			r.wantPayments("1", "3")
			r.drop("g", "1", "2", "3")
			r.mustRun(in)
			r.wantPayments("1", "3", "2")
		},
		"twice in one transaction is a duplicate": func(t *testing.T, r *rig) {
			must(t, r.send(route.Do().Split(route.Constant("1,2,1"), route.Do().IdempotentConsumer(route.Body(), route.Do().To(insertBody)))))
			r.wantPayments("1", "2")
		},
		"around a block that was rolled back stays free": func(t *testing.T, r *rig) {
			engine := r.engine(route.OnException().Handled(true),
				route.From("direct:in").IdempotentConsumer(route.Body(), route.Do().Transacted(route.Do().To(insertBody).Process(failing("", 1)))))
			for range 3 {
				must(t, engine.Send(t.Context(), "direct:in", "x"))
			}
			r.wantPayments("x")
		},
	})
}

func TestAParallelSplitInABlockIsAMistake(t *testing.T) {
	r := newRig(t, "sqlite")
	wantError(t, r.run(r.perLine(route.Do().To(insertBody), route.Parallel(2))), "cannot be Parallel")
	wantError(t, r.run(r.fromFile().Transacted(route.Do().To("direct:a")), route.From("direct:a").To("direct:b"),
		route.From("direct:b").Split(route.Lines(), route.Do().To(insertBody), route.Parallel(2))), "cannot be Parallel")
}
