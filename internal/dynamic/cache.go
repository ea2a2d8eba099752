package dynamic

import (
	"strings"
	"sync"
	"sync/atomic"
)

// A Cache keeps up to Size compiled endpoints. It is safe for concurrent use.
type Cache[T any] struct {
	Size    int
	Compile func(key string) (T, error)

	mu     sync.RWMutex
	kept   map[string]*cached[T]
	recent [16]atomic.Pointer[cached[T]] // some of kept, which are found with no lock
}

type cached[T any] struct {
	key   string
	value T
}

// slotOf goes by the end of a key, where those of one step mostly differ.
func (c *Cache[T]) slotOf(key string) *atomic.Pointer[cached[T]] {
	slot := len(key)
	if slot > 0 {
		slot += int(key[slot-1])
	}
	return &c.recent[slot%len(c.recent)]
}

// Get compiles what it lacks. When it is full it drops one at random, since for keys
// that come round in turn the least recently used is the next to be needed.
func (c *Cache[T]) Get(key string) (T, error) {
	slot := c.slotOf(key)
	found := slot.Load()
	if found == nil || found.key != key {
		c.mu.RLock()
		if found = c.kept[key]; found != nil {
			slot.Store(found)
		}
		c.mu.RUnlock()
	}
	if found != nil {
		return found.value, nil
	}

	key = strings.Clone(key) // it may be a piece of a large body
	made, err := c.Compile(key)
	if err != nil || c.Size <= 0 {
		return made, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept == nil {
		c.kept = map[string]*cached[T]{}
	}
	for other := range c.kept {
		if len(c.kept) < c.Size {
			break
		}
		delete(c.kept, other)
		c.slotOf(other).Store(nil)
	}
	c.kept[key] = &cached[T]{key, made}
	return made, nil
}
