package sql_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

type (
	payment struct {
		Ref      *string
		Rejected bool
	}
	sealed struct{ ref *string }
)

func (s sealed) String() string { return *s.ref }

func TestAValueThatAStepReusesDoesNotChangeAnEarlierPart(t *testing.T) {
	var (
		text   string
		data   = make([]byte, 3)
		fields = map[string]any{}
		record = &payment{Ref: &text}
	)
	r := newRig(t, "sqlite")
	var engine *route.Engine
	for name, c := range map[string]struct {
		parameter string
		give      func(*caravan.Exchange)
	}{
		"bytes":                  {"cast(:#${body} as text)", func(ex *caravan.Exchange) { ex.SetBody(data) }},
		"a map":                  {":#ref", func(ex *caravan.Exchange) { ex.SetBody(fields) }},
		"bytes in a new map":     {"cast(:#ref as text)", func(ex *caravan.Exchange) { ex.SetBody(map[string]any{"ref": data}) }},
		"a pointer":              {":#ref", func(ex *caravan.Exchange) { ex.SetBody(record) }},
		"a pointer in a struct":  {":#ref", func(ex *caravan.Exchange) { ex.SetBody(*record) }},
		"an unexported pointer":  {":#${body}", func(ex *caravan.Exchange) { ex.SetBody(sealed{&text}) }},
		"bytes in a header":      {"cast(:#ref as text)", func(ex *caravan.Exchange) { ex.SetHeader("ref", data) }},
		"bytes in a new message": {"cast(:#ref as text)", func(ex *caravan.Exchange) { ex.SetMessage(ex.Message().WithHeader("ref", data)) }},
		"a map in a property":    {":#${exchangeProperty.all[ref]}", func(ex *caravan.Exchange) { ex.SetProperty("all", fields) }},
		"a map in a variable":    {":#${variable.all[ref]}", func(ex *caravan.Exchange) { ex.SetVariable("all", fields) }},
		"a variable that is one": {":#${variable.global:ref}", func(*caravan.Exchange) { engine.SetVariable("global:ref", text) }},
	} {
		reuse := func(_ context.Context, ex *caravan.Exchange) error {
			text = fmt.Sprintf("%03v", ex.Body())
			copy(data, text)
			fields["ref"] = text
			c.give(ex)
			return nil
		}
		var want []string
		for _, n := range numbers(40) {
			want = append(want, fmt.Sprintf("%03s", n))
		}
		r.exec("delete from payments", "delete from rejects")
		r.dir = t.TempDir()
		r.drop("f", slices.Insert(numbers(40), 20, "bad")...)
		engine = r.engine(
			route.OnException().MaximumRedeliveries(1).RedeliveryDelay(0).Handled(true).To("sql:insert into rejects (ref) values ("+c.parameter+")"),
			r.perLine(route.Do().Process(reuse).To("sql:insert into payments (ref) values ("+c.parameter+")")))
		_, err := engine.RunOnce(t.Context())
		must(t, err)
		equal(t, "payments from "+name, r.payments(), want)
		equal(t, "rejects from "+name, r.column("select ref from rejects"), []string{"bad"})
	}
}

func TestAClauseGetsTheVeryBodyOfAPartThatWaited(t *testing.T) {
	r := newRig(t, "sqlite")
	var all []*payment
	parse := func(_ context.Context, ex *caravan.Exchange) error {
		all = append(all, &payment{Ref: new(fmt.Sprint(ex.Body()))})
		ex.SetBody(all[len(all)-1])
		return nil
	}
	mark := caravan.Handle(func(_ context.Context, p *payment) error { p.Rejected = true; return nil })
	r.drop("f", slices.Insert(numbers(40), 20, "bad")...)
	r.mustRun(route.OnException().Handled(true).Process(mark), r.perLine(route.Do().Process(parse).To("sql:insert into payments (ref) values (:#ref)")))
	equal(t, "the rejected payment", slices.IndexFunc(all, func(p *payment) bool { return p.Rejected }), 20)
}

func TestSlowStatementsDoNotAddUpToTheirTimeout(t *testing.T) {
	const slow = "sql:insert into payments (ref) select :#${body} from pg_sleep(0.06)?queryTimeout=450"
	for name, run := range map[string]func(*rig){
		"in a split": func(r *rig) { r.drop("f", numbers(9)...); r.mustRun(r.perLine(route.Do().To(slow))) },
		"in a batch": func(r *rig) { r.request(slow+"&batch=true", numbers(9)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "postgresql")
			run(r)
			r.wantPayments(numbers(9)...)
		})
	}
}
