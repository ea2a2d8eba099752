// Soak takes many files through failing steps, cut links and refused moves, and
// checks that each arrives and that no goroutine, descriptor or temporary file
// is left over.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/caravan/caravan/internal/inbox/soak"
)

func main() {
	files := flag.Int("files", 100_000, "files in the run")
	flag.Parse()
	if err := run(*files); err != nil {
		log.Fatal(err)
	}
}

func run(files int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "caravan-bench-")
	if err != nil {
		return err
	}
	if err = os.Setenv("TMPDIR", dir); err == nil {
		var report soak.Report
		report, err = soak.Run(ctx, dir, files)
		fmt.Println(report)
	}
	return errors.Join(err, os.RemoveAll(dir))
}
