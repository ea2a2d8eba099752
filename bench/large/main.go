// Large measures the memory that one large file takes on its way from an SFTP
// server, through a split by lines, to the archive, with SQLite state. The server
// is another process. The disk needs room for the file twice.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/bench/internal/rig"
	"github.com/caravan/caravan/component/sftp"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

const (
	lineLength = 94
	limitMiB   = 64
)

func main() {
	mebibytes := flag.Int64("mib", 5<<10, "the size of the file")
	startServer := rig.ParseFlags()
	server, err := startServer()
	if err == nil {
		err = errors.Join(measure(server, *mebibytes<<20), server.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// A digest tells whether the same lines came, in the same order.
type digest struct {
	lines int64
	sum   uint32
}

func (d *digest) add(line []byte) {
	d.lines, d.sum = d.lines+1, crc32.Update(d.sum, crc32.IEEETable, line)
}

func measure(server *rig.Server, size int64) error {
	want, err := generate(filepath.Join(server.LocalDir, "large.txt"), size)
	if err != nil {
		return err
	}
	began := time.Now()
	got, err := split(server.URI())
	took, peakMiB := time.Since(began), float64(rig.PeakKiB())/1024
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(server.LocalDir, ".camel", "large.txt")); err != nil || got != want {
		return errors.Join(fmt.Errorf("the route saw %+v where %+v is right, or the file was not archived", got, want), err)
	}

	fmt.Printf("%d MiB in %d lines from %s in %.1f s (%.0f MiB/s), at most %.1f MiB resident\n",
		size>>20, got.lines, server.Kind, took.Seconds(), float64(size>>20)/took.Seconds(), peakMiB)
	if peakMiB >= limitMiB {
		return fmt.Errorf("that is not under %d MiB", limitMiB)
	}
	return nil
}

func split(uri string) (got digest, err error) {
	dir, err := os.MkdirTemp("", "caravan-bench-")
	if err != nil {
		return got, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	state, err := sqlite.Open(filepath.Join(dir, "state.db"))
	if err != nil {
		return got, err
	}
	engine := route.NewEngine(state, route.WithComponents(sftp.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Add(route.From(uri+"&readLock=none").
		Split(route.Lines(), route.Do().Process(caravan.Handle(func(_ context.Context, line []byte) error {
			got.add(line)
			return nil
		}))))
	_, err = engine.RunOnce(context.Background())
	return got, errors.Join(err, state.Close())
}

func generate(path string, size int64) (want digest, err error) {
	file, err := os.Create(path)
	if err != nil {
		return want, err
	}
	out, filler := bufio.NewWriterSize(file, 64<<10), strings.Repeat("x", lineLength)
	var line []byte
	for written := int64(0); written < size; written += lineLength + 1 {
		line = strconv.AppendInt(line[:0], want.lines, 10)
		line = append(line, filler[len(line):]...)
		want.add(line)
		_, _ = out.Write(append(line, '\n')) // Flush reports it
	}
	return want, errors.Join(out.Flush(), file.Close())
}
