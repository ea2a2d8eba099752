package holding

import (
	"bytes"
	"context"
	"time"
)

const (
	mostFamilies = 4096 // that stay in memory once they are stored

	// briefly is how long the ids of inputs that are not durable are remembered, at most.
	briefly = time.Hour
)

// seen is the ids of the members that have been taken, whatever became of their groups.
type seen struct {
	families map[string]*family
	changed  []*family
	expiring map[time.Duration][]byte // the names of new families, by how long they are kept
}

type family struct {
	name    string
	bits    bits
	changed bool
}

func (l *ledger) family(ctx context.Context, name string) (*family, error) {
	if f := l.seen.families[name]; f != nil {
		return f, nil
	}
	stored, err := l.claim.Journal().Read(ctx, seenNotes+name)
	if err != nil {
		return nil, err
	}
	f := &family{name: name, bits: stored}
	if stored != nil {
		if len(l.seen.families) > 2*mostFamilies && len(l.seen.changed) == 0 && l.writtenSerial == l.header.Serial {
			l.seen.trim() // nothing but repeats has come, and so no write
		}
		l.seen.families[name] = f
	}
	return f, nil
}

func (l *ledger) mark(f *family, bit int, durable bool) {
	s := &l.seen
	if len(f.bits) == 0 {
		keep := l.Remember
		if !durable {
			keep = min(keep, briefly)
		}
		if s.expiring == nil {
			s.expiring = map[time.Duration][]byte{}
		}
		s.expiring[keep] = appendText(s.expiring[keep], f.name)
	}
	f.bits.set(bit, true)
	if !f.changed {
		f.changed, s.changed, s.families[f.name] = true, append(s.changed, f), f
		l.unwrittenBytes += len(f.name)
	}
}

func (l *ledger) writeSeen() {
	s := &l.seen
	for _, f := range s.changed {
		f.changed = false
		l.write(seenNotes+f.name, bytes.Clone(f.bits))
	}
	for keep, names := range s.expiring {
		l.write(noteName(noteName(expiryNotes, time.Now().Add(keep).Unix()), l.nextNumber()), names)
	}
	s.changed, s.expiring = nil, nil
}

// trim is for when no write is under way.
func (s *seen) trim() {
	if len(s.families) <= mostFamilies {
		return
	}
	s.families = make(map[string]*family, len(s.changed))
	for _, f := range s.changed {
		s.families[f.name] = f
	}
}

// forget removes the ids that have been kept for long enough.
func (l *ledger) forget(ctx context.Context) error {
	now := noteName(expiryNotes, time.Now().Unix())
	for page := 1; ctx.Err() == nil; page = min(2*page, 256) {
		notes, err := l.claim.FirstNotes(ctx, expiryNotes, page)
		if err != nil {
			return err
		}
		due := 0
		l.mu.Lock()
		for ; due < len(notes) && notes[due].Name < now; due++ {
			l.write(notes[due].Name, nil)
			for r := (reader{in: notes[due].Value}); r.more(); {
				name := r.text()
				l.write(seenNotes+name, nil)
				if f := l.seen.families[name]; f != nil && !f.changed {
					delete(l.seen.families, name)
				}
			}
		}
		l.mu.Unlock()
		if due == 0 {
			break
		}
		if err := l.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}
