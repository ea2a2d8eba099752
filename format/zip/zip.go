// Package zip writes a body as a zip archive, and reads the files of one as streams.
package zip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"github.com/klauspost/compress/zip"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/spooling"
)

// An Option changes a limit of [New] or [Entries].
type Option func(*limits)

// MaxSize sets how many bytes all the files may expand to together. The default is 16 GiB.
func MaxSize(bytes int64) Option { return func(l *limits) { l.MaxSize = bytes } }

// MaxRatio sets how many times an archive may expand, once it is past 64 MiB. The default is 500.
func MaxRatio(times int64) Option { return func(l *limits) { l.MaxRatio = times } }

// MaxEntries sets how many entries an archive may have, folders included. The default is 100,000.
func MaxEntries(count int) Option { return func(l *limits) { l.maxEntries = count } }

type limits struct {
	spooling.Limits
	maxEntries int
}

func newLimits(options []Option) limits {
	l := limits{spooling.DefaultLimits(), 100_000}
	for _, option := range options {
		option(&l)
	}
	return l
}

func (l limits) Validate() error {
	if l.maxEntries < 1 {
		return errors.New("MaxEntries must be at least 1")
	}
	return l.Limits.Validate()
}

// A Format is a [caravan.Format] for archives of one file.
type Format struct{ limits limits }

// New returns the format.
func New(options ...Option) *Format { return &Format{newLimits(options)} }

// Validate reports a mistake in the options.
func (f *Format) Validate() error { return f.limits.Validate() }

// Marshal makes the body the one file of an archive. That file is named by the
// last element of CamelFileName, or else by the message's id, and the header gets
// the ending ".zip". The same body and name give the same bytes.
func (f *Format) Marshal(ctx context.Context, ex *caravan.Exchange) error {
	name := cmp.Or(spooling.FileName(ex), ex.ID())
	inner, err := confined(path.Base(slashed(name)))
	if err != nil {
		return spooling.Refused(ex, err)
	}
	err = spooling.Encode(ctx, ex, func(w io.Writer, r io.Reader) error { return write(w, inner, r) })
	if err == nil {
		ex.AmendHeader(caravan.HeaderFileName, name+".zip")
	}
	return err
}

func write(w io.Writer, name string, content io.Reader) error {
	archive := zip.NewWriter(w)
	// The format's times begin in 1980, so this one is valid in every zone.
	fixedTime := time.Date(1980, time.February, 1, 0, 0, 0, 0, time.UTC)
	file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: fixedTime})
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return archive.Close()
}

// Unmarshal replaces an archive of one file by that file, and sets CamelFileName
// to its name. It returns only once the checksum has passed.
func (f *Format) Unmarshal(ctx context.Context, ex *caravan.Exchange) error {
	files, err := read(ctx, ex, f.limits, func(count int) error {
		if count != 1 {
			return fmt.Errorf("the archive holds %d files, not one; split it with zip.Entries", count)
		}
		return nil
	})
	if err != nil {
		return err
	}
	ex.SetBody(spooling.WithCharset(files[0], spooling.Charset(ex.Body())))
	ex.AmendHeader(caravan.HeaderFileName, files[0].name)
	return nil
}

// Entries returns a splitter that makes a part of each file in an archive, with a
// [caravan.Stream] as its body and its name as CamelFileName. Every file is
// checked before the first part. Folders and what macOS adds are passed over.
func Entries(options ...Option) caravan.Splitter { return splitter{newLimits(options)} }

type splitter struct{ limits }

func (splitter) Name() string { return "zip" }

func (s splitter) Split(ctx context.Context, ex *caravan.Exchange, yield func(caravan.Part) bool) error {
	files, err := read(ctx, ex, s.limits, func(int) error { return nil })
	if err != nil {
		return err
	}
	charset := spooling.Charset(ex.Body())
	for _, file := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !yield(caravan.Part{Body: spooling.WithCharset(file, charset), FileName: file.name}) {
			break
		}
	}
	return nil
}
