// Package reason writes the file that says why its neighbour failed.
package reason

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
)

// Suffix is added to the name of the file that failed. Consumers ignore such files.
const Suffix = ".reason"

// maxValue is how many bytes of a value are kept. A cause can be of any length.
const maxValue = 4 << 10

// A Reason says where and how a message failed. Zero fields are left out.
type Reason struct {
	Source    string
	Record    int
	MessageID string
	RouteID   string
	Step      string
	Cause     error
	Attempts  int
	Time      time.Time // zero means the time of writing
}

// FromError returns the reason for err, with the route, the step and the
// attempts if err is or wraps a [*caravan.Failure].
func FromError(err error) Reason {
	if failure, ok := errors.AsType[*caravan.Failure](err); ok {
		r := Reason{RouteID: failure.RouteID, Step: failure.Step, Cause: failure.Cause, Attempts: failure.Attempts}
		if err.Error() != failure.Error() {
			r.Cause = err // what wraps it says more, such as which record failed
		}
		return r
	}
	return Reason{Cause: err}
}

// FromExchange returns the reason for an exchange that has a failure.
func FromExchange(ex *caravan.Exchange) Reason {
	r := FromError(ex.Failure())
	r.Source, r.Record, r.MessageID = ex.Unit().Source(), ex.Record(), ex.ID()
	return r
}

// Text returns the reason as "key: value" lines.
func (r Reason) Text() string {
	var text strings.Builder
	line := func(key, value string) {
		if value != "" {
			text.WriteString(key + ": " + oneLine(value) + "\n")
		}
	}
	number := func(key string, n int) {
		if n != 0 {
			line(key, strconv.Itoa(n))
		}
	}
	line("source", r.Source)
	number("record", r.Record)
	line("message id", r.MessageID)
	line("route", r.RouteID)
	line("step", r.Step)
	if r.Cause != nil {
		line("cause", r.Cause.Error())
	}
	number("attempts", r.Attempts)
	if r.Time.IsZero() {
		r.Time = time.Now()
	}
	line("time", r.Time.UTC().Format(time.RFC3339))
	return text.String()
}

// oneLine escapes all that is not printable, so that data can neither forge a
// line nor steer a terminal.
func oneLine(value string) string {
	var line strings.Builder
	for value != "" {
		if line.Len() >= maxValue {
			return fmt.Sprintf("%s... (%d more bytes)", line.String(), len(value))
		}
		r, size := utf8.DecodeRuneInString(value)
		if r != utf8.RuneError && strconv.IsGraphic(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteToASCII(value[:size]), `"`))
		}
		value = value[size:]
	}
	return line.String()
}

// Place writes the reason beside the file at the path failed, in one step. The
// caller syncs the directory.
func Place(ctx context.Context, fsys filesys.FS, failed string, r Reason) error {
	// The name is the same on a retry, which so cleans up after a crash.
	sum := sha256.Sum256([]byte(failed + "\x00" + r.MessageID))
	temp := fmt.Sprintf("%s.caravan-reason-%x.tmp", dirOf(failed), sum[:12])

	file, err := fsys.Create(ctx, temp, filesys.Truncate)
	if err == nil {
		if err = filesys.Fill(file, strings.NewReader(r.Text())); err == nil {
			err = fsys.Replace(ctx, temp, failed+Suffix)
		}
		if err != nil {
			_ = fsys.Remove(ctx, temp)
		}
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", failed+Suffix, err)
	}
	return nil
}

// dirOf keeps the path as it is: cleaning would take a slash from a Windows share.
func dirOf(file string) string {
	dir, _ := path.Split(file)
	return dir
}
