package simple_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/simple"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func holds(t failer, text string, ex *caravan.Exchange) bool {
	t.Helper()
	predicate, err := simple.CompilePredicate(text, env)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	result, err := predicate(ex)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return result
}

// wantTruths takes one predicate a line, after "yes" or "no".
func wantTruths(t *testing.T, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		want, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if holds(t, text, sample()) != (want == "yes") {
			t.Errorf("%s: want %s", text, want)
		}
	}
}

func TestEquality(t *testing.T) {
	wantTruths(t, `
		yes ${header.x} == 'a'
		yes "a" == ${header.x}
		no  ${header.x} == 'A'
		yes ${header.x} != 'A'
		yes ${header.x} =~ 'A'
		no  ${header.x} !=~ 'A'
		yes ${header.title} == 'Hello ${header.missing}World'
		yes ${header.n} == '5'
		no  ${header.n} == 'five'
		yes ${header.digits} == 7
		yes ${header.digits} == '07'
		no  ${header.digits} equals '07'
		yes ${header.digits} equals 007
		no  '12e3' == '12000'
		yes ${header.yes} == true
		yes ${header.yes} == 'TRUE'
		no  ${header.yes} == 1
		yes ${header.missing} == null
		yes ${header.nil} == null
		no  ${header.missing} == ''
		no  ${header.empty} == null
		yes ${header.broken} != null
		yes ${header.bytes} == 'abc'
		yes ${header.stream} == 'a needle here'
		yes ${body.side} == 'debit'
		yes ${body.side} == 1
		yes ${body.side} =~ 'DEBIT'
		yes ${header.list} == ${header.list}
		no  ${header.list} == 'a'
		no  ${header.list} =~ 'a'
		yes ${header.when} == '2024-03-09T05:05:07.042Z'
		no  ${header.when} == 'soon'`)
}

func TestOrderIsExact(t *testing.T) {
	wantTruths(t, `
		yes ${header.n} > 4
		no  ${header.n} > 5
		yes ${header.n} >= 5
		yes ${header.n} < 5.000000000000000000001
		yes ${header.n} <= '10'
		yes ${header.n} > -6
		yes '9' < '10'
		yes '-10' < '-9.5'
		yes '-0.0' == '0'
		yes ${header.x} < 'b'
		yes ${header.padded} > 11
		no  ${header.account} == 123456789012345678902
		yes ${header.account} < '123456789012345678902'
		yes ${header.amount} == 1000.1
		yes ${header.amount} > 999.99
		yes ${header.float} == 0.10
		yes ${header.huge} > 18446744073709551614
		yes ${header.json} == 1500
		yes ${header.big} == 1180591620717411303424
		yes ${body.amount} >= 1250
		yes ${body.posted} < ${date:header.Last-Modified}
		yes ${file:modified} < ${date:now}
		yes ${header.n}++ > 5
		no  ${header.missing} < 5
		no  ${header.missing} >= null`)
}

func TestTextAndListOperators(t *testing.T) {
	wantTruths(t, `
		yes ${header.title} contains 'o W'
		no  ${header.title} contains 'world'
		yes ${header.title} ~~ 'world'
		no  ${header.title} !~~ 'world'
		yes ${header.stream} contains 'needle'
		yes ${header.stream} ~~ 'NEEDLE'
		yes ${header.list} contains 2
		no  ${header.list} contains '1 2'
		yes ${header.map} contains 'k'
		yes ${body.addenda} ~~ 'X'
		no  ${header.missing} contains ''
		yes ${header.missing} !contains 'a'
		yes ${header.title} startsWith 'Hello'
		yes ${header.title} !startsWith 'World'
		yes ${header.title} endsWith 'World'
		yes ${header.digits} startsWith 00
		yes ${header.digits} regex '\d{3}'
		no  ${header.digits} regex '0|7'
		yes ${header.digits} regex '0|007'
		yes ${header.digits} !regex '\d'
		yes ${header.n} regex ${properties:pattern}
		yes 'C:\ ' regex 'C:\\t? '
		no  ${header.missing} regex '.*'
		yes ${header.x} in 'b,a'
		yes ${header.x} in 'b, a'
		yes ${header.x} !in 'ab,c'
		yes ${header.empty} in ',,a'
		yes ${header.digits} in 5,6,7
		yes 2 in ${header.list}
		yes 'World' !in ${header.title}
		no  ${header.missing} in 'a,'
		no  ${header.x} in ${header.missing}
		yes ${header.n} range '5..9'
		yes ${header.n} range -1..5
		yes ${header.n} !range '5.01..9'
		yes ${header.digits} range '${header.n}..10'
		no  ${header.missing} range '1..9'`)
}

func TestIsKnowsGoAndJavaNames(t *testing.T) {
	wantTruths(t, `
		yes ${header.x} is 'string'
		yes ${header.x} is 'java.lang.String'
		yes ${header.n} !is 'String'
		yes ${header.n} is 'int'
		no  ${header.n} is 'int64'
		yes ${file:size} is 'Long'
		yes ${header.float} is 'Number'
		yes ${header.bytes} is 'byte[]'
		no  ${header.bytes} is 'List'
		yes ${header.list} is 'java.util.List'
		yes ${header.list} is '[]int'
		yes ${header.map} is 'map[string]any'
		yes ${header.stream} is 'java.io.InputStream'
		yes ${header.when} is 'time.Time'
		yes ${body} is 'simple_test.entry'
		no  ${body} is '*simple_test.entry'
		yes ${header.bare} is 'simple_test.entry'
		yes ${header.failure} is 'fs.PathError'
		no  ${header.missing} is 'Object'`)
}

func TestConditionsGoFromLeftToRightAndStopEarly(t *testing.T) {
	wantTruths(t, `
		no  true || true && false
		yes false && true || true
		yes true || ${true && false}
		yes ${header.n} > 1 && ${header.n} < 9 && ${header.x} == 'a'
		yes ${header.n > 1 && header.x in 'a,b'}
		yes ${header.yes} || ${header.broken} == 'a'
		no  ${header.no} && ${header.broken} == 'a'
		yes !${header.no} && !${header.missing}
		yes ${!header.no}
		yes ${header.x} == 'a && b' || ${header.x} == ${header.missing} ?: 'a'
		yes ${header.x}
		yes ${header.zero}
		yes ${header.stream}
		no  ${header.empty}
		no  ${header.none}
		no  'False'`)
}

func TestAPredicateMaySpanLines(t *testing.T) {
	if !holds(t, "\n\t${header.n} == 5\n\t&& ${header.x} == 'a'\n", sample()) {
		t.Error("it does not hold")
	}
}

func TestDecimalsCompareAsExactFractionsDo(t *testing.T) {
	number := rapid.StringMatching(`-?[019]{1,22}(\.[019]{1,22})?`)
	rapid.Check(t, func(t *rapid.T) {
		a := number.Draw(t, "a")
		b := rapid.OneOf(number, rapid.SampledFrom([]string{a, a + "0", a + "1"})).Draw(t, "b")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		order := x.Cmp(y)
		bodies := []any{a}
		if x.IsInt() && x.Num().IsInt64() {
			bodies = append(bodies, x.Num().Int64())
		}
		for operator, want := range map[string]bool{"==": order == 0, "!=": order != 0, "<": order < 0, ">=": order >= 0} {
			for _, body := range bodies {
				for _, right := range []string{b, "'" + b + "'"} {
					if holds(t, fmt.Sprintf("${body} %s %s", operator, right), caravan.NewExchange(body)) != want {
						t.Fatalf("%#v %s %s is not %v", body, operator, right, want)
					}
				}
			}
		}
	})
}

func TestAnyTextPassesThroughUnchanged(t *testing.T) {
	template, err := simple.Compile("<${body}|${header.missing ?: '${body}'}>", env)
	if err != nil {
		t.Fatal(err)
	}
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"${", "}", "${body}", `\n`, "'", " ?: ", "{{x}}"}))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		ex := caravan.NewExchange(text)
		if got, err := template.Evaluate(ex); got != "<"+text+"|"+text+">" {
			t.Fatalf("got %q, %v", got, err)
		}
		if !holds(t, "${body} == '${body}'", ex) {
			t.Fatalf("it differs from itself")
		}
	})
}

var hotPredicates = []string{
	"${header.x} == 'a'",
	"${header.x} == 'b'",
	"${header.n} > 3 && ${header.x} in 'c,b,a'",
	"${header.n} range '0..5000'",
	"${header.amount} > 999.99",
	"${body} startsWith '6'",
}

func smallExchange(body any) *caravan.Exchange {
	ex := caravan.NewExchange(body)
	ex.SetHeader("x", "a")
	ex.SetHeader("n", 5000)
	ex.SetHeader("amount", "1000.10")
	return ex
}

func TestCommonPredicatesAllocateNothing(t *testing.T) {
	ex := smallExchange("622")
	for _, text := range hotPredicates {
		predicate, err := simple.CompilePredicate(text, env)
		if err != nil {
			t.Fatal(err)
		}
		if allocations := testing.AllocsPerRun(100, func() { _, _ = predicate(ex) }); allocations > 0 {
			t.Errorf("%s allocates %v times", text, allocations)
		}
	}
}

func benchmark(b *testing.B, text string, expression func() error) {
	b.Run(text, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := expression(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkPredicate(b *testing.B) {
	ex := smallExchange("622")
	for _, text := range hotPredicates {
		predicate, err := simple.CompilePredicate(text, env)
		if err != nil {
			b.Fatal(err)
		}
		benchmark(b, text, func() error { _, err := predicate(ex); return err })
	}
}

func BenchmarkTemplate(b *testing.B) {
	ex := smallExchange(entry{Amount: 1250})
	for _, text := range []string{"${header.x}", "${body.amount > 1000}", "Got ${header.x} for ${header.amount}", "${date:now:yyyyMMdd}"} {
		template, err := simple.Compile(text, env)
		if err != nil {
			b.Fatal(err)
		}
		benchmark(b, text, func() error { _, err := template.Evaluate(ex); return err })
	}
}
