package outbox

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
)

func localProducer(b *testing.B, query string) caravan.Processor {
	process, err := build(filesys.Folder{FS: filesys.Local{}, Dir: b.TempDir()}, nil, query)
	must(b, err)
	b.ReportAllocs()
	return process
}

// The journal is in memory, so these are the file system's costs alone.
func BenchmarkWholeFile(b *testing.B) {
	for _, c := range []struct{ size, workersPerCore int }{{1 << 10, 0}, {1 << 10, 8}, {16 << 20, 0}} {
		b.Run(fmt.Sprintf("bytes=%d/workersPerCore=%d", c.size, c.workersPerCore), func(b *testing.B) {
			process, body := localProducer(b, ""), make([]byte, c.size)
			b.SetBytes(int64(c.size))
			send := func() {
				unit := caravan.NewUnit(caravan.Input{Journal: newUnit().Journal()})
				if err := deliver(b.Context(), process, message(unit, "", body)); err != nil {
					b.Error(err)
				}
			}
			if c.workersPerCore == 0 {
				for b.Loop() {
					send()
				}
				return
			}
			b.SetParallelism(c.workersPerCore)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					send()
				}
			})
		})
	}
}

// This includes making each part, and the sync at the end.
func BenchmarkAppendLine(b *testing.B) {
	for name, query := range map[string]string{"header": "", "option": "&fileName=all.txt", "charset": "&charset=IBM037"} {
		b.Run(name, func(b *testing.B) {
			process, ctx, unit := localProducer(b, lines+query), b.Context(), newUnit()
			split, line := message(unit, "pay.ach", nil).Parts("lines"), caravan.Part{Body: strings.Repeat("6", 94)}
			b.ResetTimer()
			for i := range b.N {
				if err := process(ctx, split.Exchange(line, i, false)); err != nil {
					b.Fatal(err)
				}
			}
			must(b, unit.Flush(ctx))
		})
	}
}
