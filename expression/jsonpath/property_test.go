package jsonpath_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	library "github.com/theory/jsonpath"
	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/expression/jsonpath"
)

func drawDocument(t *rapid.T, depth int) any {
	switch rapid.IntRange(0, min(depth, 2)).Draw(t, "kind") {
	case 0:
		return float64(rapid.IntRange(0, 9).Draw(t, "number"))
	case 1:
		list := make([]any, rapid.IntRange(0, 3).Draw(t, "length"))
		for i := range list {
			list[i] = drawDocument(t, depth-1)
		}
		return list
	}
	object := map[string]any{}
	for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{"A", "a", "b"}), 0, 3).Draw(t, "keys") {
		object[key] = drawDocument(t, depth-1)
	}
	return object
}

func TestAPathFindsWhatTheLibraryAloneDoes(t *testing.T) {
	segment := rapid.StringMatching(`(\.\.)?\[('a'|\*|0|-1|::-1|'b','a','b'|0,\*|\?@\.a|\?@>4|\?@==\$\.a)\]`)
	sorted := func(values []any) (texts []string) {
		for _, value := range values {
			text, _ := json.Marshal(value)
			texts = append(texts, string(text))
		}
		slices.Sort(texts)
		return texts
	}
	rapid.Check(t, func(t *rapid.T) {
		document := map[string]any{"a": drawDocument(t, 1), "b": drawDocument(t, 4)}
		path := "$..*" + strings.Join(rapid.SliceOfN(segment, 0, 2).Draw(t, "segments"), "")
		got, err := jsonpath.New(path).Evaluate(caravan.NewExchange(document))
		if want := sorted(library.MustParse(path).Select(document)); err != nil || !slices.Equal(sorted(got.([]any)), want) {
			t.Fatalf("%s in %v gave %v and %v, want %v", path, document, got, err, want)
		}
	})
}

func TestDescendantsComeInTheOrderOfTheDocument(t *testing.T) {
	got, err := jsonpath.New("$..['b','a']").Evaluate(caravan.NewExchange(`{"z":[{"a":1}],"a":{"b":2,"a":3},"b":4}`))
	if want := `[1 {"b":2,"a":3} 2 3 4]`; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v and %v, want %s", got, err, want)
	}
}
