package workload

import (
	"context"
	"crypto/sha256"
	_ "embed" // the route files
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/job"
)

var (
	//go:embed convert.camel.yaml
	convertRoute []byte

	//go:embed copy.camel.yaml
	copyRoute []byte
)

const routeFile = "route.yaml"

// command runs the trial's route file once. With stateExists, an untimed run in an empty folder makes the state.
func command(stateExists bool) harness.Program {
	return harness.Program{Tool: harness.Command, Args: func(ctx context.Context, tools harness.Tools, t *harness.Trial) (_ []string, err error) {
		args := []string{
			tools.Path(harness.Command), "run", "--once", "--state", filepath.Join(t.Dir, "state.db"), "-p", "dir=.", filepath.Join(t.Dir, routeFile),
		}
		if stateExists {
			earlier := exec.CommandContext(ctx, args[0], args[1:]...) //nolint:gosec // the command under test
			if earlier.Dir, err = os.MkdirTemp(t.Dir, "earlier-"); err == nil {
				err = earlier.Run()
			}
		}
		return args, err
	}}
}

func yaml() harness.Workload {
	return harness.Workload{
		Name: "yaml", Title: "CSV to JSON Lines, in YAML", Unit: "rows", Small: 5000, Full: 1_000_000, Stage: stageCSV,
		About: "The `caravan` command and Camel run the same YAML file. It splits rows of five cells, keeps about half, and appends each as JSON.",
		Contenders: []harness.Contender{
			{Name: "caravan", Label: "Caravan", Program: command(false), Setup: "`caravan run --once`, with its start and a new state"},
			{
				Name: "camel", Label: "Camel", Program: harness.Java("yaml", smallHeap...), Share: 2, Warmups: []int{3},
				Setup: "No stream caching, `-Xmx64m -XX:+UseSerialGC`", Weaker: noProgress,
			},
			bare("bare-local", "convert", "`encoding/csv` and `encoding/json`", noProgress),
		},
		Targets: []harness.Target{harness.Times(5, "camel")},
	}
}

func stageCSV(_ context.Context, t *harness.Trial) (harness.Check, error) {
	names := []struct{ csv, json string }{
		{"Harbour Freight Ltd", "Harbour Freight Ltd"}, {"Northwind Traders", "Northwind Traders"}, {"Bäckerei Süd", "Bäckerei Süd"},
		{"Acme", "Acme"}, {"City Water Board", "City Water Board"}, {"Blue Fern Studio", "Blue Fern Studio"},
		{`"Timber, Stone and Co"`, "Timber, Stone and Co"}, {`"The ""Anchor"" Inn"`, `The \"Anchor\" Inn`},
	}
	want := sha256.New()
	f, err := stageInput(t, func(w io.Writer) {
		random := randomNumbers(t.Seed)
		_, _ = fmt.Fprintln(w, "id,name,account,amount,currency")
		for id := range t.Count {
			name, account, cents := names[random.IntN(len(names))], random.Int64N(1e18), random.IntN(1_000_000)
			currency := []string{"EUR", "EUR", "USD", "GBP"}[random.IntN(4)]
			_, _ = fmt.Fprintf(w, "%d,%s,DE%020d,%d.%02d,%s\n", id, name.csv, account, cents/100, cents%100, currency)
			if currency == "EUR" {
				_, _ = fmt.Fprintf(want, `{"id":"%d","name":"%s","account":"DE%020d","amount":"%d.%02d","currency":"EUR"}`+"\n",
					id, name.json, account, cents/100, cents%100)
			}
		}
	})
	return func(job.Result) error {
		return errors.Join(checkFolder(f.out, contents{job.Output: digest(want.Sum(nil))}), f.checkSource(t))
	}, errors.Join(err, os.WriteFile(filepath.Join(t.Dir, routeFile), convertRoute, 0o666))
}

func start() harness.Workload {
	camelMain := harness.Program{Tool: harness.Camel, Args: func(_ context.Context, tools harness.Tools, _ *harness.Trial) ([]string, error) {
		return append(tools.JVM("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
			"-Dcamel.main.routesIncludePattern=file:"+routeFile, "-Dcamel.main.durationMaxMessages=1", "org.apache.camel.main.Main"), nil
	}}
	return harness.Workload{
		Name: "start", Title: "Start, copy a file, exit", Unit: "starts", Small: 1, Full: 1, Fixed: true,
		About: "The `caravan` command and Camel Main run the same YAML file. Here both are timed as whole processes.",
		Stage: func(_ context.Context, t *harness.Trial) (harness.Check, error) {
			f, err := localFolders(t)
			if err = errors.Join(err, os.WriteFile(filepath.Join(t.Dir, routeFile), copyRoute, 0o666)); err != nil {
				return nil, err
			}
			return f.stageCopies(t, 1, 1<<10)
		},
		Contenders: []harness.Contender{
			{Name: "caravan", Label: "Caravan", Program: command(false), Setup: "It makes a new state"},
			{Name: "caravan-again", Label: "Caravan, again", Program: command(true), Setup: "The state exists", Aside: true},
			{Name: "camel", Label: "Camel", Program: camelMain, Setup: "`-XX:TieredStopAtLevel=1 -XX:+UseSerialGC`", Weaker: noSync},
		},
		Targets: []harness.Target{harness.UnderMiB(30).Required()},
	}
}
