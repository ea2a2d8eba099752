package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/job"
)

func split() harness.Workload {
	return harness.Workload{
		Name: "split", Title: "Splitting a file", Unit: "lines", Small: 20_000, Full: 1_000_000, Stage: stageSplit,
		About: "Lines of 94 characters go through a processor that totals one field. One in 1,000 fails, and is appended to a quarantine file.",
		Contenders: []harness.Contender{
			caravan("caravan-local", "split"),
			{
				Name: "camel", Label: "Camel", Program: harness.Java("split", smallHeap...), Warmups: []int{1, 1, 1},
				Setup: "A streaming split, no stream caching, `-Xmx64m -XX:+UseSerialGC`", Weaker: noProgress,
			},
			{
				Name: "camel-default", Label: "Camel by default", Program: harness.Java("split-default"), Once: true, Aside: true,
				Setup: "A streaming split, on its first file", Weaker: noProgress,
			},
			{
				Name: "benthos", Label: "Benthos", Program: harness.Go("benthos", "split", "GOGC=400"), Source: harness.Kept, Unordered: true,
				Setup: "A scanner and a processor in Go, on batches of 1,000 lines, `auto_replay_nacks: false`, `GOGC=400`", Weaker: noProgress + ". Does not archive",
			},
			{
				Name: "watermill", Label: "Watermill", Program: harness.Go("watermill", "split"), Share: 4,
				Setup: "A router on Go channels, publishing until acknowledged", Weaker: noProgress,
			},
			bare("bare-local", "split", "A `bufio` loop", noProgress),
		},
		Targets: []harness.Target{
			harness.Times(10, "camel"), harness.Times(4, "benthos"), harness.UnderMiB(25), harness.TenthOfMemory("camel-default"),
		},
	}
}

func stageSplit(_ context.Context, t *harness.Trial) (harness.Check, error) {
	var total int64
	var bad []string
	f, err := stageInput(t, func(w io.Writer) {
		random := randomNumbers(t.Seed)
		var line []byte
		for i := 1; i <= t.Count; i++ {
			amount := random.Int64N(1_000_000)
			line = fmt.Appendf(line[:0], "622231380104%-17d%010d%-15dRECEIVER                0%015d\n", random.Int64N(1e12), amount, i, i)
			if i%1000 == 0 {
				line[job.AmountFrom] = 'X'
				bad = append(bad, string(line))
			} else {
				total += amount
			}
			_, _ = w.Write(line)
		}
	})
	return func(result job.Result) error {
		text, err := os.ReadFile(filepath.Join(f.out, job.Output))
		quarantined := slices.Collect(strings.Lines(string(text)))
		if t.Contender.Unordered {
			slices.Sort(quarantined)
			slices.Sort(bad)
		}
		if err == nil && !slices.Equal(quarantined, bad) {
			err = fmt.Errorf("the %d lines in quarantine are not the %d bad ones", len(quarantined), len(bad))
		}
		return errors.Join(err, checkTotal(result, total), f.checkSource(t))
	}, err
}

func inProcess() harness.Workload {
	return harness.Workload{
		Name: "route", Title: "An in-process route", Unit: "messages", Small: 20_000, Full: 2_000_000, Stage: stageOrders,
		About: "One caller sends each message, with a header, to a route that sets a header by Simple, filters out a tenth, " +
			"and chooses one of two `direct:` routes.",
		Contenders: []harness.Contender{
			caravan("caravan-local", "route"),
			{
				Name: "camel", Label: "Camel", Program: harness.Java("route", smallHeap...), Warmups: []int{2, 2},
				Setup: "A `ProducerTemplate`, no stream caching, `-Xmx64m -XX:+UseSerialGC`",
			},
			bare("bare-local", "route", "A `switch` in a loop", ""),
		},
		Targets: []harness.Target{harness.Times(5, "camel")},
	}
}

func stageOrders(_ context.Context, t *harness.Trial) (harness.Check, error) {
	const distinct = 10_000
	var total int64
	_, err := stageInput(t, func(w io.Writer) {
		random := randomNumbers(t.Seed)
		for i := range distinct {
			region, amount := []string{"EU", "US", "APAC"}[random.IntN(3)], random.IntN(10_000)
			_, _ = fmt.Fprintln(w, region, amount)
			if times := (t.Count + distinct - 1 - i) / distinct; amount >= 1000 {
				total += int64(times) * job.Score(map[bool]int{true: 1, false: 2}[region == "EU"], fmt.Sprint(region, "-", amount), amount)
			}
		}
	})
	return func(result job.Result) error { return checkTotal(result, total) }, err
}

func localFiles() harness.Workload {
	return harness.Workload{
		Name: "files", Title: "Small local files", Unit: "files", Small: 100, Full: 10_000,
		About: "Files of 1 KiB are copied to another folder, and archived.",
		Stage: func(_ context.Context, t *harness.Trial) (harness.Check, error) {
			f, err := localFolders(t)
			if err != nil {
				return nil, err
			}
			return f.stageCopies(t, t.Count, 1<<10)
		},
		Contenders: []harness.Contender{
			caravan("caravan-local", "files"),
			{
				Name: "camel", Label: "Camel", Program: harness.Java("files"), Warmups: []int{2},
				Setup: "A temporary name, 4 threads", Weaker: noSync + ". Keeps no order",
			},
			{
				Name: "benthos", Label: "Benthos", Program: harness.Go("benthos", "files", "GOGC=400"), Source: harness.Deleted,
				Setup: "`auto_replay_nacks: false`, `GOGC=400`", Weaker: "Syncs nothing, shows partial files, and deletes the source",
			},
			bare("bare-local", "files", "16 goroutines sync each copy, and the folder once for 256", "Keeps no state, and overwrites"),
		},
		Targets: []harness.Target{harness.Times(2, "camel"), harness.Times(1, "benthos")},
	}
}
