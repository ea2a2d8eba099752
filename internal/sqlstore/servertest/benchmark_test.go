package servertest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caravan/caravan/idempotent"
)

func BenchmarkClaimAndConfirm(b *testing.B) {
	for _, server := range servers {
		for _, workers := range []int{1, 16, 256} {
			b.Run(fmt.Sprint(server.name, "/workers=", workers), func(b *testing.B) {
				keys := database{b, server, server.newDSN(b)}.instance().Repository("keys")
				var started atomic.Int64
				var running sync.WaitGroup
				b.ResetTimer()
				for range workers {
					running.Go(func() {
						for started.Add(1) <= int64(b.N) && !b.Failed() {
							claim, err := keys.Claim(b.Context(), idempotent.Key{Kind: idempotent.Message, Value: rand.Text()})
							if err == nil {
								err = claim.Confirm(b.Context())
							}
							if err != nil {
								b.Error(err)
							}
						}
					})
				}
				running.Wait()
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "keys/s")
			})
		}
	}
}

func BenchmarkDuplicate(b *testing.B) {
	for _, server := range servers {
		b.Run(server.name, func(b *testing.B) {
			s := database{b, server, server.newDSN(b)}.instance()
			check(b, confirm(b.Context(), s, "a"))
			for b.Loop() {
				if err := confirm(b.Context(), s, "a"); !errors.Is(err, idempotent.ErrDuplicate) {
					b.Fatal(err)
				}
			}
		})
	}
}
