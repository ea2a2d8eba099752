// Benthos is that stream processor, with its file components.
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	_ "github.com/redpanda-data/benthos/v4/public/components/io" // the file input and output
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/caravan/caravan/bench/internal/job"
)

const batchLines = 1000

func main() { job.Main(map[string]job.Task{"split": split, "files": files}) }

func run(ctx context.Context, config string) (job.Result, error) {
	builder := service.NewStreamBuilder()
	if err := builder.SetYAML("http: {enabled: false}\n" + config); err != nil {
		return job.Result{}, err
	}
	stream, err := builder.Build()
	if err != nil {
		return job.Result{}, err
	}
	return job.Timed(func() error { return stream.Run(ctx) })
}

func files(ctx context.Context, j job.Job) (job.Result, error) {
	return run(ctx, fmt.Sprintf(`
input: {file: {paths: [%q], scanner: {to_the_end: {}}, delete_on_finish: true, auto_replay_nacks: false}}
output: {file: {path: %q, codec: all-bytes}}
`, j.From+"/*.bin", j.To+"/${! @path.filepath_split().index(-1) }"))
}

func split(ctx context.Context, j job.Job) (job.Result, error) {
	amounts := new(totaller)
	err := errors.Join(
		service.RegisterBatchScannerCreator("batches", service.NewConfigSpec().Field(service.NewObjectField("").Default(map[string]any{})),
			func(*service.ParsedConfig, *service.Resources) (service.BatchScannerCreator, error) {
				return batches{}, nil
			}),
		service.RegisterBatchProcessor("total", service.NewConfigSpec(),
			func(*service.ParsedConfig, *service.Resources) (service.BatchProcessor, error) { return amounts, nil }))
	if err != nil {
		return job.Result{}, err
	}
	result, err := run(ctx, fmt.Sprintf(`
input: {file: {paths: [%q], scanner: {batches: {}}, auto_replay_nacks: false}}
pipeline: {processors: [{total: {}}]}
output: {file: {path: %q, codec: lines}}
`, j.From+"/"+job.Input, j.To+"/"+job.Output))
	result.Total = amounts.total.Load()
	return result, err
}

// batches scans many lines at a time, where Benthos's own scanner gives one.
type batches struct{}

func (batches) Create(file io.ReadCloser, ack service.AckFunc, _ *service.ScannerSourceDetails) (service.BatchScanner, error) {
	return service.AutoAggregateBatchScannerAcks(batchScanner{file, bufio.NewScanner(bufio.NewReaderSize(file, 64<<10))}, ack), nil
}

func (batches) Close(context.Context) error { return nil }

type batchScanner struct {
	file  io.Closer
	lines *bufio.Scanner
}

func (s batchScanner) NextBatch(context.Context) (service.MessageBatch, error) {
	batch := make(service.MessageBatch, 0, batchLines)
	for len(batch) < batchLines && s.lines.Scan() {
		batch = append(batch, service.NewMessage(bytes.Clone(s.lines.Bytes())))
	}
	if len(batch) == 0 && s.lines.Err() == nil {
		return nil, io.EOF
	}
	return batch, s.lines.Err()
}

func (s batchScanner) Close(context.Context) error { return s.file.Close() }

// A totaller passes on only the lines that fail.
type totaller struct{ total atomic.Int64 }

func (t *totaller) ProcessBatch(_ context.Context, batch service.MessageBatch) ([]service.MessageBatch, error) {
	var total int64
	var failed service.MessageBatch
	for _, message := range batch {
		line, err := message.AsBytes()
		if err != nil {
			return nil, err
		}
		amount, err := job.AmountOf(line)
		if total += amount; err != nil {
			failed = append(failed, message)
		}
	}
	if t.total.Add(total); len(failed) == 0 {
		return nil, nil
	}
	return []service.MessageBatch{failed}, nil
}

func (*totaller) Close(context.Context) error { return nil }
