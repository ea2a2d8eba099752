package main

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

// The amount is in columns 30 to 39.
const amountFrom, amountTo = 29, 39

var errBadAmount = errors.New("the amount is not a number")

func amountOf[T string | []byte](line T) (amount int64, err error) {
	for i := amountFrom; i < amountTo; i++ {
		if line[i] < '0' || line[i] > '9' {
			return 0, errBadAmount
		}
		amount = amount*10 + int64(line[i]-'0')
	}
	return amount, nil
}

func bareLoop(dir string) (total int64, err error) {
	in, err := os.Open(filepath.Join(dir, "in", "lines.txt"))
	if err = errors.Join(err, os.Mkdir(filepath.Join(dir, "out"), 0o755)); err != nil {
		return 0, err
	}
	out, err := os.Create(filepath.Join(dir, "out", "quarantine.txt"))
	if err != nil {
		return 0, err
	}
	quarantine := bufio.NewWriter(out)
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		amount, err := amountOf(lines.Bytes())
		if total += amount; err != nil {
			_, _ = quarantine.WriteString(lines.Text() + "\n") // Flush reports it
		}
	}
	return total, errors.Join(lines.Err(), quarantine.Flush(), out.Close(), in.Close())
}

// caravanRoute is timed whole: opening the state, compiling, hashing the file,
// recording progress, logging each failure, and archiving.
func caravanRoute(dir string) (total int64, err error) {
	state, err := sqlite.Open(filepath.Join(dir, "state.db"))
	if err != nil {
		return 0, err
	}
	logFile, err := os.Create(filepath.Join(dir, "log.txt"))
	if err != nil {
		return 0, err
	}

	engine := route.NewEngine(state, route.WithComponents(file.New()),
		route.WithProperties(map[string]string{"dir": dir}),
		route.WithLogger(slog.New(slog.NewTextHandler(logFile, nil))))
	engine.Add(
		route.OnException(errorhandler.Is(errBadAmount)).Handled(true).
			To("file:{{dir}}/out?fileName=quarantine.txt&fileExist=Append&appendChars=%0A"),

		route.From("file:{{dir}}/in?readLock=none").
			Split(route.Lines(), route.Do().Process(caravan.Handle(func(_ context.Context, line string) error {
				amount, err := amountOf(line)
				total += amount
				return err
			}))))

	_, err = engine.RunOnce(context.Background())
	return total, errors.Join(err, state.Close(), logFile.Close())
}
