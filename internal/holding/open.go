package holding

import (
	"crypto/sha256"
	"maps"
)

// Nothing that an open group takes in memory holds a pointer, so the collector's
// work does not grow with their number.

// A digest stands for a key. Among 5,000,000 keys, the odds that two share one are 1 in 10^25.
type digest [16]byte

func digestOf(key string) digest {
	sum := sha256.Sum256([]byte(key))
	return digest(sum[:])
}

// An openGroup is one of an Aggregate that takes members. With a number of 0 it is none.
type openGroup struct {
	number      int64
	due         int64
	newest      link // the chain ends with the group's opening
	size, bytes int32
}

// A link is an entry of the log, and leads to the group's entry before it.
type link struct {
	segment int64
	offset  int32
	earlier int32 // counted from 1
}

func (k link) place() place { return place{k.segment, k.offset} }

// mostLinks is how many members the open groups of a step may have in all.
const mostLinks = 2_000_000_000

// chains holds all links but the newest of each group.
type chains struct {
	links []link
	free  int32 // the first of the unused links, which are a chain too
	used  int
}

func (c *chains) add(g *openGroup, member logged) {
	at := c.free
	if c.used++; at == 0 {
		c.links = append(c.links, g.newest)
		at = int32(len(c.links)) //nolint:gosec // see mostLinks
	} else {
		c.free, c.links[at-1] = c.links[at-1].earlier, g.newest
	}
	g.newest = link{member.segment, member.offset, at}
	g.size, g.bytes = g.size+1, g.bytes+int32(member.bytes) //nolint:gosec // a group is limited
}

// unpack leaves g as it is.
func (c *chains) unpack(g openGroup) *group {
	whole := &group{number: g.number}
	if int(g.size) <= len(whole.room) {
		whole.members = whole.room[:g.size]
	} else {
		whole.members = make([]place, g.size)
	}
	k := g.newest
	for i := g.size - 1; i >= 0; i-- {
		whole.members[i], k = k.place(), c.links[k.earlier-1]
	}
	whole.opening = k.place()
	return whole
}

func (c *chains) release(g openGroup) {
	for at := g.newest.earlier; at != 0; c.used-- {
		k := &c.links[at-1]
		at, k.earlier, c.free = k.earlier, c.free, at
	}
	if c.used == 0 && len(c.links) > worthShrinking {
		*c = chains{}
	}
}

// worthShrinking is the size from which what has become too large is made anew.
const worthShrinking = 1024

// A table is the open groups of one split, or of none.
type table struct {
	split  string
	groups map[digest]openGroup
	peak   int
}

// remove keeps the map from staying large, as it would otherwise, and slow to go through.
func (t *table) remove(key digest) {
	t.peak = max(t.peak, len(t.groups))
	if delete(t.groups, key); t.peak > worthShrinking && len(t.groups) < t.peak/8 {
		t.groups, t.peak = maps.Collect(maps.All(t.groups)), 0
	}
}
