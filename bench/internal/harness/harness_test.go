package harness

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"
)

func scored(name string, count int, peakMiB int64, seconds ...float64) score {
	s := score{Contender: Contender{Name: name, Label: name}}
	for _, took := range seconds {
		s.samples = append(s.samples, sample{count: count, seconds: took, peakKiB: peakMiB << 10})
	}
	return s
}

func outcomeWith(targets ...Target) Outcome {
	return Outcome{Workload: Workload{Name: "work", Title: "Work & <more>", Unit: "files", Targets: targets}, count: 1000, scores: []score{
		scored("caravan", 1000, 20, 9, 1, 2), scored("camel", 100, 150, 2, 2, 2), scored("caravan-locked", 1000, 20, 7.4),
	}}
}

func TestTargetsAreJudgedByMedianRates(t *testing.T) {
	for _, c := range []struct {
		target   Target
		measured string
		met      bool
	}{
		{Times(10, "camel"), "10.0x", true},
		{Times(10.1, "camel"), "10.0x", false},
		{UnderMiB(21), "20.0 MiB", true},
		{UnderMiB(20), "20.0 MiB", false},
		{TenthOfMemory("camel"), "1/7.50", false},
		{OnePeriodMore("caravan-locked", 5*time.Second), "5.40 s more", true},
		{OnePeriodMore("caravan-locked", 4*time.Second), "5.40 s more", false},
		{Either(Times(11, "camel"), UnderMiB(21)), "10.0x; 20.0 MiB", true},
		{Either(Times(1, "absent"), UnderMiB(20)), "20.0 MiB", false},
	} {
		if v, ran := c.target.judge(outcomeWith()); !ran || v.measured != c.measured || v.met != c.met {
			t.Errorf("got %+v, want %s and %t", v, c.measured, c.met)
		}
	}
}

func TestOnlyARequiredTargetFailsTheRun(t *testing.T) {
	if err := MissedRequirements([]Outcome{outcomeWith(UnderMiB(1), UnderMiB(30).Required(), Times(1, "absent").Required())}); err != nil {
		t.Error(err)
	}
	if MissedRequirements([]Outcome{outcomeWith(UnderMiB(1).Required())}) == nil {
		t.Error("a required target was missed with no error")
	}
}

func TestTheReportStatesSharesSpreadsAndMisses(t *testing.T) {
	report := (&Runner{Scratch: t.TempDir()}).Markdown(t.Context(), []Outcome{outcomeWith(Times(20, "camel"))})
	for _, want := range []string{"| 20x camel | 10.0x | **No** |", "| caravan | 2.00 | 500 | 111 to 1,000 | 20 |", "| camel | 2.00 for 100 | 50.0 |"} {
		if !strings.Contains(report, want) {
			t.Errorf("%q is not in:\n%s", want, report)
		}
	}
}

func TestTheChartIsXMLWithBarsInProportion(t *testing.T) {
	var chart struct {
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"g>g>rect"`
	}
	if err := xml.Unmarshal([]byte(Chart([]Outcome{outcomeWith()})), &chart); err != nil {
		t.Fatal(err)
	}
	if len(chart.Bars) != 3 || chart.Bars[0].Width != 10*chart.Bars[1].Width {
		t.Errorf("the bars are %v", chart.Bars)
	}
}

func TestFiltersChooseByPatternAndRefuseWhatMatchesNothing(t *testing.T) {
	all := []Workload{
		{Name: "split", Contenders: []Contender{{Name: "caravan"}, {Name: "camel"}, {Name: "camel-default"}}},
		{Name: "backlog", OnRequest: true, Contenders: []Contender{{Name: "caravan"}}},
	}
	for filters, want := range map[[2]string]string{
		{"", ""}:                "split caravan camel camel-default",
		{"*", "caravan"}:        "split caravan backlog caravan",
		{"split,back*", "cam*"}: "split camel camel-default",
		{"splat", ""}:           `no workload matches "splat"; there are: backlog, split`,
		{"backlog", "camel"}:    `no contender matches "camel"; there are: caravan`,
	} {
		chosen, err := Select(all, filters[0], filters[1])
		var got []string
		if err != nil {
			got = append(got, err.Error())
		}
		for _, w := range chosen {
			got = append(got, w.Name)
			for _, c := range w.Contenders {
				got = append(got, c.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", filters, got, want)
		}
	}
}
