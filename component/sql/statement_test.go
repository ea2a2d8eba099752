package sql

import (
	"bufio"
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/sqldb"
	"github.com/caravan/caravan/simple"
)

func compile(text string) (caravan.Expression, error) { return simple.Compile(text, simple.Env{}) }

func TestParametersAreFoundByEachDatabasesRules(t *testing.T) {
	for _, test := range []struct {
		kind       sqldb.Kind
		text, want string
	}{
		{sqldb.PostgreSQL, `select :#a::int, :#${header.b}, :#a`, `select $1::int, $2, $3`},
		{sqldb.PostgreSQL, `select $x$ ' :#a $x$, $$:#a$$, '\', :#b, E'\' :#c', j #> :#d`, `select $x$ ' :#a $x$, $$:#a$$, '\', $1, E'\' :#c', j #> $2`},
		{sqldb.PostgreSQL, `select /* /* */ :#a */ ":#b", :#c;`, `select /* /* */ :#a */ ":#b", $1;`},
		{sqldb.MySQL, "select '\\' :#a', `:#b`, 1--:#c # :#d\n, :#e -- :#f", "select '\\' :#a', `:#b`, 1--? # :#d\n, ? -- :#f"},
		{sqldb.SQLite, "select [:#a], '\\', /* /* */ :#b --:#c", "select [:#a], '\\', /* /* */ ? --:#c"},
	} {
		s, err := parseStatement(test.text, test.kind, compile)
		if err != nil || s.text != test.want {
			t.Errorf("%s: got %+v, %v", test.text, s, err)
		}
	}
}

func TestAWriteBehindWithIsNotReadOnly(t *testing.T) {
	for text, want := range map[string]bool{
		"with a as (select replace(x, 'a', 'b') from t for update) select * from a": true,
		"with a as (delete from t returning x) select * from a":                     false,
		"with a as (select 1) replace into t select * from a":                       false,
	} {
		if s, err := parseStatement(text, sqldb.PostgreSQL, compile); err != nil || s.readOnly() != want {
			t.Errorf("%s: want %v; error %v", text, want, err)
		}
	}
}

func FuzzAStatementIsCutAtItsParametersAndNowhereElse(f *testing.F) {
	f.Add("select :#a, ':#b', :#in:${header.c} /* d */ $e$ f $e$ -- g")
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []sqldb.Kind{sqldb.SQLite, sqldb.PostgreSQL, sqldb.MySQL} {
			s, err := parseStatement(text, kind, compile)
			if err != nil {
				continue
			}
			var joined strings.Builder
			for i, p := range s.parameters {
				joined.WriteString(s.pieces[i] + p.label)
			}
			if got := joined.String() + s.pieces[len(s.parameters)]; got != text {
				t.Errorf("%s: got %q", kind, got)
			}
			_ = s.returnsRows()
		}
	})
}

func TestValuesSurviveTheSpool(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOf(rapid.OneOf(
			rapid.Just[any](nil), rapid.Just[any](json.Number("1.10")), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(),
			rapid.String().AsAny(), rapid.SliceOf(rapid.Byte()).AsAny(),
			rapid.Map(rapid.Int64(), func(n int64) any { return time.Unix(0, n).UTC() }),
		)).Draw(t, "values")
		encoded, err := appendTuple(nil, values)
		if err != nil {
			t.Fatal(err)
		}
		got, err := readTuple(bufio.NewReader(bytes.NewReader(encoded)))
		if diff := cmp.Diff(values, got); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

func TestOnlyAnInsertOfParametersAndConstantsIsMerged(t *testing.T) {
	for text, want := range map[string]string{
		`insert into t values (:#a)`:                                   `t: insert into t values ($1), ($2)`,
		`INSERT INTO s."T" (a, "b") VALUES (:#a::int, 'x)') ; -- note`: `s."T": INSERT INTO s."T" (a, "b") VALUES ($1::int, 'x)'), ($2::int, 'x)')`,
		`insert into t values (now(), :#a, cast(:#${body} as int))`:    `t: insert into t values (now(), $1, cast($2 as int)), (now(), $3, cast($4 as int))`,
		`insert into t values (-1.5, default);`:                        `t: insert into t values (-1.5, default), (-1.5, default)`,

		`insert into t values (:#a) on conflict do nothing`: "",
		`insert into t values ((select max(a) from t))`:     "",
		`insert into t values (next_number(), :#a)`:         "",
		`insert into t values (:#a), (:#b)`:                 "",
		`insert into t select :#a`:                          "",
		`insert /*! ignore */ into t values (:#a)`:          "",
		`update t set a = :#a`:                              "",
	} {
		s, err := parseStatement(text, sqldb.PostgreSQL, compile)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if insert := s.asInsert(text); insert != nil {
			got = insert.Table + ": " + insert.Render(2)
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}
