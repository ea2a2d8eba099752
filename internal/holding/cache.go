package holding

import "context"

// The cache grows with the number of groups. So the share of members that have to be
// read back depends on their size, and not on how many groups are open.
const (
	leastCacheBytes    = 16 << 20
	cacheBytesPerGroup = 168
)

// A cache is the segments that are stored, and whose data is in memory too.
type cache struct {
	segments []*segment // the oldest first, among them some that have been dropped
	bytes    int
}

// keep leaves the data of stored segments in memory, until others push it out.
func (l *ledger) keep(stored ...*segment) {
	const overhead = 64
	c := &l.cache
	for _, s := range stored {
		c.segments, c.bytes = append(c.segments, s), c.bytes+cap(s.data)+overhead
	}
	limit := max(leastCacheBytes, l.header.Groups*cacheBytesPerGroup)
	for len(c.segments) > 0 && (c.bytes > limit || c.segments[0].data == nil) {
		c.drop(c.segments[0])
		c.segments[0] = nil
		c.segments, c.bytes = c.segments[1:], c.bytes-overhead
	}
}

func (c *cache) drop(s *segment) { c.bytes, s.data = c.bytes-cap(s.data), nil }

// A fetcher returns the data of a segment.
type fetcher func(ctx context.Context, segment int64) ([]byte, error)

// fetch needs l.mu.
func (l *ledger) fetch(ctx context.Context, number int64) ([]byte, error) {
	return l.cachedOr(ctx, number, l.readSegment)
}

// fetchAside is fetch for a running group, and lets members come while it reads.
func (l *ledger) fetchAside(ctx context.Context, number int64) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cachedOr(ctx, number, func(ctx context.Context, number int64) ([]byte, error) {
		l.mu.Unlock()
		defer l.mu.Lock()
		return l.readSegment(ctx, number)
	})
}

func (l *ledger) cachedOr(ctx context.Context, number int64, read fetcher) ([]byte, error) {
	s := l.log.segments[number]
	if s.data != nil {
		return s.data, nil
	}
	data, err := read(ctx, number)
	if data != nil && s.data == nil { // another group may have been quicker
		s.data = data
		l.keep(s)
	}
	return data, err
}

func (l *ledger) readSegment(ctx context.Context, number int64) ([]byte, error) {
	return l.claim.Journal().Read(ctx, noteName(segmentNotes, number))
}
