package holding

import "bytes"

// A segment should be small, as a member that has left the cache costs the reading of
// all of it. But each is two notes to write, so it has room for a few members.
const (
	leastSegmentBytes = 8 << 10
	mostSegmentBytes  = 32 << 10 // unless one member is larger
	fewMembers        = 16
)

// A log is what has happened to the groups, in that order: each is opened, gets
// members, and is completed. It is only ever added to at its end, so a write costs
// the same however many groups there are.
type log struct {
	segments map[int64]*segment // by number
	sealed   []*segment         // and not yet written

	// What ends an older group is kept apart, as it will soon be removed. Among
	// members that go on waiting it would take up disk and cache for as long as they.
	waiting, ending head
}

// A head is where the log grows.
type head struct {
	filling   *segment // may be nil
	largest   int      // entry
	index     []byte
	arrived   int64 // when its latest member did
	headers   []byte
	headersAt int // -1 until it has a member
}

// A segment is a stretch of the log. It is written once, with an index, and removed
// with the last of the groups that have an entry in it.
type segment struct {
	number int64
	live   int    // entries
	data   []byte // nil if it is only in the state
}

// A place is where the data of an entry is.
type place struct {
	segment int64
	offset  int32
}

// In an index, these stand where a member has its size.
const (
	openingEntry    = -1
	completionEntry = -2
)

// headForLast is for the member that completes a group. A start orders members by their
// segments, so it must not go to an older one than the group's previous entry.
func (o *log) headForLast(previous place) *head {
	isRecent := o.waiting.filling != nil && o.waiting.filling.number == previous.segment
	if isRecent || o.ending.filling != nil && o.ending.filling.number < previous.segment {
		return &o.waiting
	}
	return &o.ending
}

// makeRoom leaves a segment filling that can take so many bytes more, or is empty.
func (l *ledger) makeRoom(h *head, size int) *segment {
	h.largest = max(h.largest, size)
	room := min(max(leastSegmentBytes, fewMembers*h.largest), mostSegmentBytes)
	if h.filling != nil && len(h.filling.data)+len(h.index)+size > room {
		l.seal(h)
	}
	if h.filling == nil {
		s := &segment{number: l.nextNumber(), data: make([]byte, 0, room)}
		*h, l.log.segments[s.number] = head{filling: s, largest: size, index: h.index[:0], headersAt: -1}, s
	}
	return h.filling
}

// enter starts an entry of the index.
func (h *head) enter(group int64, offset, sizeOrKind int) place {
	h.filling.live++
	h.index = appendNumber(appendNumber(appendNumber(h.index, h.filling.number-group), offset), sizeOrKind)
	return place{h.filling.number, int32(offset)} //nolint:gosec // a segment is hardly larger than its largest member
}

// logOpening has the key in the index, for a start, and in the data, for the group's run.
func (l *ledger) logOpening(group int64, key, split string) place {
	h := &l.log.waiting
	s := l.makeRoom(h, 2*len(key)+len(split))
	at := h.enter(group, len(s.data), openingEntry)
	h.index, s.data = appendText(appendText(h.index, key), split), appendText(s.data, key)
	return at
}

// A logged member has its place, and takes so many bytes.
type logged struct {
	place
	bytes int
}

func (l *ledger) logMember(h *head, group int64, m *Member) logged {
	s := l.makeRoom(h, m.bytes())
	before := len(s.data)
	if h.headersAt < 0 || !bytes.Equal(h.headers, m.headers) {
		h.headers, h.headersAt = m.headers, before
		s.data = appendText(s.data, m.headers)
	}
	offset := len(s.data)
	s.data = appendText(appendText(appendNumber(s.data, h.headersAt), m.body.Type), m.body.Bytes)
	size := len(s.data) - before
	at := h.enter(group, offset, size)
	h.index, h.arrived = appendNumber(h.index, m.arrived-h.arrived), m.arrived
	return logged{at, size}
}

func (l *ledger) logCompletion(g *group) {
	h := &l.log.ending
	if h.filling == nil { // it is not worth a segment of its own
		h = &l.log.waiting
	}
	l.makeRoom(h, len(g.by))
	g.completion = h.enter(g.number, 0, completionEntry)
	h.index = appendText(appendNumber(h.index, g.ticket), g.by)
}

func (l *ledger) seal(h *head) {
	s := h.filling
	if s == nil {
		return
	}
	if len(s.data) < cap(s.data)*3/4 { // the cache need not hold its spare room
		s.data = bytes.Clone(s.data)
	}
	if len(s.data) > 0 {
		l.write(noteName(segmentNotes, s.number), s.data)
	}
	l.write(noteName(indexNotes, s.number), bytes.Clone(h.index))
	l.log.sealed, h.filling = append(l.log.sealed, s), nil
}

// sealLog returns the segments that the next write stores.
func (l *ledger) sealLog() (sealed []*segment) {
	l.seal(&l.log.waiting)
	l.seal(&l.log.ending)
	sealed, l.log.sealed = l.log.sealed, nil
	return sealed
}

// dropEntries is for a group that has run, and whose segments are therefore stored.
func (l *ledger) dropEntries(g *group) {
	for at := range g.entries {
		s := l.log.segments[at.segment]
		if s.live--; s.live == 0 {
			l.cache.drop(s)
			delete(l.log.segments, s.number)
			l.write(noteName(segmentNotes, s.number), nil)
			l.write(noteName(indexNotes, s.number), nil)
		}
	}
}
