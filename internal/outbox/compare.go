package outbox

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// A likeness is how a file's bytes compare with those that are to be written.
type likeness int

const (
	different likeness = iota
	shorter            // it has their start
	identical
)

func compare(ctx context.Context, wanted, found io.Reader) (likeness, error) {
	var want, got bytes.Buffer
	for {
		want.Reset()
		got.Reset()
		_, wantErr := want.ReadFrom(io.LimitReader(wanted, chunk))
		_, gotErr := got.ReadFrom(io.LimitReader(found, chunk))
		switch err := errors.Join(wantErr, gotErr, ctx.Err()); {
		case err != nil || !bytes.HasPrefix(want.Bytes(), got.Bytes()):
			return different, err
		case got.Len() < want.Len():
			return shorter, nil
		case want.Len() < chunk:
			return identical, nil
		}
	}
}
