package sql_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

var (
	seed   = flag.Uint64("seed", 1, "of the trials")
	trials = flag.Int("trials", 6, "how many routes to draw for each database")

	numbersOfLines = regexp.MustCompile(`\.go:\d+`)
)

func nothing(context.Context, *caravan.Exchange) error { return nil }

// A trace is all that can be seen of a run.
type trace struct {
	Ledger, Rejects, Failures []string
	Steps                     map[string][3]int64
	Report                    route.Report
	Err                       string
}

// A trial is a file, and a route for it that is drawn at random.
type trial struct {
	lines                          []string
	handling                       string
	two, single, computed, guarded bool
}

func drawTrial(random *rand.Rand, n int) trial {
	t := trial{
		handling: []string{"handled", "continued", "mended", "dead letter", "unhandled", "limit"}[n%6],
		two:      random.IntN(3) == 0, single: random.IntN(4) == 0, computed: random.IntN(3) == 0, guarded: random.IntN(2) == 0,
	}
	odds := []int{6, 25, 90}[random.IntN(3)]
	for i := range 40 + 2*odds {
		line := strconv.Itoa(i)
		if random.IntN(odds) == 0 {
			line = []string{"bad", strconv.Itoa(i / 2), "huge" + line, "text" + line, "unbound" + line, "fails" + line, "skip" + line, "asks" + line}[random.IntN(8)]
		}
		t.lines = append(t.lines, line)
	}
	if t.handling == "limit" {
		t.lines = slices.Insert(t.lines, 30, slices.Repeat([]string{"bad"}, 12)...)
	}
	return t
}

// parse gives each kind of line what makes it fail.
func parse(_ context.Context, ex *caravan.Exchange) error {
	line, _ := ex.Body().(string)
	switch strings.TrimRight(line, "0123456789") {
	case "fails":
		return errDown
	case "huge":
		ex.SetHeader("n", int64(1)<<40) // which PostgreSQL's driver refuses itself
	case "text":
		ex.SetHeader("n", "x")
	case "unbound":
	default:
		ex.SetHeader("n", 1)
	}
	return nil
}

// run has the statements go one at a time unless together is set, by a step that follows them.
func (c trial) run(r *rig, together bool) (seen trace, parsed map[int]int) {
	r.exec("delete from ledger", "delete from rejects", "delete from caravan_records", "delete from caravan_notes")
	r.dir, parsed = r.t.TempDir(), map[int]int{}
	r.drop("f", c.lines...)

	tail := route.Do()
	if c.two {
		tail.To("sql:insert into ledger (ref, n) values (:#${header.twin}, 2)")
	}
	if c.computed {
		tail.To("sql:insert into ledger (ref, n) values (lower(:#${body}), :#n)")
	} else {
		tail.To("sql:insert into ledger (ref, n) values (:#${body}, :#n)")
	}
	if !together {
		tail.Process(nothing)
	}
	part := route.Do().
		Process(func(_ context.Context, ex *caravan.Exchange) error { parsed[ex.Record()]++; return nil }).
		Process(parse).SetHeader("twin", route.Simple("twin of ${exchangeProperty.CamelSplitIndex}")).
		Filter(route.Simple("${body} startsWith 'asks'"), route.Do().To("sql:insert into rejects (ref) select count(*) from ledger").Process(nothing)).
		Filter(route.Simple("${body} !startsWith 'skip'"), tail)

	note := func(_ context.Context, ex *caravan.Exchange) error {
		step, _, _ := strings.Cut(ex.Failure().Step, " at ")
		seen.Failures = append(seen.Failures, fmt.Sprint(ex.Record(), " ", step, " ", ex.Failure().Attempts, " ", ex.Header("CamelSqlUpdateCount")))
		return nil
	}
	mend := func(_ context.Context, ex *caravan.Exchange) error { ex.SetHeader("n", 3); return nil }
	handling := map[string]route.Definition{
		"handled":     route.OnException().OnExceptionOccurred(note).Handled(true).To(rejectBody),
		"limit":       route.OnException().OnExceptionOccurred(note).MaximumRedeliveries(1).RedeliveryDelay(0).Handled(true).To(rejectBody),
		"continued":   route.OnException().OnExceptionOccurred(note).Continued(true),
		"mended":      route.OnException().OnExceptionOccurred(note).MaximumRedeliveries(1).RedeliveryDelay(0).OnRedelivery(mend).Handled(true),
		"dead letter": route.DeadLetterChannel(rejectBody).OnExceptionOccurred(note),
		"unhandled":   route.DefaultErrorHandler().OnExceptionOccurred(note),
	}[c.handling]
	block := route.Do().Split(route.Lines(), part)
	if c.guarded {
		block.To("sql:insert into rejects (ref) select count(*) from ledger")
	}
	var options []route.TransactedOption
	if c.single {
		options = append(options, route.SingleCommit())
	}

	engine := r.engine(handling, r.fromFile().RouteID("in").Transacted(block, options...))
	engine.Observe()
	report, err := engine.RunOnce(r.t.Context())
	if seen.Report = report; err != nil {
		_, seen.Err, _ = strings.Cut(err.Error(), "Split(")
		seen.Err = numbersOfLines.ReplaceAllString(seen.Err, "")
	}
	described, err := engine.Describe()
	must(r.t, err)
	seen.Steps = map[string][3]int64{}
	countSteps(seen.Steps, "", described[0].Steps)
	seen.Ledger, seen.Rejects = r.column("select ref from ledger order by id"), r.column("select ref from rejects order by ref")
	return seen, parsed
}

func countSteps(counts map[string][3]int64, path string, steps []route.StepDescription) {
	for i, step := range steps {
		at := fmt.Sprint(path, "/", i, step.Label)
		if !strings.Contains(step.Label, "nothing") {
			counts[at] = [3]int64{step.Runs, step.Redeliveries, step.Failures}
		}
		for _, block := range step.Blocks {
			countSteps(counts, at, block.Steps)
		}
	}
}

func (r *rig) createLedger() {
	r.exec("create table ledger (id " + serial[r.kind] + ", ref varchar(200) unique check (ref <> 'bad'), n smallint check (n < 100))")
}

func TestStatementsThatTravelTogetherDoTheSameAsOneAtATime(t *testing.T) {
	onEach(t, map[string]func(*testing.T, *rig){"seeded": func(t *testing.T, r *rig) {
		r.createLedger()
		random := rand.New(rand.NewPCG(*seed, uint64(len(r.kind)))) //nolint:gosec // seeded on purpose
		for n := range *trials {
			c := drawTrial(random, n)
			want, _ := c.run(r, false)
			got, parsed := c.run(r, true)
			if strings.Contains(want.Err, "stopped by") { // the parts in flight have then been through their first steps
				got.Steps, want.Steps = nil, nil
			}
			equal(t, fmt.Sprintf("%+v", c), got, want)
			for record, times := range parsed {
				equal(t, fmt.Sprint("runs of the first step for record ", record), times, 1)
			}
		}
	}})
}

func TestStatementsOfManyPartsShareARoundTrip(t *testing.T) {
	onServers(t, func(t *testing.T, r *rig) {
		var writes atomic.Int64
		r.cutWhen(func([]byte) cut { writes.Add(1); return noCut })
		statements := []string{insertBody, "sql:update rejects set ref = :#${body}"}
		if r.kind == "mysql" {
			statements = statements[:1]
		}
		for _, statement := range statements {
			writes.Store(0)
			r.drop("f", numbers(3000)...)
			r.mustRun(r.perLine(route.Do().Process(nothing).To(statement)))
			if writes.Load() > 1500 {
				t.Errorf("%d writes for 3,000 times %s", writes.Load(), statement)
			}
		}
		r.wantPayments(numbers(3000)...)
	})
}

func TestPartsThatRunAhead(t *testing.T) {
	withBad := func(n, place int) []string { return slices.Insert(numbers(n), place, "bad") }
	onEach(t, map[string]func(*testing.T, *rig){
		"are committed while a later one is slow": func(_ *testing.T, r *rig) {
			r.drop("f", numbers(5)...)
			r.mustRun(r.perLine(route.Do().Process(at("4", func(context.Context) error {
				return eventually(func() bool { return slices.Equal(r.payments(), numbers(3)) })
			})).To(insertBody)))
			r.wantPayments(numbers(5)...)
		},
		"are none if a step follows the statement": func(t *testing.T, r *rig) {
			var after []string
			r.drop("f", withBad(40, 20)...)
			r.mustRun(route.OnException().Handled(true), r.perLine(route.Do().Filter(route.Constant(true), route.Do().To(insertBody)).
				Process(func(_ context.Context, ex *caravan.Exchange) error {
					equal[any](t, "count", ex.Header("CamelSqlUpdateCount"), int64(1))
					after = append(after, fmt.Sprint(ex.Body()))
					return nil
				})))
			equal(t, "parts that went on", after, numbers(40))
		},
		"show a statement the count of the one before it": func(t *testing.T, r *rig) {
			r.drop("f", numbers(30)...)
			r.mustRun(r.perLine(route.Do().SetHeader("CamelSqlUpdateCount", route.Constant("7")).To(insertBody).
				To("sql:insert into payments (cents) values (:#camelsqlupdatecount)")))
			equal(t, "counts", r.column("select distinct cents from payments where ref is null"), []string{"1"})
		},
		"do nothing beyond the part at which StopOnException stops": func(t *testing.T, r *rig) {
			ran := 0
			count := func(context.Context, *caravan.Exchange) error { ran++; return nil }
			for name, part := range map[string]*route.Block{"f": route.Do().Process(count).To(insertBody), "g": route.Do().To(insertBody)} {
				r.exec("delete from payments")
				r.dir = t.TempDir()
				r.drop(name, withBad(60, 20)...)
				wantError(t, r.run(r.perLine(part, route.StopOnException())), "record 21")
				r.wantPayments(numbers(20)...)
			}
			equal(t, "runs of the first step", ran, 21)
		},
		"keep the values that they were bound with": func(_ *testing.T, r *rig) {
			shared := map[string]any{}
			reuse := func(_ context.Context, ex *caravan.Exchange) error {
				shared["ref"] = ex.Body()
				ex.SetBody(shared)
				return nil
			}
			r.drop("f", withBad(40, 20)...)
			r.mustRun(route.OnException().Handled(true), r.perLine(route.Do().Process(reuse).To("sql:insert into payments (ref) values (:#ref)")))
			r.wantPayments(numbers(40)...)
		},
		"are not failures in a row when they lie apart in a file that comes again": func(t *testing.T, r *rig) {
			var lines []string
			for _, line := range numbers(8) {
				lines = append(lines, line, "bad")
			}
			r.drop("f", lines...)
			for range 2 {
				wantError(t, r.run(r.perLine(route.Do().To(insertBody), route.FailureLimit(3))), "8 of 16 parts failed")
			}
			r.wantPayments(numbers(8)...)
		},
		"are undone with the part around them": func(_ *testing.T, r *rig) {
			r.drop("f", strings.Join(numbers(50), ","), strings.Join(numbers(60), ","), strings.Join(numbers(40), ","))
			second := func(_ context.Context, ex *caravan.Exchange) error {
				if ex.Record() == 2 {
					return errDown
				}
				return nil
			}
			r.mustRun(route.OnException().Handled(true), r.perLine(route.Do().Split(route.Body(), route.Do().To(insertBody)).Process(second)))
			r.wantPayments(append(numbers(50), numbers(40)...)...)
		},
		"write once when their route is redelivered as one step": func(t *testing.T, r *rig) {
			must(t, r.send(route.Do().To("direct:b"), retrying(2), route.From("direct:b").ErrorHandler(route.NoErrorHandler()).
				Split(route.Constant(strings.Join(numbers(40), ",")), route.Do().Filter(route.Simple("${body} != '1'"), route.Do().To(insertBody))).
				Process(failing("", 2))))
			r.wantPayments(numbers(40)[1:]...)
		},
		"are each in once after a stop": func(t *testing.T, r *rig) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r.drop("f", withBad(100, 45)...)
			slow := route.DefaultErrorHandler().MaximumRedeliveries(1).DelayPattern("1:600000").
				OnExceptionOccurred(func(context.Context, *caravan.Exchange) error { cancel(); return nil })
			if _, err := r.engine(slow, r.perLine(route.Do().To(insertBody))).RunOnce(ctx); !errors.Is(err, caravan.ErrInterrupted) {
				t.Errorf("got %v", err)
			}
			r.wantPayments(numbers(45)...)
			r.mustRun(route.OnException().Handled(true), r.perLine(route.Do().To(insertBody)))
			r.wantPayments(numbers(100)...)
		},
	})
}

func TestAConflictAmongPartsThatTravelTogetherBlamesNone(t *testing.T) {
	r := newRig(t, "postgresql")
	r.exec("create sequence once", "create function clash() returns trigger language plpgsql as "+
		"'begin if new.ref = ''50'' and nextval(''once'') = 1 then raise deadlock_detected; end if; return new; end'",
		"create trigger clash before insert on payments for each row execute function clash()")
	r.drop("f", slices.Insert(numbers(100), 20, "bad")...)
	routes := func() []route.Definition {
		return []route.Definition{route.OnException().Handled(true).To(rejectBody), r.perLine(route.Do().To(insertBody))}
	}
	wantError(t, r.run(routes()...), "the transaction was lost")
	r.mustRun(routes()...)
	r.wantPayments(numbers(100)...)
	r.wantRejects("bad")
}

// Each of these tables would take from one insert a row that it refuses from two, or the reverse.
func TestInsertsAreNotMergedWhereThatCouldShow(t *testing.T) {
	const chain = "create table odd (n integer primary key, next integer references odd (n))"
	const plain = "create table odd (n integer primary key, next integer)"
	const lacks = "create or replace function lacks(m integer) returns boolean stable language plpgsql as " +
		"'begin return not exists (select from odd where n = m - 2); end'"
	for kind, tables := range map[string]map[string][]string{
		"postgresql": {
			"a key to itself": {chain},
			"a function":      {lacks, "create table odd (n integer, next integer check (lacks(next)))"},
			"a trigger": {
				plain, "create function alone() returns trigger language plpgsql as " +
					"'begin if new.next not in (select n from odd) then raise exception ''no''; end if; return new; end'",
				"create trigger alone after insert on odd for each row execute function alone()",
			},
		},
		"sqlite": {
			"a key to itself":   {chain},
			"a conflict rule":   {"create table odd (n integer, next integer, one integer as (n / 2) unique on conflict ignore)"},
			"a skipping clause": {plain, "create trigger skip before insert on odd when new.n % 3 = 0 begin select raise(ignore); end"},
		},
	} {
		r := newRig(t, kind)
		for name, schema := range tables {
			r.exec(append([]string{"drop table if exists odd"}, schema...)...)
			link := func(_ context.Context, ex *caravan.Exchange) error {
				ex.SetBody(map[string]any{"n": ex.Record(), "next": nil})
				if ex.Record() == 40 {
					ex.SetBody(map[string]any{"n": 40, "next": 41})
				}
				return nil
			}
			var rows [2][]string
			for i := range rows {
				part := route.Do().Process(link).To("sql:insert into odd (n, next) values (:#n, :#next)")
				if i == 0 {
					part.Process(nothing)
				}
				r.exec("delete from odd")
				r.drop("f", numbers(70)...)
				r.mustRun(route.OnException().Handled(true), r.perLine(part))
				rows[i] = r.column("select n from odd order by n")
			}
			equal(t, kind+" with "+name, rows[1], rows[0])
		}
	}
}
