package holding

import (
	"bytes"
	"context"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/codec"
)

const (
	segmentBytes = 32 << 10 // past which a segment takes no more members
	cacheBytes   = 16 << 20 // of segments that are stored, and in memory too
)

// A segment is members in the order of their arrival, whichever groups they are
// of. It is written once, with an index, and removed with the last of those groups.
type segment struct {
	number int64
	live   int
	data   []byte // nil if it is only in the state
}

// A place is where a member is stored.
type place struct {
	segment *segment
	offset  int64
}

type segments struct {
	filling   *segment
	index     []byte
	arrived   int64 // when its latest member did
	headers   []byte
	headersAt int

	sealed []*segment // and not yet written

	cached      []cachedSegment // the oldest first
	cachedBytes int
}

type cachedSegment struct {
	*segment
	size int
}

// join adds a member to a group.
func (l *ledger) join(g *group, m *Member) {
	s := &l.segments
	if s.filling != nil && len(s.filling.data)+m.bytes() > segmentBytes {
		l.seal()
	}
	fresh := s.filling == nil
	if fresh {
		s.filling, s.index, s.arrived = &segment{number: l.nextNumber()}, nil, 0
	}
	data := s.filling.data
	if fresh || !bytes.Equal(s.headers, m.headers) {
		s.headers, s.headersAt = m.headers, len(data)
		data = appendText(data, m.headers)
	}
	offset := len(data)
	data = appendText(appendText(appendNumber(data, s.headersAt), m.body.Type), m.body.Bytes)
	size := len(data) - len(s.filling.data)
	s.index = appendNumber(appendNumber(appendNumber(appendNumber(s.index, s.filling.number-g.number), offset), size), m.arrived-s.arrived)
	s.filling.data, s.arrived = data, m.arrived
	g.take(s.filling, int64(offset), size)
}

func (g *group) take(s *segment, offset int64, size int) {
	if s.live++; g.members == nil {
		g.members = g.room[:0]
	}
	g.members, g.bytes = append(g.members, place{s, offset}), g.bytes+size
}

func (l *ledger) seal() {
	s := &l.segments
	l.write(noteName(segmentNotes, s.filling.number), s.filling.data)
	l.write(noteName(indexNotes, s.filling.number), s.index)
	s.sealed, s.filling = append(s.sealed, s.filling), nil
}

// sealSegments returns those that the next write stores.
func (l *ledger) sealSegments() (sealed []*segment) {
	if l.segments.filling != nil {
		l.seal()
	}
	sealed, l.segments.sealed = l.segments.sealed, nil
	return sealed
}

// keep leaves the data of stored segments in memory, until others push it out.
func (s *segments) keep(stored ...*segment) {
	for _, each := range stored {
		const overhead = 64
		size := cap(each.data) + overhead
		s.cached, s.cachedBytes = append(s.cached, cachedSegment{each, size}), s.cachedBytes+size
	}
	for s.cachedBytes > cacheBytes {
		oldest := s.cached[0]
		oldest.data, s.cached[0] = nil, cachedSegment{}
		s.cached, s.cachedBytes = s.cached[1:], s.cachedBytes-oldest.size
	}
}

// dropMembers is for a group that has run, and whose segments are therefore stored.
func (l *ledger) dropMembers(g *group) {
	for _, member := range g.members {
		s := member.segment
		if s.live--; s.live == 0 {
			s.data = nil
			l.write(noteName(segmentNotes, s.number), nil)
			l.write(noteName(indexNotes, s.number), nil)
		}
	}
}

// fetch needs l.mu.
func (l *ledger) fetch(ctx context.Context, s *segment) (data []byte, err error) {
	if data = s.data; data == nil {
		if data, err = l.claim.Journal().Read(ctx, noteName(segmentNotes, s.number)); err == nil {
			s.data = data
			l.segments.keep(s)
		}
	}
	return data, err
}

// fetchAside is fetch for a caller that does not have l.mu.
func (l *ledger) fetchAside(ctx context.Context, s *segment) ([]byte, error) {
	l.mu.lock()
	defer l.mu.unlock()
	return l.fetch(ctx, s)
}

// read calls each for the members of a group, in the order of their arrival.
func (l *ledger) read(ctx context.Context, g *group, fetch func(context.Context, *segment) ([]byte, error), each func(caravan.Message)) (err error) {
	var (
		values    = l.State.Codec()
		current   *segment
		data      []byte
		headersAt int64
		bare      caravan.Message
	)
	for _, member := range g.members {
		if member.segment != current {
			current, headersAt = member.segment, -1
			if data, err = fetch(ctx, current); err != nil {
				return err
			}
		}
		r := readerAt(data, member.offset)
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
