package holding

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/caravan/caravan/internal/codec"
	"github.com/caravan/caravan/state"
)

const (
	parcelBytes   = 256 << 10
	parcelsAtOnce = 16
)

func (h *Holder) mailbox() string { return Space + "/" + h.Name }

// An outbox gathers members for the instance that owns the groups, and puts them
// in its mailbox as parcels.
type outbox struct {
	holder *Holder
	failed atomic.Bool

	mu      lock
	parcels [][]byte
	err     error
}

// add reports whether a parcel is full.
func (o *outbox) add(m *Member) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if n := len(o.parcels); n == 0 || len(o.parcels[n-1])+m.bytes() > parcelBytes {
		o.parcels = append(o.parcels, appendNumber(nil, parcelVersion))
	}
	last := &o.parcels[len(o.parcels)-1]
	*last = appendMember(*last, m)
	return len(o.parcels) > 1
}

// Flush fails for good once it has failed.
func (o *outbox) Flush(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, parcel := range o.parcels {
		if o.err != nil {
			break
		}
		key := state.Key{Space: o.holder.mailbox(), Name: uuid.Must(uuid.NewV7()).String()}
		if err := o.holder.State.Put(context.WithoutCancel(ctx), key, parcel, 0); err != nil {
			o.err = fmt.Errorf("hand the members to the instance that has the groups: %w", err)
			o.failed.Store(true)
		}
	}
	o.parcels = nil
	return o.err
}

func (o *outbox) relieve(ctx context.Context) error { return o.Flush(ctx) }

func appendMember(out []byte, m *Member) []byte {
	out = appendText(appendNumber(appendText(appendText(out, m.Key), m.Split), m.Size), m.Completes)
	out = appendFlag(appendFlag(appendFlag(out, m.EndsAll), m.onlyEnds), m.durable)
	out = appendNumber(appendText(out, m.id.family), m.id.bit)
	return appendText(appendText(appendText(out, m.headers), m.body.Type), m.body.Bytes)
}

func readParcel(parcel []byte) (members []*Member, err error) {
	r := reader{in: parcel}
	if version := r.number(); version > parcelVersion {
		return nil, errNewer(version, parcelVersion)
	}
	for r.more() {
		m := &Member{
			Key: r.text(), Split: r.text(), Size: int(r.number()), Completes: r.text(),
			EndsAll: r.flag(), onlyEnds: r.flag(), durable: r.flag(),
			id:      mark{r.text(), int(r.number())},
			headers: r.bytes(), body: codec.Body{Type: r.text(), Bytes: r.bytes()},
		}
		if m.id.bit < 0 || m.id.bit >= marksPerFamily {
			return nil, errDamaged
		}
		members = append(members, m)
	}
	return members, r.err
}

// collect empties the mailbox. If a crash leaves a parcel that has been taken, its
// members are known by their ids. It needs l.door.
func (l *ledger) collect(ctx context.Context) error {
	for {
		parcels, err := l.State.Page(ctx, l.mailbox(), "", parcelsAtOnce)
		if err != nil || len(parcels) == 0 {
			return err
		}
		for _, parcel := range parcels {
			if err := l.unpack(ctx, parcel.Value); err != nil {
				return err
			}
		}
		if err := l.Flush(ctx); err != nil {
			return err
		}
		for _, parcel := range parcels {
			if err := l.State.Put(ctx, state.Key{Space: l.mailbox(), Name: parcel.Name}, nil, 0); err != nil {
				return err
			}
		}
		if len(parcels) < parcelsAtOnce {
			return nil
		}
	}
}

func (l *ledger) unpack(ctx context.Context, parcel []byte) error {
	members, err := readParcel(parcel)
	for _, m := range members {
		if m.arrived = time.Now().UnixNano(); err == nil {
			_, err = l.admit(ctx, m)
		}
	}
	return err
}
