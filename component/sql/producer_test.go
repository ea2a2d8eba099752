package sql_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/component/sql"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

const insertNamed = "sql:insert into payments (ref, cents) values (:#ref, :#amount_cents)"

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

func TestAStatement(t *testing.T) {
	onEach(t, map[string]func(*testing.T, *rig){
		"takes values from a map, a struct or a row, and then from headers": func(t *testing.T, r *rig) {
			keys, _ := caravan.NewKeys("Ref", "amount_cents")
			header := route.WithHeader("amount_cents", 9)
			r.request(insertNamed, map[string]any{"ref": "map", "amount_cents": 1}, header)
			r.request(insertNamed, &struct {
				Name        string `db:"ref"`
				AmountCents int32
			}{"struct", 2}, header)
			r.request(insertNamed, keys.TextRow([]string{"row", "3"}), header)
			r.request(insertNamed, map[string]any{"ref": "null", "amount_cents": nil}, header)
			ex := r.request(insertNamed, map[string]string{"ref": "header"}, header)
			r.wantPayments("map", "struct", "row", "null", "header")
			equal(t, "cents", r.column("select cents from payments order by id"), []string{"1", "2", "3", "", "9"})
			equal(t, "count", ex.Header(sql.HeaderUpdateCount), any(int64(1)))
		},
		"fails for a missing value": func(t *testing.T, r *rig) {
			for _, uri := range []string{insertNamed, "sql:insert into payments (ref) values (:#${header.none})"} {
				if err := r.engine().Send(t.Context(), uri, map[string]any{"ref": "a"}); !errors.Is(err, caravan.ErrNoValue) {
					t.Errorf("got %v", err)
				}
			}
			r.wantPayments()
		},
		"keeps data as data, and quoted text as it is": func(_ *testing.T, r *rig) {
			const odd = `O'Brien \ "x"; -- :#ref ${body} ? $1 é`
			r.request("sql:insert into payments (ref) /* :#a */ values (:#${body}), ('it''s :#b') -- :#c", odd)
			r.wantPayments(odd, "it's :#b")
		},
		"gives rows in order of columns, with their digits": func(t *testing.T, r *rig) {
			r.exec("insert into payments (ref, cents) values ('a', 9007199254740993), ('b', null)")
			ex := r.request("sql:select ref, cents from payments order by id", nil)
			equal(t, "rows", asJSON(t, ex.Body()), `[{"ref":"a","cents":9007199254740993},{"ref":"b","cents":null}]`)
			equal(t, "count", ex.Header(sql.HeaderRowCount), any(int64(2)))
			if r.kind != "sqlite" { // which has no decimals
				equal(t, "decimal", r.request("sql:select cast('12345678901234567890.10' as decimal(30,2))?outputType=SelectOne", nil).Body(),
					any(json.Number("12345678901234567890.10")))
			}
		},
		"gives one row, one value or none": func(t *testing.T, r *rig) {
			r.exec("insert into payments (ref, cents) values ('a', 1), ('b', 1)")
			const one = " from payments where ref = :#${body}?outputType=SelectOne"
			equal(t, "row", asJSON(t, r.request("sql:select cents, ref"+one, "a").Body()), `{"cents":1,"ref":"a"}`)
			equal(t, "value", r.request("sql:select cents"+one, "a").Body(), any(int64(1)))
			equal(t, "none", r.request("sql:select cents"+one, "c").Body(), nil)
			wantError(t, r.engine().Send(t.Context(), "sql:select ref from payments?outputType=SelectOne", nil), "returned 2 rows")
			wantError(t, r.engine().Send(t.Context(), "sql:select ref, ref from payments", nil), "names of their own")
		},
		"expands a list": func(t *testing.T, r *rig) {
			r.exec("insert into payments (ref, cents) values ('a', 1), ('b', 1), ('c', 1)")
			const uri = "sql:select ref from payments where ref in (:#in:refs) and cents = :#${body} order by id"
			for _, refs := range []any{[]string{"a", "c"}, "a, c"} {
				equal(t, "rows", asJSON(t, r.request(uri, 1, route.WithHeader("refs", refs)).Body()), `[{"ref":"a"},{"ref":"c"}]`)
			}
			wantError(t, r.engine().Send(t.Context(), uri, 1, route.WithHeader("refs", []int{})), "of 1 to")
		},
		"streams rows that can be read again, split and batched": func(t *testing.T, r *rig) {
			r.exec("insert into payments (ref) values ('a'), ('b')")
			const copyRef = "sql:insert into rejects (ref) values (:#ref)"
			must(t, r.engine(route.From("direct:in").To("sql:select ref from payments?outputType=StreamList").To("sql:delete from payments").
				Split(route.Body(), route.Do().To(copyRef)).To(copyRef+"?batch=true")).Send(t.Context(), "direct:in", nil))
			r.wantRejects("a", "a", "b", "b")
		},
		"runs a batch whole or not at all": func(t *testing.T, r *rig) {
			wantError(t, r.engine().Send(t.Context(), insertBody+"?batch=true", []string{"a", "b", "bad"}), "item 3 of the batch")
			must(t, r.send(route.Do().To(insertA).SetBody(route.Constant([]string{"b", "bad"})).To(insertBody+"?batch=true"), route.OnException().Continued(true)))
			equal(t, "count", r.request(insertBody+"?batch=true", []string{"1", "2", "3"}).Header(sql.HeaderUpdateCount), any(int64(3)))
			r.wantPayments("a", "1", "2", "3")
		},
		"names the one item of a long batch that is refused": func(t *testing.T, r *rig) {
			items := numbers(700)
			equal(t, "count", r.request(insertBody+"?batch=true", items).Header(sql.HeaderUpdateCount), any(int64(700)))
			items[432] = "bad"
			wantError(t, r.engine().Send(t.Context(), insertBody+"?batch=true", items), "item 433 of the batch")
			must(t, r.send(route.Do().SetBody(route.Constant(items)).To(insertBody+"?batch=true"), route.OnException().Continued(true)))
			r.wantPayments(numbers(700)...)
		},
		"keeps values out of its errors": func(t *testing.T, r *rig) {
			r.exec("insert into payments (id) values (424242)")
			for _, secret := range []any{424242, "card 424242", strings.Repeat("card \"424242\" ", 50)} {
				err := r.engine().Send(t.Context(), "sql:insert into payments (id) values (:#${body})", secret)
				if err == nil || strings.Contains(err.Error(), "424242") {
					t.Errorf("got %v", err)
				}
			}
		},
	})
}

func TestALargeResultIsSpooled(t *testing.T) {
	r := newRig(t, "sqlite")
	ex := r.request("sql:with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000) "+
		"select i, zeroblob(1000) as filler from n?outputType=StreamList", nil)
	var sum int64
	must(t, ex.Body().(caravan.Records).Each(t.Context(), func(part caravan.Part) bool {
		sum += part.Body.(caravan.Fields).Get("i").(int64)
		return true
	}))
	equal(t, "sum", sum, 3000*3001/2)
}

func TestAnotherDatabaseIsKnownByItsDriver(t *testing.T) {
	onEach(t, map[string]func(*testing.T, *rig){"as the default": func(t *testing.T, r *rig) {
		inMemory := memory.New()
		defer inMemory.Close()
		engine := route.NewEngine(inMemory, route.WithComponents(sql.New(sql.WithDB(r.db)), direct.New()))
		engine.Add(route.From("direct:in").Transacted(route.Do().To(insertBody).To(insertBody)))
		must(t, engine.Send(t.Context(), "direct:in", netip.MustParseAddr("127.0.0.1"))) // which is bound as its text
		r.wantPayments("127.0.0.1", "127.0.0.1")
	}})
}

func TestAStatementThatTakesTooLongFails(t *testing.T) {
	err := newRig(t, "postgresql").engine().Send(t.Context(), "sql:select pg_sleep(2)?queryTimeout=20", nil)
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, caravan.ErrInterrupted) {
		t.Errorf("got %v", err)
	}
}

func TestMySQLIsNotLetCommitABlockHalfWay(t *testing.T) {
	r := newRig(t, "mysql")
	wantError(t, r.send(route.Do().To(insertA).To("sql:truncate table rejects")), "could commit")
	r.wantPayments()
	r.exec("create procedure commits() begin commit; end")
	wantError(t, r.send(route.Do().To(insertA).To("sql:call commits()")), "the transaction was lost")
}

func TestMistakesAreFoundAtTheStart(t *testing.T) {
	r := newRig(t, "sqlite")
	for uri, want := range map[string]string{
		"sql:":                                   "is empty",
		"sql:select ${body}":                     "never pasted",
		"sql:select '${body}'":                   "never pasted",
		"sql:select :#${bdy}":                    "column 8",
		"sql:select :# from t":                   "not followed by a name",
		"sql:insert into t values (#, #)":        "by name",
		"sql:select 'a":                          "not closed",
		"sql:delete from a; delete from b":       "second statement",
		"sql:commit":                             "route.Transacted",
		"sql:select 1?batch=true":                "batch=true is for",
		"sql:delete from t?outputType=SelectOne": "returns rows",
		"sql:select 1?dataSource=#none":          "nothing is bound",
	} {
		wantError(t, fmt.Errorf("%s: %w", uri, r.run(route.From("direct:in").To(uri))), want)
	}
	wantError(t, r.run(route.From("sql:delete from t returning id").Stop()), "only reads")
	wantError(t, r.run(route.From("sql:select 1?onConsume=delete from t where id = ${body}").Stop()), "option onConsume")
}

func TestAStateInMemoryNeedsADatabaseBesideIt(t *testing.T) {
	inMemory := memory.New()
	defer inMemory.Close()
	wantError(t, route.NewEngine(inMemory, route.WithComponents(sql.New())).Send(t.Context(), insertA, nil), "not in a database")
}
