// Watermill is that library's router, on Go channels.
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"github.com/caravan/caravan/bench/internal/job"
)

func main() { job.Main(map[string]job.Task{"split": split}) }

// split waits for each line's acknowledgement, since otherwise all lines would be in memory at once.
func split(ctx context.Context, j job.Job) (job.Result, error) {
	channels := gochannel.NewGoChannel(gochannel.Config{BlockPublishUntilSubscriberAck: true}, watermill.NopLogger{})
	router, routerErr := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
	in, inErr := os.Open(filepath.Join(j.From, job.Input))
	quarantine, err := os.Create(filepath.Join(j.To, job.Output))
	if err = errors.Join(routerErr, inErr, err); err != nil {
		return job.Result{}, err
	}

	var total int64
	router.AddConsumerHandler("total", "lines", channels, func(m *message.Message) error {
		amount, err := job.AmountOf([]byte(m.Payload))
		if total += amount; err != nil {
			_, err = quarantine.WriteString(string(m.Payload) + "\n")
		}
		return err
	})
	ended := make(chan error, 1)
	go func() { ended <- router.Run(ctx) }()
	select {
	case <-router.Running():
	case err := <-ended:
		return job.Result{}, err
	}

	result, err := job.Timed(func() error {
		lines := bufio.NewScanner(in)
		for number := 0; lines.Scan(); number++ {
			if err := channels.Publish("lines", message.NewMessage(strconv.Itoa(number), bytes.Clone(lines.Bytes()))); err != nil {
				return err
			}
		}
		return errors.Join(lines.Err(), quarantine.Close(), in.Close(), j.ArchiveFile(job.Input))
	})
	result.Total = total
	return result, errors.Join(err, router.Close(), <-ended)
}
