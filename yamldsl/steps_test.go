package yamldsl_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/achtest"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

const (
	show    = `{to: "mock:out"}`
	each    = `steps: [{to: "mock:part"}]`
	fail    = `{throwException: {exceptionType: java.io.IOException, message: "no ${body}"}}`
	joining = `aggregationStrategy: "#class:org.apache.camel.processor.aggregate.StringAggregationStrategy"`
)

type stepCase struct{ name, steps, bodies, want string }

// runCases takes bodies and results with " | " between them.
func runCases(t *testing.T, cases []stepCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, "two", "2", "yes", "true", "name", "kind")
			r.Bind("upper", caravan.Map(func(_ context.Context, text string) (string, error) { return strings.ToUpper(text), nil }))
			r.Bind("length", route.FromBody(func(text string) int { return len(text) }))
			r.with(in(c.steps) + `- from: {uri: "direct:bang", steps: [{setBody: {simple: "${body}!"}}]}`)
			for body := range strings.SplitSeq(c.bodies, " | ") {
				r.send(body)
			}
			r.want(strings.Split(c.want, " | ")...)
		})
	}
}

func TestEachStepDoesWhatCamelsDoes(t *testing.T) {
	runCases(t, []stepCase{
		{"short and long forms", `{to: "mock:a"}, {to: {uri: "mock:b"}}, {to: {uri: mock, parameters: {name: c}}}`, "x", "a=x | b=x | c=x"},
		{"disabled", `{to: {uri: "mock:a", disabled: "{{yes}}"}}, {to: {uri: "mock:b", disabled: false}}`, "x", "b=x"},
		{"headers", `{setHeaders: {headers: [{name: a, constant: 007}, {name: "{{name}}", simple: "${header.a}!"}]}}, {removeHeader: a},
			{setBody: {simple: "${header.a}-${header.kind}"}}, ` + show, "x", "out=-007!"},
		{"removeHeaders", `{setHeader: {name: a1, constant: x}}, {setHeader: {name: a2, constant: y}}, {removeHeaders: {pattern: "a*", excludePattern: a2}},
			{transform: {simple: "${header.a1}${header.a2}"}}, ` + show, "x", "out=y"},
		{"properties and variables", `{setProperty: {name: p, constant: 1}}, {setVariables: {variables: [{name: v, exchangeProperty: p}]}}, {removeProperty: p},
			{setBody: {variable: v}}, ` + show + `, {removeVariable: v}, {setBody: {simple: "${exchangeProperty.p}${variable.v}"}}, ` + show, "x", "out=1 | out="},
		{"filter and stop", `{filter: {simple: "${body} > 1", steps: [{stop: {}}]}}, ` + show, "1 | 2", "out=1"},
		{"choice", `{choice: {when: [{disabled: true, constant: true, steps: [{to: "mock:never"}]}, {expression: {simple: {expression: "${body} == 'a'"}}, steps: [{to: "mock:a"}]}],
			otherwise: {steps: [{to: "mock:rest"}]}}}`, "a | b", "a=a | rest=b"},
		{"beans", `{bean: upper}, {process: {ref: "#bean:upper"}}, ` + show + `, {setBody: {ref: length}}, ` + show, "abc", "out=ABC | out=3"},
		{"split with a strategy", `{split: {simple: "${body}", delimiter: ";", ` + joining + `, steps: [{to: "direct:bang"}]}}, ` + show, "1;2,3", "out=1!2,3!"},
		{"multicast", `{multicast: {` + joining + `, steps: [{to: "direct:bang"}, {pipeline: {steps: [{bean: upper}, {to: "direct:bang"}]}}]}}, ` + show, "a", "out=a!A!"},
		{"recipientList", `{recipientList: {simple: "mock:a;mock:${body}", delimiter: ";"}}`, "b", "a=b | b=b"},
		{"routingSlip", `{routingSlip: "direct:bang,mock:${body}"}`, "b", "b=b!"},
		{"dynamicRouter", `{setHeader: {name: next, constant: "direct:bang"}}, {dynamicRouter: {header: none}}, {enrich: {header: next}}, ` + show, "a", "out=a!"},
		{"toD", `{toD: "mock:${body}"}, {toD: {uri: mock, parameters: {name: "x${body}"}}}`, "a", "a=a | xa=a"},
		{"wireTap", `{wireTap: {uri: "mock:tap"}}`, "a", "tap=a"},
		{"loop", `{loop: {constant: "{{two}}", steps: [{to: "direct:bang"}]}}, {loop: {doWhile: true, simple: "${body} != 'a!!!'", steps: [{to: "direct:bang"}]}}, ` + show, "a", "out=a!!!"},
		{"weighted", `{loadBalance: {weightedLoadBalancer: {distributionRatio: "2,0,1", roundRobin: true}, steps: [{to: "mock:a"}, {to: "mock:b"}, {to: "mock:a"}]}}`, "1 | 2 | 3", "a=1 | a=2 | a=3"},
		{"failover", `{loadBalance: {failoverLoadBalancer: {exception: [java.io.IOException]}, steps: [` + fail + `, {to: "mock:b"}]}}`, "1", "b=1"},
		{"doTry with keys", `{doTry: {steps: [` + fail + `], doCatch: [{exception: [java.lang.RuntimeException], steps: [{to: "mock:never"}]},
			{exception: [java.io.IOException], steps: [{setBody: {simple: "${exception.message}"}}]}], doFinally: {steps: [{to: "mock:last"}]}}}, ` + show, "a", "last=no a | out=no a"},
		{"doTry with steps", `{doTry: {steps: [` + fail + `, {doCatch: {exception: [java.lang.Exception], onWhen: {simple: "${body} == 'a'"}, steps: [{to: "mock:a"}]}},
			{doCatch: {exception: [java.lang.Exception]}}, {doFinally: {steps: [{to: "mock:last"}]}}]}}`, "a | b", "a=a | last=a | last=b"},
		{"validate", `{doTry: {steps: [{validate: {simple: "${body} == 'a'"}}, {doCatch: {exception: [org.apache.camel.ValidationException], steps: [{to: "mock:bad"}]}}]}}`, "a | b", "bad=b"},
		{"circuitBreaker", `{circuitBreaker: {resilience4jConfiguration: {minimumNumberOfCalls: 1, slidingWindowSize: 1}, steps: [{to: "mock:try"}, ` + fail + `],
			onFallback: {steps: [{to: "mock:fallback"}]}}}`, "a | b", "try=a | fallback=a | fallback=b"},
		{"idempotentConsumer", `{idempotentConsumer: {simple: "${body}", ` + each + `}}`, "a | b | a", "part=a | part=b"},
		{"convertBodyTo", `{convertBodyTo: java.lang.Integer}, ` + show, "007", "out=7"},
	})
}

func TestEachLanguageGivesCamelsAnswer(t *testing.T) {
	const order = `{"total":5,"lines":[{"n":1},{"n":2}]}`
	runCases(t, []stepCase{
		{"a constant is trimmed", `{setBody: {constant: " a "}}, ` + show + `, {setBody: {constant: {expression: " a ", trim: false}}}, ` + show, "x", "out=a | out= a "},
		{"a Boolean is a condition", `{setBody: {simple: {expression: "${body} == 'a'", resultType: java.lang.Boolean}}}, ` + show, "a | b", "out=true | out=false"},
		{"a result type converts", `{setBody: {constant: {expression: "010", resultType: int}}}, ` + show, "x", "out=10"},
		{"a token is a pattern", `{split: {tokenize: '\|', ` + each + `}}, {split: {tokenize: {token: '\d+'}, ` + each + `}}`, "a|b12c", "part=a | part=b12c | part=a|b | part=c"},
		{"lines in groups", `{split: {tokenize: {token: '\n', skipFirst: true, group: "{{two}}", groupDelimiter: "+"}, ` + each + `}}`, "h\n1\n2\n3", "part=1+2 | part=3"},
		{"tokens of XML", `{split: {tokenize: {token: b, xml: true}, ` + each + `}}`, "<a><b>1</b></a>", "part=<b>1</b>"},
		{"an element is XML unless it has a type", `{setHeader: {name: a, xpath: /a/b}}, {setHeader: {name: b, xpath: {expression: /a/b, resultType: String}}},
			{setBody: {simple: "${header.a} ${header.b}"}}, ` + show, "<a><b>1</b></a>", "out=<b>1</b> 1"},
		{"namespaces", `{filter: {xpath: {expression: "/s:a/t:b = 1", namespace: [{key: s, value: "urn:s"}, {key: t, value: "urn:s"}]}, ` + each + `}}`,
			`<a xmlns="urn:s"><b>1</b></a> | <a><b>1</b></a>`, `part=<a xmlns="urn:s"><b>1</b></a>`},
		{"a filter tests an object itself", `{filter: {jsonpath: "$[?(@.total > 1)]", ` + each + `}}`, order + ` | {"total":0,"old":{"total":9}}`, "part=" + order},
		{"and an inner object", `{filter: {jsonpath: "$.a[?(@.n == 1)]", ` + each + `}}`, `{"a":{"n":1}} | {"a":{"b":{"n":1}}}`, `part={"a":{"n":1}}`},
		{"and the elements of an array", `{split: {jsonpath: "$.lines[?(@.n > 1)]", ` + each + `}}`, order, `part={"n":2}`},
		{"a missing member fails unless suppressed", `{doTry: {steps: [{setBody: {jsonpath: $.no}}, {doCatch: {exception: [java.lang.Exception], steps: [{to: "mock:failed"}]}}]}},
			{setBody: {jsonpath: {expression: $.no, suppressExceptions: true}}}, ` + show, "{}", "failed={} | out=<nil>"},
		{"unpackArray", `{setBody: {jsonpath: {expression: "$.lines[?(@.n > 1)].n", unpackArray: true}}}, ` + show, order, "out=2"},
	})
}

func TestEachFormatReadsAndWrites(t *testing.T) {
	const (
		parts   = `{split: {simple: "${body}", steps: [{marshal: {json: {}}}, {to: "mock:part"}]}}`
		columns = `{columns: [{name: who, length: 3}, {name: net cents, length: 4, type: integer}, {name: rate, length: 3, decimals: 1}]}`
	)
	sample, _ := achtest.Bytes(achtest.Spec{Seed: 1, Entries: 2})
	runCases(t, []stepCase{
		{"csv gives lists by default", `{unmarshal: {csv: {}}}, {split: {simple: "${body}", steps: [{setBody: {simple: "${body[1]}"}}, {to: "mock:part"}]}}`, "a,b\n1,2", "part=b | part=2"},
		{"csv as maps", `{unmarshal: {csv: {useMaps: true, delimiter: ";"}}}, ` + parts, "a;b\n1;2", `part={"a":"1","b":"2"}`},
		{"csv with other names", `{unmarshal: {csv: {header: "x,y", skipHeaderRecord: true}}}, ` + parts, "a,b\n1,2", `part={"x":"1","y":"2"}`},
		{"csv is written with CRLF and no header", `{unmarshal: {json: {}}}, {marshal: {csv: {}}}, ` + show, `[{"a":1,"b":2}]`, "out=1,2\r\n"},
		{"csv is written with its header", `{unmarshal: {json: {}}}, {marshal: {csv: {header: "b,a", recordSeparator: '\n'}}}, ` + show, `[{"a":1,"b":2}]`, "out=b,a\n2,1\n"},
		{"json sets its type", `{unmarshal: {json: {library: Jackson}}}, {marshal: {json: {}}}, {setBody: {header: Content-Type}}, ` + show, `{}`, "out=application/json"},
		{"no body is allowed", `{setBody: {header: none}}, {unmarshal: {allowNullBody: true, json: {}}}, ` + show, "x", "out=<nil>"},
		{"gzip keeps the name", `{setHeader: {name: CamelFileName, constant: a.txt}}, {marshal: {gzipDeflater: {}}}, {setProperty: {name: n, header: CamelFileName}},
			{unmarshal: {gzipDeflater: {}}}, {setBody: {simple: "${exchangeProperty.n} ${body}"}}, ` + show, "x", "out=a.txt x"},
		{"zip", `{marshal: {zipFile: {}}}, {split: {zipFile: {}, ` + each + `}}, {unmarshal: {zipFile: {usingIterator: true}}}, {split: {simple: "${body}", ` + each + `}}`, "x", "part=x | part=x"},
		{"soap", `{marshal: {soap: {version: 1.2}}}, {unmarshal: {soap: {version: "1.2"}}}, {setBody: {xpath: "string(/*)"}}, ` + show, "<a>1</a>", "out=1"},
		{"fixed width", `{unmarshal: {fixedWidth: ` + columns + `}}, ` + parts + `, {marshal: {fixedWidth: ` + columns + `}}, ` + show,
			"ab 0012345", `part={"who":"ab","net cents":12,"rate":"34.5"}` + " | out=ab 0012345\n"},
		{"ach", `{unmarshal: {ach: {}}}, {split: {simple: "${body}", steps: [{setBody: {simple: "${body.batch.secCode}"}}, {to: "mock:part"}]}}`, string(sample), "part=PPD | part=PPD"},
		{"rows", `{split: {csv: {}, steps: [{setBody: {simple: "${body.b}"}}, {to: "mock:part"}]}}`, "a,b\n1,2", "part=2"},
		{"JSON lines", `{split: {json: {lines: true}, ` + each + `}}`, "{\"a\":1}\n2", `part={"a":1} | part=2`},
		{"elements", `{split: {expression: {xml: b}, ` + each + `}}`, "<a><b/></a>", "part=<b/>"},
	})
}

func TestWaitsTakeTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).with(in(`{throttle: {constant: 1, mode: ConcurrentRequests}}, {delay: {constant: 1000}}, ` + show))
		start := time.Now()
		var senders sync.WaitGroup
		for range 3 {
			senders.Go(func() { r.send("x") })
		}
		senders.Wait()
		if took := time.Since(start); took != 3*time.Second {
			t.Errorf("three messages took %v: the throttle does not cover the delay after it", took)
		}

		r = newRig(t).with(in(`{timeout: {after: 1s, steps: [{delay: {constant: 1m}}]}}`))
		if err := r.Send(t.Context(), "direct:in", "x"); !errors.Is(err, route.ErrTimeout) {
			t.Errorf("got %v, want a timeout", err)
		}
	})
}

func TestGroupsAndSequencesAreHeldAndReleased(t *testing.T) {
	for name, c := range map[string]struct{ step, want string }{
		"aggregate": {`{aggregate: {correlationExpression: {constant: all}, aggregationStrategy: "#plus", completionSize: 2, forceCompletionOnStop: true, ` + each + `}}`,
			"part=3+1 part=2"},
		"resequence": {`{resequence: {simple: "${body}", batchConfig: {batchSize: 3, reverse: true}, ` + each + `}}`, "part=3 part=2 part=1"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "a.txt"), []byte("3\n1\n2"), 0o644); err != nil {
				t.Fatal(err)
			}
			r := newRig(t, "dir", dir).with(`
- from: {uri: file, parameters: {directoryName: "{{dir}}", readLock: none}, steps: [{split: {lines: {}, steps: [` + c.step + `]}}]}
- beans: [{name: plus, type: org.apache.camel.processor.aggregate.StringAggregationStrategy, properties: {delimiter: +}}]`)
			if _, err := r.RunOnce(t.Context()); err != nil {
				t.Fatal(err)
			}
			r.want(strings.Fields(c.want)...)
		})
	}
}

func TestPollEnrichTakesAFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.txt"), []byte("rates"), 0o644); err != nil {
		t.Fatal(err)
	}
	newRig(t, "dir", dir).with(in(`{pollEnrich: {constant: "file:{{dir}}?readLock=none"}}, `+show+
		`, {poll: {uri: "file:{{dir}}/none", timeout: 0}}, `+show)).send("x").want("out=rates", "out=<nil>")
}

func TestTransactedCoversItsWholeListOnTheOnlyDataSource(t *testing.T) {
	dir := t.TempDir()
	db, err := sql.Open("sqlite", filepath.Join(dir, "other.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	st, err := sqlite.Open(filepath.Join(dir, "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer st.Close()
	if _, err := db.ExecContext(t.Context(), "create table seen (what text)"); err != nil {
		t.Fatal(err)
	}
	insert := func(what string) string {
		return `{to: "sql:insert into seen values ('` + what + ` ' || :#${body})"}, `
	}
	r := newRigOn(t, st, "dir", filepath.ToSlash(dir)).with(
		in(insert("outside")+`{pipeline: {steps: [`+insert("before")+`{transacted: {}}, `+insert("after")+`{filter: {simple: "${body} == 'bad'", steps: [{to: "sql:insert into missing values (1)"}]}}]}}`)+
			`- onException: {exception: [java.sql.SQLException], handled: {constant: true}, steps: [{to: "mock:failed"}]}`,
		`- beans: [{name: db, type: org.sqlite.SQLiteDataSource, properties: {url: "jdbc:sqlite:{{dir}}/other.db"}}]`)
	defer func() { _ = r.Bound()["db"].(*sql.DB).Close() }()

	r.send("good", "bad").want("failed=bad")

	var rows string
	if err := db.QueryRowContext(t.Context(), "select group_concat(what) from seen").Scan(&rows); rows != "outside good,before good,after good,outside bad" {
		t.Errorf("the table has %q: %v", rows, err)
	}
}

func TestARepositoryBeanIsSharedByItsSteps(t *testing.T) {
	for _, class := range []string{"org.apache.camel.support.processor.idempotent.MemoryIdempotentRepository", "caravan.IdempotentRepository"} {
		newRig(t).with(in(`{idempotentConsumer: {idempotentRepository: keys, simple: "${body}", `+each+`}}, {idempotentConsumer: {idempotentRepository: "#keys", constant: b, steps: [`+show+`]}}`)+
			`- beans: [{name: keys, type: "#class:`+class+`"}]`).send("b", "a", "a").want("part=b", "part=a")
	}
}
