package workload

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caravan/caravan/bench/internal/broker"
	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/internal/services"
)

// A damage spoils what a contender has left, before it is checked.
type damage func(context.Context, *harness.Trial, *job.Result) error

func wrongTotal(_ context.Context, _ *harness.Trial, result *job.Result) error {
	result.Total++
	return nil
}

func rewrite(name string, change func(string) string) damage {
	return func(_ context.Context, t *harness.Trial, _ *job.Result) error {
		text, _ := os.ReadFile(filepath.Join(t.Dir, name)) // a new file is empty
		return os.WriteFile(filepath.Join(t.Dir, name), []byte(change(string(text))), 0o600)
	}
}

func move(from, to string) damage {
	return func(_ context.Context, t *harness.Trial, _ *job.Result) error {
		return os.Rename(filepath.Join(t.Dir, from), filepath.Join(t.Dir, to))
	}
}

func flipFirst(text string) string   { return string([]byte{text[0] ^ 1}) + text[1:] }
func dropLine(text string) string    { return text[strings.Index(text, "\n")+1:] }
func repeatLine(text string) string  { return text[:strings.Index(text, "\n")+1] + text }
func reorderLine(text string) string { return dropLine(text) + text[:strings.Index(text, "\n")+1] }

func execute(statement string) damage {
	return func(ctx context.Context, t *harness.Trial, _ *job.Result) error {
		conn, err := pgx.Connect(ctx, t.DatabaseURL())
		if err != nil {
			return err
		}
		_, err = conn.Exec(ctx, statement)
		return errors.Join(err, conn.Close(ctx))
	}
}

func repeatRecord(ctx context.Context, t *harness.Trial, _ *job.Result) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(t.Addr))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.ProduceSync(ctx, &kgo.Record{Topic: t.To, Key: []byte(keyPrefix + "0"), Value: newNoise(t.Seed).Message(0)}).FirstErr()
}

// otherRecords cannot change a topic, so it expects other records.
func otherRecords(_ context.Context, t *harness.Trial, _ *job.Result) error {
	t.Seed++
	return nil
}

func addMessage(toInput bool) damage {
	return func(ctx context.Context, t *harness.Trial, _ *job.Result) error {
		client, err := broker.RabbitMQ(ctx, t.Job)
		if err != nil {
			return err
		}
		queue := map[bool]string{true: t.From, false: t.To}[toInput]
		return errors.Join(client.Fill(ctx, queue, [][]byte{newNoise(t.Seed).Message(0)}), client.Close())
	}
}

func TestAWrongOutputFailsTheRun(t *testing.T) {
	copied, archived := "out/"+job.FileName(0), "in/.camel/"+job.FileName(0)
	output, unarchive := "out/"+job.Output, move("in/.camel/"+job.Input, "in/"+job.Input)
	cases := map[string]struct {
		needs   func(testing.TB)
		damages map[string]damage
	}{
		"split": {damages: map[string]damage{
			"wrong total": wrongTotal, "lost line": rewrite(output, dropLine), "repeated line": rewrite(output, repeatLine), "not archived": unarchive,
		}},
		"route": {damages: map[string]damage{"wrong total": wrongTotal}},
		"queue": {damages: map[string]damage{"wrong total": wrongTotal}},
		"yaml": {damages: map[string]damage{
			"lost row": rewrite(output, dropLine), "other order": rewrite(output, reorderLine), "not archived": unarchive,
		}},
		"files": {damages: map[string]damage{
			"changed copy": rewrite(copied, flipFirst), "lost copy": move(copied, "lost"), "temporary file": rewrite("out/.part", strings.ToLower),
			"changed archive": rewrite(archived, flipFirst), "lost source": move(archived, "lost"), "not archived": move(archived, "in/"+job.FileName(0)),
		}},
		"sftp-down": {func(t testing.TB) { services.OpenSSH(t) }, map[string]damage{"changed copy": rewrite(copied, flipFirst)}},
		"sftp-up":   {func(t testing.TB) { services.OpenSSH(t) }, map[string]damage{"lost source": move(archived, "lost")}},
		"postgres": {func(t testing.TB) { services.PostgreSQL(t) }, map[string]damage{
			"repeated row": execute("insert into records select min(n) from records"),
			"changed row":  execute("update records set n = -1 where n = (select min(n) from records)"),
		}},
		"kafka":    {func(t testing.TB) { services.Kafka(t) }, map[string]damage{"repeated record": repeatRecord, "other content": otherRecords}},
		"rabbitmq": {func(t testing.TB) { services.RabbitMQ(t) }, map[string]damage{"repeated": addMessage(false), "left": addMessage(true)}},
	}

	workloads, err := harness.Select(All(), "*", "bare")
	if err != nil {
		t.Fatal(err)
	}
	tools, err := harness.Find(workloads, t.TempDir())
	if err = errors.Join(err, tools.Build(t.Context())); err != nil {
		t.Fatal(err)
	}
	for name, c := range cases {
		w := workloads[slices.IndexFunc(workloads, func(w harness.Workload) bool { return w.Name == name })]
		t.Run(name, func(t *testing.T) {
			if c.needs != nil {
				c.needs(t)
			}
			if err := runDamaged(t, tools, w, func(context.Context, *harness.Trial, *job.Result) error { return nil }); err != nil {
				t.Fatalf("with no damage: %v", err)
			}
			for what, spoil := range c.damages {
				if err := runDamaged(t, tools, w, spoil); !errors.Is(err, harness.ErrWrongOutput) {
					t.Errorf("%s: got %v, want a wrong output", what, err)
				}
			}
		})
	}
}

func runDamaged(t *testing.T, tools harness.Tools, w harness.Workload, spoil damage) error {
	stage := w.Stage
	w.Stage = func(ctx context.Context, trial *harness.Trial) (harness.Check, error) {
		check, err := stage(ctx, trial)
		return func(result job.Result) error {
			if err := spoil(ctx, trial, &result); err != nil {
				t.Errorf("do the damage: %v", err)
			}
			return check(result)
		}, err
	}
	runner := harness.Runner{Size: harness.Small, Runs: 1, Seed: 7, Tools: tools, Scratch: t.TempDir(), Progress: io.Discard}
	_, err := runner.Run(t.Context(), []harness.Workload{w})
	return err
}

func TestEachTargetNamesContendersOfItsWorkload(t *testing.T) {
	for _, w := range All() {
		for _, target := range w.Targets {
			for _, name := range target.Contenders {
				if !slices.ContainsFunc(w.Contenders, func(c harness.Contender) bool { return c.Name == name }) {
					t.Errorf("%s has no contender %s, so a target would be left out in silence", w.Name, name)
				}
			}
		}
	}
}
