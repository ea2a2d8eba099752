package sqlstore

import (
	"github.com/caravan/caravan/internal/retrystore"
	"github.com/caravan/caravan/retry"
)

const (
	mostRecent      = 4096 // records, and also queues
	mostRecentBytes = 4 << 20

	// An entry with more than nearFront before it is not about to be taken.
	nearFront = retry.MaxBatch
)

// recent holds what this store has just written and is about to read again: entries
// near the front of their queue or in flight, and counts. Each write of entries leaves
// a random stamp in caravan_sequence, so all this holds while the stamp is still there:
// no other store has written, and nothing was rolled back.
type recent struct {
	stamp int64

	counts     map[string]*retrystore.Counts
	bySequence map[int64]*retrystore.Record
	byKey      map[retry.Key]*retrystore.Record
	contents   map[int64]retrystore.Content
	bytes      int
}

// recentAt returns known, which may be nil, if it holds at the stamp and is within its limits.
func recentAt(stamp int64, known *recent) *recent {
	if known != nil && known.stamp == stamp && len(known.counts) < mostRecent && !known.isFull() {
		return known
	}
	return &recent{
		stamp: stamp, counts: map[string]*retrystore.Counts{}, contents: map[int64]retrystore.Content{},
		bySequence: map[int64]*retrystore.Record{}, byKey: map[retry.Key]*retrystore.Record{},
	}
}

func (m *recent) isFull() bool { return len(m.bySequence) >= mostRecent || m.bytes >= mostRecentBytes }

// weight counts the content also once it has been handed over.
func weight(r *retrystore.Record) int {
	return len(r.ID) + len(r.Origin) + len(r.LastError)*(1+len(r.History)) + r.HeaderSize + int(min(r.Size, retry.MaxSmallBody))
}

// note is for a change that has been counted.
func (m *recent) note(c *retrystore.Change) {
	if c.Old != nil {
		if old := m.bySequence[c.Old.Sequence]; old != nil {
			m.bytes -= weight(old)
			delete(m.bySequence, old.Sequence)
			delete(m.byKey, old.Key)
			delete(m.contents, old.Sequence)
		}
	}
	r := c.New
	if r == nil || m.isFull() || r.Shelf != retrystore.Flying && (r.Shelf != retrystore.Ready || m.counts[r.Queue][r.Shelf] > nearFront) {
		return
	}
	m.bytes += weight(r)
	m.bySequence[r.Sequence], m.byKey[r.Key] = r, r
	if c.Content != nil {
		m.contents[r.Sequence] = c.Content.Clone()
	}
}

// recall asks read only for what is not known.
func recall[K comparable](keys []K, known map[K]*retrystore.Record, read func([]K) ([]*retrystore.Record, error)) ([]*retrystore.Record, error) {
	var records []*retrystore.Record
	var unknown []K
	for _, key := range keys {
		if r := known[key]; r != nil {
			records = append(records, r)
		} else {
			unknown = append(unknown, key)
		}
	}
	others, err := read(unknown)
	return append(records, others...), err
}

func (w *entryWriter) Find(keys []retry.Key) ([]*retrystore.Record, error) {
	return recall(keys, w.recent.byKey, w.entryReader.Find)
}

func (w *entryWriter) Load(sequences []int64) ([]*retrystore.Record, error) {
	return recall(sequences, w.recent.bySequence, w.entryReader.Load)
}

// Contents gives up those that it has, since they become the caller's own.
func (w *entryWriter) Contents(records []*retrystore.Record) (map[int64]retrystore.Content, error) {
	contents := make(map[int64]retrystore.Content, len(records))
	var unknown []*retrystore.Record
	for _, r := range records {
		if content, known := w.recent.contents[r.Sequence]; known {
			contents[r.Sequence] = content
			delete(w.recent.contents, r.Sequence)
		} else {
			unknown = append(unknown, r)
		}
	}
	return contents, w.readContents(unknown, contents)
}
