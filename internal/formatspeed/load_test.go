package formatspeed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/yamldsl"
)

const routeToLoad = `- route:
    id: orders-%[1]d
    from:
      uri: "direct:orders-%[1]d"
      steps:
        - unmarshal:
            csv: {useMaps: true}
        - split:
            simple: "${body}"
            steps:
              - setHeader: {name: customer, simple: "${body[customer]}"}
              - choice:
                  when:
                    - simple: "${body[amount]} > %[1]d"
                      steps:
                        - marshal: {json: {}}
                        - to: "direct:orders-%[2]d"
                  otherwise:
                    steps:
                      - log: "Passed over an order of ${header.customer}"
`

// routesToLoad call one another as a tree.
func routesToLoad(count int) []byte {
	text := routeFile("direct:orders-0", `{log: done}`)
	for i := 1; i < count; i++ {
		text = fmt.Appendf(text, routeToLoad, i, i/2)
	}
	return text
}

func BenchmarkLoadAndCheck(b *testing.B) {
	command := commandBuilder(b)
	for _, count := range []int{10, 100, 1000} {
		text := routesToLoad(count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			timed := timer(b, "go-yaml")
			timed("go-yaml", func() { check(yaml.Unmarshal(text, new(yaml.Node))) })
			timed("yaml", func() {
				engine := newEngine(func(context.Context, *caravan.Exchange) error { return nil })
				check(yamldsl.LoadBytes(engine, "routes.yaml", text))
				check(engine.Check())
			})
			b.Run("command", func(b *testing.B) {
				binary, file := command(), filepath.Join(b.TempDir(), "routes.yaml")
				check(os.WriteFile(file, text, 0o666))
				for b.Loop() {
					check(exec.CommandContext(b.Context(), binary, "check", file).Run()) //nolint:gosec // our own command
				}
			})
		})
	}
}
