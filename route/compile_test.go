package route_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
)

func TestEveryMistakeIsReportedTogetherWithItsLineAndASuggestion(t *testing.T) {
	_, _, top, _ := runtime.Caller(0)
	r := newRig(t).with([]route.Option{route.WithProperties(map[string]string{"bank.host": "h"})},
		route.OnException().RedeliveryPolicyRef("patent"),
		route.From("drect:in").To("mock:out"),
		route.From("direct:process").
			To("log:x?lewel=WARN&maxChars=many").
			To("bean:ledgr").
			To("mock:{{bank.hots}}").
			To("direct:prozess").
			Log("${haeder.name}"))
	r.Bind("patient", errorhandler.RedeliveryPolicy{})
	r.Bind("ledger", failing())

	_, err := r.once()

	compileErr, ok := errors.AsType[*route.CompileError](err)
	if !ok {
		t.Fatalf("got %v, want a CompileError", err)
	}
	want := []struct {
		line int
		text string
	}{
		{2, `nothing is bound as "patent"; did you mean "patient"?`},
		{3, `unknown scheme "drect"; did you mean "direct"?`},
		{5, `option maxChars=many: it must be a whole number`},
		{5, `unknown option "lewel"; did you mean "level"?`},
		{6, `did you mean "ledger"?`},
		{7, `unknown placeholder {{bank.hots}}; did you mean {{bank.host}}?`},
		{8, `did you mean "direct:process"?`},
		{9, `did you mean "header`},
	}
	if len(compileErr.Mistakes) != len(want) {
		t.Fatalf("want %d mistakes, but %v", len(want), err)
	}
	for i, mistake := range compileErr.Mistakes {
		equal(t, "place", fmt.Sprint(filepath.Base(mistake.File), mistake.Line), fmt.Sprint("compile_test.go", top+want[i].line))
		wantText(t, mistake.String(), want[i].text)
	}
}

func TestMistakes(t *testing.T) {
	in := func() *route.Route { return route.From("direct:in") }
	out := func() *route.Block { return route.Do().To("mock:out") }
	ok := func() *route.Route { return in().To("mock:out") }
	endless := route.Do()
	endless.Filter(route.Body(), endless)

	for want, definitions := range map[string][]route.Definition{
		"a definition is nil":          {(*route.Route)(nil)},
		"the route has no steps":       {in()},
		"does not start with a scheme": {in().To("outbox")},
		"as in sftp.New()":             {in().To("sftp://host/dir")},
		"cannot be used in From":       {route.From("mock:in").To("mock:out")},
		"write direct:NAME":            {route.From("direct:").To("mock:out")},
		"has the same source":          {ok(), ok()},
		`has the id "a" too`:           {ok().RouteID("a"), route.From("direct:b").RouteID("a").To("mock:out")},
		"the processor is nil":         {in().Process(nil)},
		"the expression is nil":        {in().SetBody(nil)},
		"the name is empty":            {in().SetHeader("", route.Body())},
		"the block is nil":             {in().Filter(route.Body(), nil)},
		"the block holds itself":       {in().Filter(route.Body(), endless)},
		"it has no branches":           {in().Choice()},
		"after Otherwise":              {in().Choice(route.Otherwise(out()), route.When(route.Body(), out()))},
		"would drop every part":        {in().Split(route.Lines(), route.Do())},
		"is Camel's alone":             {in().To("log:x?stepwise=false")},
		"source is not polled":         {ok().PollDuring("* * * * *", "UTC")},
		"the splitter is nil":          {in().Split(nil, out())},
		"from 1 to 10000":              {in().Split(route.Lines(), out(), route.Parallel(0))},
		"cannot be negative":           {in().Split(route.Lines(), out(), route.FailureLimit(-1))},
		"its block is empty":           {in().IdempotentConsumer(route.Body(), route.Do())},
		"the same kind of key":         {in().IdempotentConsumer(route.Body(), out()).IdempotentConsumer(route.Body(), out())},
		"where idempotent.Repository":  {in().IdempotentConsumer(route.Body(), out(), route.Repository("#number"))},
		"not a processor":              {in().To("bean:number")},
		"both handled and continued":   {ok(), route.OnException().Handled(true).Continued(true)},
		"a matcher was made from nil":  {ok(), route.OnException(errorhandler.Is(nil))},
		"must be 1 or more":            {ok(), route.OnException().BackOffMultiplier(0.5)},
		"in ascending order":           {ok(), route.DefaultErrorHandler().DelayPattern("5:10;1:20")},
		"already an error handler":     {ok(), route.DefaultErrorHandler(), route.DeadLetterChannel("mock:dead")},
		"would never apply":            {ok().ErrorHandler(route.NoErrorHandler()).OnException(route.OnException())},
		"exception clause is nil":      {ok().OnException(nil)},
		`DeadLetterChannel(moc:dead)`:  {ok(), route.DeadLetterChannel("moc:dead")},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, definitions...)
			r.Bind("number", 7)
			wantError(t, r.Check(), nil, "the routes have a mistake:", "_test.go:", want)
		})
	}
}

func TestAnEngineWithNoStateOrNoRoutesDoesNotStart(t *testing.T) {
	wantError(t, route.NewEngine(nil).Run(t.Context()), nil, "the state is nil")
	wantError(t, newRig(t).Run(t.Context()), nil, "no routes")
}

func TestMistakesShowNoSecret(t *testing.T) {
	const secret = "s3cr3t"
	r := newRig(t).with([]route.Option{route.WithProperties(map[string]string{"pw": secret + "{{x}}" + secret, "plain": secret})},
		route.From("sftp://ops:"+secret+"@bank/in?password="+secret).
			To("log:x?pasword=RAW({{plain}})").
			To("log:x?password=RAW("+secret).
			To("log:x?password={{pw}}").
			To("log:x?password="+secret+"%zz").
			To("log:x?password=a&"+secret).
			To("log://ops:"+secret+"/x@bank/in").
			To("log://ops@bank/in&password=RAW({{plain}})").
			To("log:x?level=INFO?password=RAW({{plain}})").
			To("log:ops:{{plain}}@bank/in").
			To("log://ops:123/"+secret+"@bank/in?unknown=1").
			To("log://ops:"+secret+"?x@bank/in"))

	err := r.Check()

	wantError(t, err, nil, "12 mistakes")
	if strings.Contains(err.Error(), secret) {
		t.Errorf("the secret shows in:\n%v", err)
	}
}

func TestSendNamesAMistakeInItsURI(t *testing.T) {
	r := newRig(t, route.From("direct:in").To("mock:out"))
	wantError(t, r.Send(t.Context(), "direct:inn", "x"), nil, `Send(direct:inn): no route starts with From("direct:inn"); did you mean "direct:in"?`)
}

func TestWhatIsAddedLaterTakesEffect(t *testing.T) {
	r := newRig(t, route.From("direct:in").Process(broken(errDown).Process))
	wantError(t, r.send("x"), errDown)

	r.Add(route.DeadLetterChannel("mock:dead"))
	r.mustSend("y")

	r.wantBodies("dead", "y")
	equal(t, "counts", r.Counts()["direct:in"], route.Counts{Failed: 1, DeadLettered: 1})
}
