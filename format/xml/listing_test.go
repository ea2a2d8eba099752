package xml_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/xml"
)

// readings is a body that gives each of its readers in turn.
type readings []io.Reader

func (r *readings) Open() (io.ReadCloser, error) {
	next := (*r)[0]
	*r = (*r)[1:]
	return io.NopCloser(next), nil
}

func TestEachRecordIsCutOutWithTheNamespacesOfItsOwnPlace(t *testing.T) {
	declaration := rapid.SampledFrom([]string{"", ` xmlns:a="1"`, ` xmlns:a="2"`, ` xmlns="3"`})
	filler := rapid.Map(rapid.SampledFrom([]int{0, 1, 511, 700, 3000}), func(n int) string { return strings.Repeat(" ", n) })
	rapid.Check(t, func(rt *rapid.T) {
		document, want := `<all xmlns:z="0">`, []any(nil)
		for range rapid.IntRange(1, 3).Draw(rt, "groups") {
			outer := declaration.Draw(rt, "outer")
			document += "<g" + outer + ">"
			for range rapid.IntRange(1, 3).Draw(rt, "records") {
				own, inherited := declaration.Draw(rt, "own"), outer
				if name, _, _ := strings.Cut(own, "="); strings.HasPrefix(outer, name+"=") {
					inherited = ""
				}
				rest := fmt.Sprintf("%s>%d%s</p>", own, len(want), filler.Draw(rt, "inside"))
				document += filler.Draw(rt, "before") + "<p" + rest
				want = append(want, `<p xmlns:z="0"`+inherited+rest)
			}
			document += "</g>"
		}
		document += "</all>"
		got, err := split(xml.Elements("p"), &readings{strings.NewReader(document), iotest.HalfReader(strings.NewReader(document))})
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			rt.Fatalf("got %.80q and %v, want %.80q", got, err, want)
		}
	})
}

func TestAListingThatOutgrowsMemoryGivesEveryRecord(t *testing.T) {
	const count = 280
	var document strings.Builder
	uri := func(i int) string { return fmt.Sprintf(` xmlns="%04000d"`, i) }
	for i := range count {
		document.WriteString("<g" + uri(i) + "><p/></g>")
	}
	seen := 0
	err := xml.Elements("p").Split(t.Context(), named("<all>"+document.String()+"</all>"), func(part caravan.Part) bool {
		seen++
		return part.Body == "<p"+uri(seen-1)+"/>"
	})
	equal(t, []any{seen, err}, []any{count, nil})
}

func TestASecondReadingThatFallsShortFailsTheSplit(t *testing.T) {
	const document = "<all><p>1</p><p>2</p></all>"
	for want, rest := range map[string]io.Reader{
		"pay.xml: the document has changed while it was read": strings.NewReader(""),
		"pay.xml: " + io.ErrClosedPipe.Error():                iotest.ErrReader(io.ErrClosedPipe),
	} {
		_, err := split(xml.Elements("p"), &readings{strings.NewReader(document), io.MultiReader(strings.NewReader(document[:16]), rest)})
		equal(t, fmt.Sprint(err), want)
	}
}
