package holding

import (
	"bytes"
	"context"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/codec"
)

// read calls each for the members at the given places.
func (l *ledger) read(ctx context.Context, members []place, fetch fetcher, each func(caravan.Message)) (err error) {
	var (
		values    = l.State.Codec()
		data      []byte
		headersAt int64
		bare      caravan.Message
	)
	for i, member := range members {
		if i == 0 || member.segment != members[i-1].segment {
			headersAt = -1
			if data, err = fetch(ctx, member.segment); err != nil {
				return err
			}
		}
		r := readerAt(data, int64(member.offset))
		at, stored := r.number(), codec.Body{Type: r.text(), Bytes: r.bytes()}
		if r.err == nil && at != headersAt {
			headersAt = at
			bare, r.err = readHeaders(values, readerAt(data, at))
		}
		if r.err != nil {
			return r.err
		}
		if stored.Type == codec.TypeBytes { // a step may change it in place
			stored.Bytes = bytes.Clone(stored.Bytes)
		}
		body, err := values.DecodeBody(stored)
		if err != nil {
			return err
		}
		each(bare.WithBody(body))
	}
	return nil
}

func readHeaders(values *codec.Codec, r reader) (caravan.Message, error) {
	encoded := r.bytes()
	if r.err != nil {
		return caravan.Message{}, r.err
	}
	headers, err := values.DecodeHeaders(encoded)
	return headers.Message(nil), err
}

func (l *ledger) readKey(ctx context.Context, opening place) (string, error) {
	data, err := l.fetchAside(ctx, opening.segment)
	if err != nil {
		return "", err
	}
	r := readerAt(data, int64(opening.offset))
	key := r.text()
	return key, r.err
}
