package spooling

import (
	"errors"
	"fmt"
	"io"
)

// Limits bound how far compressed content may expand.
type Limits struct {
	MaxSize  int64 // bytes
	MaxRatio int64 // bytes for each compressed one
}

// DefaultLimits leave room for fixed-width files that are mostly padding. Deflate
// itself cannot pass a ratio of 1,032.
func DefaultLimits() Limits { return Limits{MaxSize: 16 << 30, MaxRatio: 500} }

// anyRatioUpTo is the size up to which content is harmless however well it compressed.
const anyRatioUpTo = 64 << 20

// Validate reports a limit that nothing could meet.
func (l Limits) Validate() error {
	if l.MaxSize < 1 || l.MaxRatio < 1 {
		return errors.New("MaxSize and MaxRatio must be at least 1")
	}
	return nil
}

// A LimitError says which limit was passed.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// Check returns a [LimitError] if compressed bytes may not become expanded ones.
func (l Limits) Check(compressed, expanded int64) error {
	switch {
	case expanded > l.MaxSize:
		return LimitError(fmt.Sprintf("it expands to more than %d bytes; raise MaxSize if that is expected", l.MaxSize))
	case expanded > anyRatioUpTo && expanded/l.MaxRatio > compressed:
		return LimitError(fmt.Sprintf("it expands more than %d times; raise MaxRatio if that is expected", l.MaxRatio))
	}
	return nil
}

// An input counts the bytes that are read from it.
type input struct {
	r     io.Reader
	count int64
}

func (in *input) Read(p []byte) (int, error) {
	n, err := in.r.Read(p)
	in.count += int64(n)
	return n, err
}

// A limited writer refuses more than the input that was read so far may expand to.
type limited struct {
	w      io.Writer
	from   *input
	limits Limits
	count  int64
}

func (l *limited) Write(p []byte) (int, error) {
	l.count += int64(len(p))
	if err := l.limits.Check(l.from.count, l.count); err != nil {
		return 0, err
	}
	return l.w.Write(p)
}
