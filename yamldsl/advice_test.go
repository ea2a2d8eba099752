package yamldsl_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

func TestAFailuresAdviceNamesKeysThatHelp(t *testing.T) {
	for _, c := range []struct{ steps, body, advice, key string }{
		{"{loop: {constant: 3, maxRounds: 2, steps: [{log: x}]}}", "", "and maxRounds allows 2", ""},
		{"{toD: {uri: '${body}', KEY}}", "queue:a", "which allow does not list", "allow: ['queue:a']"},
		{"{split: {csv: {KEY}, steps: [{log: x}]}}", "a;b\n1;2\n", "say which with delimiter", "delimiter: ';'"},
		{"{split: {json: {KEY}, steps: [{log: x}]}}", "{}\n{}\n", "use lines: true", "lines: true"},
		{"{split: {xpath: {expression: /a/c, KEY}, steps: [{log: x}]}}", "<a><b/></a>", "without allowNone", "allowNone: true"},
		{"{split: {jsonpath: {expression: $.c, KEY}, steps: [{log: x}]}}", `{"a":1}`, "without suppressExceptions", "suppressExceptions: true"},
	} {
		t.Run(c.advice, func(t *testing.T) {
			r := newRig(t).with(in(strings.Replace(c.steps, "KEY", "", 1)))
			err := r.Send(t.Context(), "direct:in", c.body)
			if err == nil || !strings.Contains(err.Error(), c.advice) || !strings.Contains(r.logs.String(), c.advice) {
				t.Errorf("got %v, and the log %s", err, &r.logs)
			}
			if c.key != "" {
				newRig(t).with(in(strings.Replace(c.steps, "KEY", c.key, 1))).send(c.body)
			}
		})
	}
}

func TestAdviceIsRewordedOnlyForYAMLAndKeepsItsCause(t *testing.T) {
	r := newRig(t).with(in("{toD: '${body}'}"))
	r.Add(route.From("direct:go").ToD("${body}"))
	for uri, advice := range map[string]string{"direct:in": "which allow ", "direct:go": "which route.Allow "} {
		if err := r.Send(t.Context(), uri, "queue:a"); !errors.Is(err, route.ErrInvalidEndpoint) || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: got %v", uri, err)
		}
	}
}

func TestASplitThatCannotResumeNamesItsKey(t *testing.T) {
	r := newRig(t).with("- errorHandler: {defaultErrorHandler: {redeliveryPolicy: {maximumRedeliveries: 1, redeliveryDelay: 0}}}\n" +
		in(`{circuitBreaker: {steps: [{split: {lines: {}, aggregationStrategy: '#class:org.apache.camel.processor.aggregate.GroupedBodyAggregationStrategy',
			steps: [{validate: {simple: "${body} == 'a' || ${header.CamelRedelivered}"}}]}}]}}`))
	if err := r.Send(t.Context(), "direct:in", "a\nb"); err == nil || !strings.Contains(err.Error(), "give it repeatable: true") {
		t.Errorf("got %v", err)
	}
}

func TestAdviceIsRewordedInAClause(t *testing.T) {
	r := newRig(t).with("- onException: {exception: [java.lang.Exception], steps: [{toD: '${body}'}]}\n" + in("{validate: {constant: false}}"))
	if err := r.Send(t.Context(), "direct:in", "queue:a"); err == nil || strings.Contains(err.Error(), "route.Allow") {
		t.Errorf("got %v", err)
	}
}

func TestARestRouteThatBindsJSONIsPlacedInItsFile(t *testing.T) {
	err := newRig(t).load("- rest: {bindingMode: json, get: [{path: '/{{unset}}', to: 'mock:a'}]}\n")
	if lines := mistakesOf(t, err); !strings.HasPrefix(lines[0], "a.yaml:1:") {
		t.Errorf("got %q", lines)
	}
	err = newRig(t).load("- rest: {bindingMode: json, get: [{path: /a, to: 'mock:a'}, {path: /a, to: 'mock:b'}]}\n")
	if text := err.Error(); strings.Contains(text, ".go:") {
		t.Errorf("got %s", text)
	}
}

func TestWarningsAboutGroupsNameKeys(t *testing.T) {
	const aggregate = `{aggregate: {correlationExpression: {constant: k}, steps: [{log: x}], KEYS,
		aggregationStrategy: '#class:org.apache.camel.processor.aggregate.UseLatestAggregationStrategy'}}`
	synctest.Test(t, func(t *testing.T) {
		st, logs := memory.New(), ""
		defer st.Close()
		for _, step := range []string{
			strings.Replace(aggregate, "KEYS", "completionSize: 3, groupsId: left", 1),
			strings.Replace(aggregate, "KEYS", "completionTimeout: 1s, discardOnCompletionTimeout: true", 1),
			"{resequence: {constant: k, steps: [{log: x}]}}",
		} {
			r := newRigOn(t, st).with(in(step)).send("a", "b")
			if _, err := r.RunOnce(t.Context()); err != nil {
				t.Fatal(err)
			}
			logs += r.logs.String()
		}
		for _, advice := range []string{"see forceCompletionOnStop", "this groupsId", "there is discardOnCompletionTimeout", "there is no allowDuplicates"} {
			if !strings.Contains(logs, advice) {
				t.Errorf("%q is not in %s", advice, logs)
			}
		}
	})
}
