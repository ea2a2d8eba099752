// Bare-local does the workloads that need no server with the standard library alone.
package main

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/caravan/caravan/bench/internal/job"
)

func main() {
	job.Main(map[string]job.Task{
		"split": timed(split), "route": timed(inProcess), "convert": timed(convert), "files": timed(files), "queue": timed(queue),
	})
}

func timed(work func(job.Job) (total int64, err error)) job.Task {
	return func(_ context.Context, j job.Job) (job.Result, error) {
		var total int64
		result, err := job.Timed(func() (err error) {
			total, err = work(j)
			return err
		})
		result.Total = total
		return result, err
	}
}

// pipe lets work read the job's input and write its output. Flush reports a failed write.
func pipe(j job.Job, work func(io.Reader, *bufio.Writer) error) error {
	in, inErr := os.Open(filepath.Join(j.From, job.Input))
	out, err := os.Create(filepath.Join(j.To, job.Output))
	if err = errors.Join(inErr, err); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(out, 64<<10)
	return errors.Join(work(bufio.NewReaderSize(in, 64<<10), buffered), buffered.Flush(), out.Close(), in.Close(), j.ArchiveFile(job.Input))
}

func split(j job.Job) (total int64, err error) {
	err = pipe(j, func(in io.Reader, quarantine *bufio.Writer) error {
		lines := bufio.NewScanner(in)
		for lines.Scan() {
			amount, err := job.AmountOf(lines.Bytes())
			if total += amount; err != nil {
				_, _ = quarantine.WriteString(lines.Text() + "\n")
			}
		}
		return lines.Err()
	})
	return total, err
}

func inProcess(j job.Job) (total int64, _ error) {
	orders, err := j.Orders()
	if err != nil {
		return 0, err
	}
	for i := range j.Count {
		order := orders[i%len(orders)]
		switch label := order.Region + "-" + strconv.Itoa(order.Amount); {
		case order.Amount < 1000:
		case order.Region == "EU":
			total += job.Score(1, label, order.Amount)
		default:
			total += job.Score(2, label, order.Amount)
		}
	}
	return total, nil
}

func convert(j job.Job) (int64, error) {
	type payment struct {
		ID       string `json:"id"`
		Name     string `json:"name"`
		Account  string `json:"account"`
		Amount   string `json:"amount"`
		Currency string `json:"currency"`
	}
	return 0, pipe(j, func(in io.Reader, out *bufio.Writer) error {
		rows, lines := csv.NewReader(in), json.NewEncoder(out)
		rows.ReuseRecord = true
		for {
			row, err := rows.Read()
			if err == nil && row[4] == "EUR" {
				err = lines.Encode(payment{row[0], row[1], row[2], row[3], row[4]})
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}
