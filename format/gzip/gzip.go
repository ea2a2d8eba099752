// Package gzip compresses and expands bodies in the gzip format, as streams.
package gzip

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/spooling"
)

// compressedName matches a name that is still one without its ending.
var compressedName = regexp.MustCompile(`(?i)^(.*[^./])\.gz$`)

// A Format is a [caravan.Format] for gzip.
type Format struct {
	limits   spooling.Limits
	keepName bool
}

// An Option changes a [Format].
type Option func(*Format)

// MaxSize sets how many bytes a body may expand to. The default is 16 GiB.
func MaxSize(bytes int64) Option { return func(f *Format) { f.limits.MaxSize = bytes } }

// MaxRatio sets how many times a body may expand, once it is past 64 MiB. The default is 500.
func MaxRatio(times int64) Option { return func(f *Format) { f.limits.MaxRatio = times } }

// KeepFileName leaves the header CamelFileName as it is.
func KeepFileName() Option { return func(f *Format) { f.keepName = true } }

// New returns the format.
func New(options ...Option) *Format {
	f := &Format{limits: spooling.DefaultLimits()}
	for _, option := range options {
		option(f)
	}
	return f
}

// Validate reports a mistake in the options.
func (f *Format) Validate() error { return f.limits.Validate() }

// Marshal compresses the body, and adds ".gz" to the file name. The same body
// gives the same bytes, as they hold no name or time.
func (f *Format) Marshal(ctx context.Context, ex *caravan.Exchange) error {
	if err := spooling.Encode(ctx, ex, compress); err != nil {
		return err
	}
	if name := spooling.FileName(ex); name != "" && !f.keepName {
		ex.AmendHeader(caravan.HeaderFileName, name+".gz")
	}
	return nil
}

// Unmarshal expands the body, and takes ".gz" off the file name. It returns only
// once every checksum has passed, so no later step sees a part of a damaged file.
func (f *Format) Unmarshal(ctx context.Context, ex *caravan.Exchange) error {
	if err := spooling.Decode(ctx, ex, f.limits, expand); err != nil {
		return err
	}
	if match := compressedName.FindStringSubmatch(spooling.FileName(ex)); match != nil && !f.keepName {
		ex.AmendHeader(caravan.HeaderFileName, match[1])
	}
	return nil
}

// compressors spares each message the making of a megabyte of tables.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compress(w io.Writer, r io.Reader) error {
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(w)
	if _, err := io.Copy(compressor, r); err != nil {
		return err
	}
	return compressor.Close()
}

// expand takes the members one at a time, in order to say which one is damaged
// and to accept padding after the last.
func expand(w io.Writer, r io.Reader) error {
	compressed := bufio.NewReaderSize(r, 32<<10)
	var member gzip.Reader
	for number := 1; ; number++ {
		if magic, _ := compressed.Peek(2); string(magic) != "\x1f\x8b" {
			if number == 1 {
				return errors.New("it is not in the gzip format")
			}
			return skipPadding(compressed, number-1)
		}
		err := member.Reset(compressed)
		if err == nil {
			member.Multistream(false)
			_, err = io.Copy(w, &member)
		}
		if err != nil {
			return explain(err, number)
		}
	}
}

// skipPadding reads the zeros with which some transfers fill their last block.
func skipPadding(rest io.ByteReader, members int) error {
	for {
		switch b, err := rest.ReadByte(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case b != 0:
			return fmt.Errorf("gzip member %d is followed by something else", members)
		}
	}
}

func explain(err error, member int) error {
	if _, ok := errors.AsType[spooling.LimitError](err); ok {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("gzip member %d is cut short", member)
	}
	return fmt.Errorf("gzip member %d is damaged: %w", member, err)
}
