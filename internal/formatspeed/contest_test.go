package formatspeed

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/bean"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/yamldsl"
)

// smallInput is in records, of which ten times as many make a few megabytes.
const smallInput = 3000

// A contest is one piece of work, done in each way.
type contest struct {
	name, library string
	prepare       func(n int) (input any, bare func() (results int))
	route         way
}

func newContest[T any](name, library string, input func(int) T, bare func(T) int, route way) contest {
	return contest{name, library, func(n int) (any, func() int) {
		body := input(n)
		return body, func() int { return bare(body) }
	}, route}
}

// A way is steps that send each result to the bean "sink". Its YAML is a list in
// flow style without brackets, or "" if only Go can say it.
type way struct {
	steps *route.Block
	yaml  string
}

const toSink = `{to: "bean:sink"}`

func splitting(by caravan.Splitter, yaml string) way {
	return way{route.Do().Split(by, route.Do().To("bean:sink")), ifGiven(yaml, "{split: {%s, steps: ["+toSink+"]}}")}
}

func reading(format caravan.Unmarshaler, yaml string) way {
	return way{route.Do().Unmarshal(format).To("bean:sink"), ifGiven(yaml, "{unmarshal: {%s}}, "+toSink)}
}

func writing(format caravan.Marshaler, yaml string) way {
	return way{route.Do().Marshal(format).To("bean:sink"), ifGiven(yaml, "{marshal: {%s}}, "+toSink)}
}

func evaluating(value caravan.Expression, yaml string) way {
	return way{route.Do().SetBody(value).To("bean:sink"), ifGiven(yaml, "{setBody: {%s}}, "+toSink)}
}

// each takes a list of short messages, which shows what a body costs beyond its bytes.
func each(message way) way {
	return way{route.Do().Split(route.Body(), message.steps), ifGiven(message.yaml, `{split: {simple: "${body}", steps: [%s]}}`)}
}

func ifGiven(yaml, around string) string {
	if yaml == "" {
		return ""
	}
	return fmt.Sprintf(around, strings.ReplaceAll(yaml, "\t", " "))
}

// timer returns what runs a sub-benchmark, and compares it with the library's, which comes first.
func timer(b *testing.B, library string) func(name string, work func()) {
	var bareTime float64
	return func(name string, work func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				work()
			}
			if each := float64(b.Elapsed()) / float64(b.N); name == library {
				bareTime = each
			} else if bareTime > 0 {
				b.ReportMetric(each/bareTime, "x-bare")
			}
		})
	}
}

func (c contest) run(b *testing.B, n int, command func() string) {
	input, bare := c.prepare(n)
	results, timed := bare(), timer(b, c.library)
	timed(c.library, func() { bare() })
	timed("go", c.inGo(input, results))
	if c.route.yaml == "" {
		return
	}
	timed("yaml", c.inYAML(input, results))
	if content, isFile := input.([]byte); isFile {
		b.Run("command", func(b *testing.B) { c.byCommand(b, command(), content, results) })
	}
}

func (c contest) inGo(input any, results int) func() {
	return sender(input, results, func(e *route.Engine) { e.Add(route.From("direct:in").Filter(route.Constant(true), c.route.steps)) })
}

func (c contest) inYAML(input any, results int) func() {
	return sender(input, results, func(e *route.Engine) {
		check(yamldsl.LoadBytes(e, c.name, routeFile("direct:in", c.route.yaml)))
	})
}

func routeFile(from, steps string) []byte {
	return fmt.Appendf(nil, "- from: {uri: %q, steps: [%s]}\n", from, steps)
}

func newEngine(sink caravan.Processor) *route.Engine {
	engine := route.NewEngine(memory.New(), route.WithComponents(direct.New(), bean.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Bind("sink", sink)
	return engine
}

// sender returns what sends the input down a route, whose sink reads streams to their end.
func sender(input any, results int, add func(*route.Engine)) func() {
	var got int
	engine := newEngine(func(_ context.Context, ex *caravan.Exchange) error {
		got++
		if stream, ok := ex.Body().(caravan.Stream); ok {
			content := must(stream.Open())
			drain(content)
			return content.Close()
		}
		return nil
	})
	add(engine)
	return func() {
		got = 0
		if check(engine.Send(context.Background(), "direct:in", input)); got != results {
			panic(fmt.Sprintf("the route gave %d results, and the library %d", got, results))
		}
	}
}

func drain(r io.Reader) int {
	must(io.Copy(io.Discard, r))
	return 1
}

// byCommand includes the start, the state, and hashing the file. It writes a whole body to disk.
func (c contest) byCommand(b *testing.B, binary string, content []byte, results int) {
	dir, sink, summary := b.TempDir(), `{to: "file:out?fileExist=Override"}`, "1 completed"
	if strings.HasPrefix(c.route.yaml, "{split") {
		sink, summary = `{removeHeader: none}`, fmt.Sprintf("parts: %d completed", results)
	}
	check(os.WriteFile(filepath.Join(dir, "route.yaml"), routeFile("file:in?readLock=none&delete=true", strings.ReplaceAll(c.route.yaml, toSink, sink)), 0o666))
	check(os.Mkdir(filepath.Join(dir, "in"), 0o777))
	for b.Loop() {
		b.StopTimer()
		check(os.WriteFile(filepath.Join(dir, "in", "input"), content, 0o666))
		run := exec.CommandContext(b.Context(), binary, "run", "--once")
		run.Dir, run.Env = dir, append(os.Environ(), "CARAVAN_STATE=")
		b.StartTimer()
		if output, err := run.CombinedOutput(); err != nil || !strings.Contains(string(output), summary) {
			b.Fatalf("%v: %s", err, output)
		}
	}
}

// commandBuilder returns what builds the command when it is first needed, unless CARAVAN_COMMAND names one.
func commandBuilder(b *testing.B) func() string {
	return sync.OnceValue(func() string {
		binary := os.Getenv("CARAVAN_COMMAND")
		if binary == "" {
			binary = filepath.Join(b.TempDir(), "caravan")
			check(exec.CommandContext(b.Context(), "go", "build", "-o", binary, "../../cmd/caravan").Run()) //nolint:gosec // our own command
		}
		return binary
	})
}

func BenchmarkFormats(b *testing.B) {
	command := commandBuilder(b)
	for _, c := range contests(b.TempDir()) {
		b.Run(c.name, func(b *testing.B) {
			b.Run("1x", func(b *testing.B) { c.run(b, smallInput, command) })
			b.Run("10x", func(b *testing.B) { c.run(b, 10*smallInput, command) })
		})
	}
}

func TestEachRouteGivesAsManyResultsAsItsLibrary(t *testing.T) {
	for _, c := range contests(t.TempDir()) {
		t.Run(c.name, func(*testing.T) {
			input, bare := c.prepare(200)
			results := bare()
			if c.inGo(input, results)(); c.route.yaml != "" {
				c.inYAML(input, results)()
			}
		})
	}
}
