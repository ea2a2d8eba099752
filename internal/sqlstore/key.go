package sqlstore

import (
	"bytes"
	"cmp"
	"crypto/sha256"

	"github.com/caravan/caravan/state"
)

const (
	// longestHead is how much of a name is indexed as it is.
	longestHead = 700

	// LongestKey is the size of a key column. Three of them fit in an index row
	// of PostgreSQL (2704 bytes) and in a key of InnoDB (3072).
	LongestKey = longestHead + sha256.Size
)

// A storedKey is bound as bytes, to which no collation or character set applies.
type storedKey struct{ space, name []byte }

func stored(key state.Key) storedKey { return storedKey{indexed(key.Space), indexed(key.Name)} }

// compare gives the order in which every transaction locks keys, so that none deadlock.
func (k storedKey) compare(other storedKey) int {
	return cmp.Or(bytes.Compare(k.space, other.space), bytes.Compare(k.name, other.name))
}

// indexed is what a key column holds: the name, or the head and the hash of a long one.
func indexed(name string) []byte {
	if len(name) <= longestHead {
		return []byte(name)
	}
	sum := sha256.Sum256([]byte(name))
	return append([]byte(head(name)), sum[:]...)
}

// inFull is what the column beside a key column holds: a long name, or else NULL.
func inFull(name string) any {
	if len(name) <= longestHead {
		return nil
	}
	return []byte(name)
}

func head(name string) string { return name[:min(len(name), longestHead)] }

// pastPrefix returns a key column's first value after those of all names that start with prefix.
func pastPrefix(prefix string) []byte {
	for end := []byte(head(prefix)); len(end) > 0; end = end[:len(end)-1] {
		if end[len(end)-1]++; end[len(end)-1] != 0 {
			return end
		}
	}
	return bytes.Repeat([]byte{0xff}, LongestKey+1)
}
