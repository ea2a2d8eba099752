package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/caravan/caravan/cmd/crashtest/internal/judge"
)

// uploads is where an input is written before it is renamed into its folder.
const uploads = "uploads"

const (
	feedEvery          = 25 * time.Millisecond
	backlogPerInstance = 4
	recordsPerBadOne   = 100
)

// feed keeps a route's folder stocked until ctx ends.
func (r *run) feed(ctx context.Context, route judge.Route, random *rand.Rand) error {
	for number := 1; sleep(ctx, feedEvery); {
		waiting, err := r.waiting(route)
		if err != nil {
			return err
		}
		if len(waiting) >= backlogPerInstance*r.instances {
			continue
		}
		input, content := makeInput(route, number, random)
		if err := r.upload(string(route), input.Name, content); err != nil {
			return err
		}
		r.record(func(e *judge.Evidence) { e.Inputs = append(e.Inputs, input) })
		number++
	}
	return nil
}

func (r *run) upload(folder, name string, content []byte) error {
	temp := r.path(uploads, name)
	if err := os.WriteFile(temp, content, 0o666); err != nil {
		return err
	}
	if err := os.Chmod(temp, 0o666); err != nil { // Linux lets OpenSSH link only a file that it may write
		return err
	}
	return os.Rename(temp, r.path(folder, name))
}

func makeInput(route judge.Route, number int, random *rand.Rand) (input judge.Input, content []byte) {
	input.Name = fmt.Sprintf("%s-%06d.txt", route, number)
	if route == judge.Copy {
		size := 1 + random.IntN(64<<10)
		if random.IntN(40) == 0 {
			size += 1 << 20 // past what Caravan holds in memory
		}
		for len(content) < size {
			content = binary.LittleEndian.AppendUint64(content, random.Uint64())
		}
	} else {
		// Many splits must last well beyond the window, or repeating a whole file would pass.
		for i := range 1 + random.IntN(500) {
			record := fmt.Sprintf("%s:%d", input.Name, i+1)
			if random.IntN(recordsPerBadOne) == 0 {
				record += judge.BadMark
			}
			input.Records = append(input.Records, record)
		}
		content = []byte(strings.Join(input.Records, "\n") + "\n")
	}
	input.Hash = sha256.Sum256(content)
	return input, content
}
