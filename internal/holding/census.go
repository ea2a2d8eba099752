package holding

import (
	"bytes"
	"context"
)

const (
	groupsPerPage = 1 << 14

	// Pages are written once there are this many removals for each, or this many notes of removals.
	removalsPerPage  = 256
	mostRemovalNotes = 1024
)

// A census knows which groups exist, as the log goes on showing one that has run
// for as long as others share its segments.
//
// It has a bit for each group, in pages. Groups may end in any order, and to write the
// page of each would cost more the more groups there are. So removals are listed, and
// the pages are brought up to date only now and then. Until then, a group with a number
// above the header's Counted exists unless it is listed.
type census struct {
	pages   map[int64]*page
	changed []*page

	removals int // since the pages were written
	unlisted []byte
	lists    []string // the names of their notes
}

type page struct {
	number  int64
	bits    bits
	changed bool
}

func (c *census) has(group int64) bool {
	p := c.pages[group/groupsPerPage]
	return p != nil && p.bits.has(int(group%groupsPerPage))
}

func (c *census) set(group int64, exists bool) {
	number := group / groupsPerPage
	p := c.pages[number]
	if p == nil {
		p = &page{number: number}
		c.pages[number] = p
	}
	p.bits.set(int(group%groupsPerPage), exists)
	if !p.changed {
		p.changed, c.changed = true, append(c.changed, p)
	}
}

func (c *census) remove(group int64) {
	c.set(group, false)
	c.removals, c.unlisted = c.removals+1, appendNumber(c.unlisted, group)
}

func (l *ledger) writeRemovals() {
	c := &l.census
	switch {
	case len(c.unlisted) == 0:
	case c.removals >= removalsPerPage*len(c.changed), len(c.lists) >= mostRemovalNotes, l.header.Groups == 0:
		l.writePages()
	default:
		name := noteName(removalNotes, l.nextNumber())
		l.write(name, c.unlisted)
		c.lists, c.unlisted = append(c.lists, name), nil
	}
}

func (l *ledger) writePages() {
	c := &l.census
	for _, p := range c.changed {
		if p.bits, p.changed = bytes.TrimRight(p.bits, "\x00"), false; len(p.bits) == 0 {
			delete(c.pages, p.number)
		}
		l.write(noteName(pageNotes, p.number), bytes.Clone(p.bits))
	}
	for _, name := range c.lists {
		l.write(name, nil)
	}
	*c, l.header.Counted = census{pages: c.pages}, l.header.Serial
}

// readCensus returns whether a group that the log shows exists.
func (l *ledger) readCensus(ctx context.Context) (exists func(group int64) bool, err error) {
	c, removed := &l.census, map[int64]bool{}
	err = l.eachNote(ctx, pageNotes, func(number int64, r *reader) {
		c.pages[number] = &page{number: number, bits: r.in}
	})
	if err != nil {
		return nil, err
	}
	err = l.eachNote(ctx, removalNotes, func(number int64, r *reader) {
		for c.lists = append(c.lists, noteName(removalNotes, number)); r.more(); c.removals++ {
			group := r.count()
			removed[group] = true
			c.set(group, false)
		}
	})
	return func(group int64) bool {
		if group <= 0 || group > l.header.Serial {
			return false
		}
		if group > l.header.Counted && !removed[group] {
			c.set(group, true)
		}
		return c.has(group)
	}, err
}
