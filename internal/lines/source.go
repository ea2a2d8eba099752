package lines

import (
	"context"
	"io"
)

// Until returns a reader that fails once ctx has ended.
func Until(ctx context.Context, text io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return text.Read(p)
	})
}

type readerFunc func(p []byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// read is Read, but gives up on a source that keeps returning nothing, as bufio does.
func read(source io.Reader, p []byte) (int, error) {
	for range 100 {
		if n, err := source.Read(p); n > 0 || err != nil {
			return n, err
		}
	}
	return 0, io.ErrNoProgress
}

// isEnd reports whether a Read has reached the end of the text. An error that
// merely wraps io.EOF, such as that of a dropped connection, is a failure.
func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // see above
}
