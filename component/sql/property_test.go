package sql_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

// Each line is a part, and each of its items an inner part that does what its first letter says.
func TestAnyMixOfFailuresLeavesTheRowsOfThePartsThatWentWell(t *testing.T) {
	onEach(t, map[string]func(*testing.T, *rig){"seeded": func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(7, uint64(len(r.kind)))) //nolint:gosec // seeded on purpose
		var lines, payments, rejects []string
		for line := range 120 {
			var items, passed []string
			for i := range 1 + random.IntN(5) {
				item := fmt.Sprintf("%c%d-%d", "ppppppppppppqqqhhrrwn"[random.IntN(21)], line, i)
				if items = append(items, item); item[0] == 'h' {
					rejects = append(rejects, item)
				} else {
					passed = append(passed, item)
				}
			}
			if random.IntN(8) == 0 {
				items, passed = append(items, "spoils"), nil
				rejects = append(rejects, "spoils", strings.Join(items, ","))
			}
			if random.IntN(8) == 0 && passed != nil {
				items = append(items, "bad")
				rejects = append(rejects, "bad")
			}
			lines, payments = append(lines, strings.Join(items, ",")), append(payments, passed...)
		}

		act := func(ctx context.Context, ex *caravan.Exchange) error {
			switch item, _ := ex.Body().(string); item[0] {
			case 'h', 's':
				return errDown
			case 'r':
				if ex.Header(caravan.HeaderRedelivered) == nil {
					return errDown
				}
			case 'w':
				time.Sleep(15 * time.Millisecond)
			case 'n':
				return ex.Unit().Journal().Write(ctx, caravan.Note{Name: item, Value: []byte("x")})
			}
			return nil
		}
		item := route.Do().To(insertBody).
			Filter(route.Simple("${body} startsWith 'q'"), route.Do().To("sql:select count(*) from payments?outputHeader=count")).Process(act)
		r.drop("f", lines...)
		r.mustRun(route.OnException().MaximumRedeliveries(1).RedeliveryDelay(-1).Handled(true).To(rejectBody),
			r.perLine(route.Do().Split(route.Body(), item).Filter(route.Simple("${body} contains 'spoils'"), route.Do().To(insertBad))))
		r.wantPayments(payments...)
		equal(t, "rejects", tally(r.column("select ref from rejects")), tally(rejects))
	}})
}

func tally(values []string) map[string]int {
	counts := map[string]int{}
	for _, value := range values {
		counts[value]++
	}
	return counts
}
