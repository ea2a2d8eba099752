// Split measures the cost of a record: a file of 94-character lines goes through
// a Go processor with SQLite state, and one line in 1,000 fails into a clause
// that appends it to a quarantine file. A bare bufio loop does the same work.
//
// Each run is a process of its own, so that its memory can be told apart, and
// the two alternate, so that they meet the same machine.
package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"

	"github.com/caravan/caravan/bench/internal/rig"
)

var contenders = map[string]func(dir string) (total int64, err error){"bare": bareLoop, "caravan": caravanRoute}

var profile string

func main() {
	lines := flag.Int("lines", 1_000_000, "lines in the file")
	runs := flag.Int("runs", 7, "runs of each contender")
	child := flag.String("child", "", "run this contender once, in -dir")
	dir := flag.String("dir", "", "the folder of a child")
	flag.StringVar(&profile, "cpuprofile", "", "write a CPU profile of Caravan's last run to this `file`")
	flag.Parse()

	var err error
	if *child != "" {
		err = runChild(contenders[*child], *dir)
	} else {
		err = compare(*lines, *runs)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func runChild(contender func(string) (int64, error), dir string) error {
	if profile != "" {
		out, err := os.Create(profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(out); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	start := time.Now()
	total, err := contender(dir)
	fmt.Println(total, time.Since(start).Nanoseconds(), rig.PeakKiB())
	return err
}

type sample struct {
	input      string
	total      int64
	quarantine []byte
}

func compare(lines, runs int) error {
	dir, err := os.MkdirTemp("", "caravan-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	want, err := generate(filepath.Join(dir, "lines.txt"), lines)
	if err != nil {
		return err
	}

	names := []string{"bare", "caravan"}
	times, peaks := map[string][]float64{}, map[string]int{}
	for range runs {
		for _, name := range names {
			nanoseconds, peak, err := measure(name, dir, want)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			times[name], peaks[name] = append(times[name], nanoseconds/float64(lines)), max(peaks[name], peak)
		}
	}

	medians := map[string]float64{}
	for _, name := range names {
		medians[name] = rig.Median(times[name])
		fmt.Printf("%-8s %6.1f ns a line (%.1f to %.1f), at most %.1f MiB resident\n",
			name, medians[name], times[name][0], times[name][runs-1], float64(peaks[name])/1024)
	}
	fmt.Printf("%d lines, median of %d runs: Caravan takes %.2f times the bare loop\n", lines, runs, medians["caravan"]/medians["bare"])
	return nil
}

func measure(name, parent string, want sample) (nanoseconds float64, peak int, err error) {
	dir, err := os.MkdirTemp(parent, name)
	if err != nil {
		return 0, 0, err
	}
	child, err := rig.Self("-child", name, "-dir", dir, "-cpuprofile", profile)
	if err = errors.Join(err, os.Mkdir(filepath.Join(dir, "in"), 0o755), os.Link(want.input, filepath.Join(dir, "in", "lines.txt"))); err != nil {
		return 0, 0, err
	}
	output, err := child.Output()
	if err != nil {
		return 0, 0, err
	}

	var total int64
	if _, err := fmt.Sscan(string(output), &total, &nanoseconds, &peak); err != nil {
		return 0, 0, err
	}
	quarantine, err := os.ReadFile(filepath.Join(dir, "out", "quarantine.txt"))
	if err == nil && (total != want.total || !bytes.Equal(quarantine, want.quarantine)) {
		err = fmt.Errorf("the total is %d where %d is right, or the quarantine file differs", total, want.total)
	}
	return nanoseconds, peak, err
}

func generate(path string, lines int) (sample, error) {
	file, err := os.Create(path)
	if err != nil {
		return sample{}, err
	}
	want, out := sample{input: path}, bufio.NewWriter(file)
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // the same file at each run
	var line []byte
	for i := 1; i <= lines; i++ {
		amount := random.Int64N(1_000_000)
		line = fmt.Appendf(line[:0], "622%09d%-17d%010d%-15d%-24s0%015d\n", 231380104, random.Int64N(1e12), amount, i, "RECEIVER", i)
		if i%1000 == 0 {
			line[amountFrom] = 'X'
			want.quarantine = append(want.quarantine, line...)
		} else {
			want.total += amount
		}
		_, _ = out.Write(line) // Flush reports it
	}
	return want, errors.Join(out.Flush(), file.Sync(), file.Close())
}
