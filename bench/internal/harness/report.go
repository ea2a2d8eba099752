package harness

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const method = `Each run is a process of its own on a new copy of the input, the contenders take turns, and every output is checked.
Caravan has SQLite state and default settings, except ` + "`readLock=none`" + `, unless its row says otherwise. Servers share the cores.

The clock leaves out a program's start. For Caravan it runs from the moment its state is open until its engine has stopped, so it
covers compiling, connecting, syncing and archiving. For Camel it runs from the start of the routes, in a started context, until the
last input is done. For Benthos it runs while the built stream does. The ` + "`caravan`" + ` command, rclone and ` + "`sftp`" + ` are timed as whole processes.

Times and rates are medians, and a ratio is of two such rates. The spread is the slowest and the fastest run. Memory is the largest peak
resident size of any run, warm-ups included. A very slow contender gets the share of the input that its row states, or only one run.`

// Markdown returns the report, as sections of a page.
func (r *Runner) Markdown(ctx context.Context, outcomes []Outcome) string {
	var b strings.Builder
	b.WriteString("## Targets\n\n| Workload | Target | Measured | Met |\n|---|---|--:|---|\n")
	for _, o := range outcomes {
		title := o.heading()
		for _, target := range o.Targets {
			if v, ran := target.judge(o); ran {
				row(&b, title, v.wanted, v.measured, map[bool]string{true: "Yes", false: "**No**"}[v.met])
				title = ""
			}
		}
	}
	fmt.Fprintf(&b, "\n## Method\n\n    go -C bench run . -size %s -runs %d -seed %d\n\n%s\n\n%s\n", r.Size, r.Runs, r.Seed, r.machine(ctx), method)
	for _, o := range outcomes {
		o.write(&b)
	}
	return b.String()
}

func (o Outcome) heading() string {
	if o.Fixed {
		return o.Title
	}
	return fmt.Sprintf("%s: %s %s", o.Title, grouped(o.count), o.Unit)
}

func (o Outcome) write(b *strings.Builder) {
	fmt.Fprintf(b, "\n## %s\n\n%s\n\n", o.heading(), o.About)
	fmt.Fprintf(b, "| `%s` | Seconds | %s a second | Spread | MiB | Setup | Weaker than Caravan |\n|---|--:|--:|--:|--:|---|---|\n",
		o.Name, strings.ToUpper(o.Unit[:1])+o.Unit[1:])
	for _, s := range o.scores {
		seconds, spread := figure(s.seconds()), "One run"
		if count := s.samples[0].count; count != o.count {
			seconds += " for " + grouped(count)
		}
		if rates := s.each(sample.rate); len(rates) > 1 {
			spread = figure(slices.Min(rates)) + " to " + figure(slices.Max(rates))
		}
		row(b, s.Label, seconds, figure(s.rate()), spread, fmt.Sprintf("%.0f", s.peakMiB()), s.setup(), s.Weaker)
	}
}

func (c Contender) setup() string {
	sentences := []string{cmp.Or(c.Setup, "Defaults")}
	if n := len(c.Warmups); n > 0 {
		sentences = append(sentences, "Warm from "+map[bool]string{true: "an earlier input", false: strconv.Itoa(n) + " earlier inputs"}[n == 1])
	}
	if c.Connects {
		sentences = append(sentences, "The time to connect and do one is taken off")
	}
	return strings.Join(sentences, ". ")
}

func row(b *strings.Builder, cells ...string) { fmt.Fprintf(b, "| %s |\n", strings.Join(cells, " | ")) }

// figure gives three significant digits.
func figure(x float64) string {
	if !(x > 0) || math.IsInf(x, 0) {
		return "?"
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64)
	if rounded >= 100 {
		return grouped(int(rounded))
	}
	return strconv.FormatFloat(rounded, 'f', 2-int(math.Floor(math.Log10(rounded))), 64)
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
