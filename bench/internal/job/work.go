package job

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// This file has the user's own code, which is the same for each contender in Go.
// contenders/camel has it in Java.

// The names of a job's only input file, and of its only output file.
const (
	Input  = "input.txt"
	Output = "output.txt"
)

// AmountFrom is where the amount of a line begins. It has columns 30 to 39.
const AmountFrom, amountTo = 29, 39

// ErrBadAmount is the failure of a line that must be quarantined.
var ErrBadAmount = errors.New("the amount is not a number")

// AmountOf parses the amount of a line.
func AmountOf[T string | []byte](line T) (amount int64, err error) {
	for i := AmountFrom; i < amountTo; i++ {
		if line[i] < '0' || line[i] > '9' {
			return 0, ErrBadAmount
		}
		amount = amount*10 + int64(line[i]-'0')
	}
	return amount, nil
}

// An Order is a message of the in-process route.
type Order struct {
	Region string
	Amount int
}

// Orders reads the orders that a job sends in turn, again and again.
func (j Job) Orders() (orders []Order, _ error) {
	text, err := os.ReadFile(filepath.Join(j.From, Input))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		region, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		amount, err := strconv.Atoi(digits)
		if err != nil {
			return nil, fmt.Errorf("an order: %w", err)
		}
		orders = append(orders, Order{region, amount})
	}
	return orders, nil
}

// Score is what an order adds to the total at the end of a branch, numbered from 1.
func Score(branch int, label string, amount int) int64 {
	return int64(branch * (amount + len(label) + int(label[0]) + int(label[len(label)-1])))
}

// MessageSize is that of each message through a queue or a topic.
const MessageSize = 1024

// Noise is random bytes from which messages are cut, so that they need not all be in memory.
type Noise []byte

// Noise reads that of a job.
func (j Job) Noise() (Noise, error) { return os.ReadFile(filepath.Join(j.Dir, Input)) }

// Message returns the same for the same number, with which it begins.
func (n Noise) Message(number int) []byte {
	message := binary.BigEndian.AppendUint32(make([]byte, 0, MessageSize), uint32(number)) //nolint:gosec // a count
	return append(message, n[number*1021%(len(n)-MessageSize):][:MessageSize-4]...)
}

// Checksum is what a message adds to the total of its consumer.
func Checksum(message []byte) int64 { return int64(crc32.ChecksumIEEE(message)) }

// Senders is how many send to the durable queue at once.
const Senders = 64

// Share calls do for each number below count, from so many goroutines.
func Share(count, goroutines int, do func(number int) error) error {
	var working sync.WaitGroup
	failures := make([]error, goroutines)
	for g := range goroutines {
		working.Go(func() {
			for number := g; number < count && failures[g] == nil; number += goroutines {
				failures[g] = do(number)
			}
		})
	}
	working.Wait()
	return errors.Join(failures...)
}

// ArchiveFile moves a local input file to its archive.
func (j Job) ArchiveFile(name string) error {
	return os.Rename(filepath.Join(j.From, name), filepath.Join(j.From, Archive, name))
}

// FileName returns that of a file to be copied.
func FileName(number int) string { return fmt.Sprintf("file-%06d.bin", number) }
