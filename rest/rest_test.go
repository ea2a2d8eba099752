package rest_test

import (
	"context"
	"encoding/xml"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/http"
	"github.com/caravan/caravan/internal/httprig"
	"github.com/caravan/caravan/rest"
	"github.com/caravan/caravan/route"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type item struct {
	XMLName xml.Name `json:"-" xml:"item"`
	Cents   int      `json:"cents" xml:"cents"`
}

const asJSON, asXML = "Content-Type: application/json", "Content-Type: text/xml"

var api = rest.On(httprig.Base+"/api/?maxBodySize=1000", rest.Consumes(rest.JSON, rest.XML), rest.Produces(rest.JSON, rest.XML))

func doubling(runs *atomic.Int32) *route.Route {
	return api.Post("/items", rest.Type[item]()).Process(caravan.Map(func(_ context.Context, in item) (item, error) {
		runs.Add(1)
		return item{Cents: 2 * in.Cents}, nil
	}))
}

func TestBodiesAreBoundInAndOutAsTheClientAsks(t *testing.T) {
	r := httprig.Serve(t, doubling(new(atomic.Int32)),
		api.Get("items").SetBody(route.Constant([]item{{Cents: 1}, {Cents: 2}})),
		api.Delete("/items/{id}").Log("gone"))
	const inJSON, inXML = "{\"cents\":4}\n", xml.Header + "<item><cents>4</cents></item>\n"

	r.Call("POST /api/items", "<item><cents>2</cents></item>", asXML).Is(200, inJSON).With("Vary", "Accept")
	for accept, want := range map[string]string{
		"*/*": inJSON, "application/xml": inXML, "text/xml": inXML, "application/json;q=0.5, application/xml": inXML,
		"application/json;q=0, */*": inXML, "text/html, application/*;q=0.1": inJSON, "text/html, *; q=.2, */*; q=.2": inJSON,
	} {
		r.Call("POST /api/items", `{"cents":2}`, "Content-Type: application/merge-patch+json", "Accept: "+accept).Is(200, want)
	}
	r.Call("GET /api/items", "").Is(200, "[\n{\"cents\":1},\n{\"cents\":2}\n]\n").With("Content-Type", "application/json")
	r.Call("GET /api/items", "", "Accept: application/xml").Has(200, "<list>\n<item><cents>1</cents></item><item>").With("Content-Type", "application/xml")
	r.Call("DELETE /api/items/1", "").Is(204, "")
}

func TestABadRequestIsToldWhyAndNeitherRunsNorIsDeadLettered(t *testing.T) {
	var runs atomic.Int32
	r := httprig.Serve(t, doubling(&runs).RouteID("post"), route.DeadLetterChannel("queue:failed"))

	r.Call("POST /api/items", "{\n\"cents\": \"hush\"}", asJSON).Has(400, "line 2", "cents").Lacks("hush", "127.0.0.1")
	r.Call("POST /api/items", `{"cents": 1`, asJSON).Has(400, "ends too early")
	r.Call("POST /api/items", `{}`, asJSON).Has(400, "cents")
	r.Call("POST /api/items", `[{"cents": 1}]`, asJSON).Has(400, "an array")
	r.Call("POST /api/items", "<item>\n<cents>hush</cents></item>", asXML).Has(400, "line 2", "whole number").Lacks("hush")
	r.Call("POST /api/items", "", asJSON).Has(400, "needs a body")
	r.Call("POST /api/items", "a,b", "Content-Type: text/csv").Has(415, "application/json or application/xml")
	r.Call("POST /api/items", `{"cents": 1}`).Has(415)
	r.Call("POST /api/items", `{"cents": 1}`, asJSON, "Accept: text/html").Has(406)
	r.Call("POST /api/items", strings.Repeat(" ", 1001), asJSON).Has(413)
	r.Call("PUT /api/items", "").Has(405).With("Allow", "POST")
	r.Call("GET /api/other", "").Has(404)
	if counts := r.Counts()["post"]; runs.Load() != 0 || counts.DeadLettered != 0 || counts.Failed != 0 {
		t.Errorf("%d runs, and %+v", runs.Load(), counts)
	}
}

func TestUntypedRoutesCheckTheirBodiesToo(t *testing.T) {
	r := httprig.Serve(t, api.Put("/name").SetBody(route.Simple("Hello ${body[name]}")), api.Patch("/same").Log("seen"))
	r.Call("PUT /api/name", `{"name":"Ann"}`, asJSON).Is(200, "Hello Ann").With("Content-Type", "text/plain; charset=utf-8")
	r.Call("PATCH /api/same", `[1,{"b":2,"a":1}]`, asJSON).Is(200, "[\n1,\n{\"b\":2,\"a\":1}\n]\n")
	r.Call("PATCH /api/same", `[1,{"b"]`, asJSON).Has(400, "column")
	r.Call("PATCH /api/same", `<a><b></a>`, asXML).Has(400, "end tag")
	r.Call("PATCH /api/same", `<a/>`, asXML).Is(204, "")
}

func TestOnlyTheIntendedValueIsShown(t *testing.T) {
	type account struct{ Secret string }
	fail := func(context.Context, *caravan.Exchange) error { return errors.New("no") }
	conflict := func() *route.Clause {
		return route.OnException().Handled(true).SetHeader(caravan.HeaderHTTPResponseCode, route.Constant(409))
	}
	r := httprig.Serve(t,
		api.Get("/wrong", rest.OutType[item]()).SetBody(route.Constant(account{"hush"})),
		api.Get("/pointer", rest.OutType[item]()).SetBody(route.Constant(&item{Cents: 1})),
		api.Get("/clause", rest.OutType[item]()).Process(fail).OnException(conflict().SetBody(route.Constant(map[string]string{"why": "taken"}))),
		api.Post("/clause", rest.Type[item]()).Process(fail).OnException(conflict()),
		api.Post("/queued").To("queue:items"),
		api.Put("/queued", rest.Type[item]()).To("queue:items"))

	r.Call("GET /api/wrong", "").Has(500).Lacks("hush")
	r.Call("GET /api/pointer", "").Is(200, "{\"cents\":1}\n")
	r.Call("GET /api/clause", "").Is(409, "{\"why\":\"taken\"}\n")
	r.Call("POST /api/clause", `{"cents":1}`, asJSON).Is(409, "")
	r.Call("POST /api/queued", `{"cents":1}`, asJSON).Is(202, "")
	r.Call("PUT /api/queued", `{"cents":1}`, asJSON).Is(202, "")
}

func TestWhatCannotBeBoundIsAMistakeAtTheStart(t *testing.T) {
	r := httprig.New(t, nil)
	r.Add(api.Get("/a", rest.Produces("text/csv")), api.Post("/b", rest.Type[[]item]()), api.Get("/c", rest.Produces()))
	err := r.Check()
	for _, want := range []string{"text/csv cannot be bound", "takes a struct", "need a media type"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAMistakeCitesTheLineThatDeclaredIt(t *testing.T) {
	r := httprig.New(t, nil)
	_, file, line, _ := runtime.Caller(0)
	r.Add(api.Get("/a?maxBodySise=1"))
	r.Add(api.Verb("POST", "/b", rest.Produces()).
		To("nowhere:x"))

	compileErr, _ := errors.AsType[*route.CompileError](r.Check())
	if compileErr == nil || len(compileErr.Mistakes) != 3 {
		t.Fatalf("got %v", compileErr)
	}
	for i, mistake := range compileErr.Mistakes {
		if mistake.File != file || mistake.Line != line+1+i {
			t.Errorf("got %v, want line %d", mistake, line+1+i)
		}
	}
}

func TestARefusalOfAPartOrABranchIsNotAnsweredWithSuccess(t *testing.T) {
	refuse := route.Do().ThrowException(http.Refuse(422, "no such account"))
	r := httprig.Serve(t, api.Post("/parts").Split(route.Body(), route.Do().Filter(route.Simple("${body.cents} > 1"), refuse)),
		api.Post("/branches").Multicast(refuse, route.Do().Log("other")))
	r.Call("POST /api/parts", `[{"cents":2},{"cents":1}]`, asJSON).Has(422, "no such account")
	r.Call("POST /api/branches", `{}`, asJSON).Has(422, "no such account")
}
