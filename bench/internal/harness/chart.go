package harness

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart has no background. Its colours are middle tones, which read on a light page
// and on a dark one; a media query would follow the system's theme and not the page's.
const chartStyle = `text{font:13px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#747d88}` +
	`rect{fill:#8c959f;opacity:.7}.title,.ours text{font-weight:600}.ours text,.ours rect{fill:#1f7de0;opacity:1}`

// The measures of a panel, in pixels.
const (
	panelWidth, labelWidth, longestBar = 450, 150, 130
	lineHeight, barHeight, panelGap    = 20, 13, 20
)

// Chart draws a panel for each workload on which Caravan met a peer, in two columns.
func Chart(outcomes []Outcome) string {
	var panels []Outcome
	for _, o := range outcomes {
		o.scores = slices.DeleteFunc(slices.Clone(o.scores), func(s score) bool { return s.Aside })
		if _, hasOurs := o.find("caravan"); hasOurs && len(o.scores) > 1 {
			panels = append(panels, o)
		}
	}
	var body strings.Builder
	top := 0
	for pair := range slices.Chunk(panels, 2) {
		lines := 0
		for column, o := range pair {
			fmt.Fprintf(&body, "<g transform=\"translate(%d %d)\">\n%s</g>\n", column*panelWidth, top, o.panel())
			lines = max(lines, 1+len(o.scores))
		}
		top += lines*lineHeight + panelGap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Caravan's speed and memory beside its peers'</title>
<style>%s</style>
%s<text y="%d">Longer is faster. Each bar has its median rate and its peak memory, and each panel has a scale of its own.</text>
</svg>
`, 2*panelWidth, top+lineHeight, chartStyle, body.String(), top+barHeight)
}

func (o Outcome) panel() string {
	var b strings.Builder
	fmt.Fprintf(&b, "<text class=\"title\" y=\"%d\">%s <tspan font-weight=\"400\">(%s a second)</tspan></text>\n",
		barHeight, html.EscapeString(o.Title), html.EscapeString(o.Unit))
	fastest := 0.0
	for _, s := range o.scores {
		fastest = max(fastest, s.rate())
	}
	for i, s := range o.scores {
		class, width := "peer", max(longestBar*s.rate()/fastest, 1)
		if s.isCaravan() {
			class = "ours"
		}
		fmt.Fprintf(&b, `<g class="%s" transform="translate(%d %d)"><text x="-8" y="11" text-anchor="end">%s</text>`+
			`<rect width="%.1f" height="%d"/><text x="%.1f" y="11">%s <tspan font-weight="400">· %.0f MiB</tspan></text></g>`+"\n",
			class, labelWidth, (i+1)*lineHeight+4, html.EscapeString(s.Label), width, barHeight, width+6, figure(s.rate()), s.peakMiB())
	}
	return b.String()
}
