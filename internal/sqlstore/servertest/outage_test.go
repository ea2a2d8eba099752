package servertest

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
)

func TestClaimsSurviveAnOutageThatIsReportedAndNeverTakenForAnAnswer(t *testing.T) {
	onEachServer(t, func(d database) {
		remote, link := d.behindProxy()
		s, rival := remote.instance(), d.instance()
		check(d, confirm(d.Context(), s, "done"))
		ending := d.claim(s, "ending")
		going, err := s.Claim(d.Context(), state.Key{Space: "files", Name: "going"})
		check(d, err)

		link.SetDown(true)
		link.Cut()
		waiting := make(chan error)
		go func() { waiting <- ending.Confirm(d.Context()) }()
		go func() { waiting <- going.Journal().Write(d.Context(), caravan.Note{Name: "n", Value: []byte("1")}) }()
		go func() { _, err := going.Journal().Read(d.Context(), "n"); waiting <- err }()
		for _, key := range []string{"done", "new"} {
			if err := confirm(d.Context(), s, key); err == nil || errors.Is(err, idempotent.ErrDuplicate) || errors.Is(err, idempotent.ErrBusy) {
				d.Errorf("during the outage, key %q gave %v", key, err)
			}
		}
		d.want(confirm(d.Context(), rival, "ending"), idempotent.ErrBusy)

		link.SetDown(false)
		check(d, errors.Join(<-waiting, <-waiting, <-waiting))
		check(d, going.Release(d.Context(), state.Change{}))
		d.want(confirm(d.Context(), rival, "ending"), idempotent.ErrDuplicate)
		check(d, confirm(d.Context(), s, "new"))
	})
}

func TestConnectionsThatDiedWhileIdleAreReplacedUnnoticed(t *testing.T) {
	onEachServer(t, func(d database) {
		remote, link := d.behindProxy()
		s := d.pruned(remote.instance())
		check(d, confirm(d.Context(), s, "a"))
		link.Cut()
		check(d, confirm(d.Context(), s, "b"))
		link.Forget()
		check(d, confirm(d.Context(), s, "c"))
	})
}

// The link breaks at the next commit.
type commitFault struct {
	arrives bool   // whether the commit reaches the server first
	then    func() // runs before the client learns of it
}

type faultyLink struct {
	net.Conn
	next *atomic.Pointer[commitFault]
}

func (l faultyLink) Write(packet []byte) (int, error) {
	if !bytes.HasSuffix(bytes.TrimSuffix(packet, []byte{0}), []byte("COMMIT")) {
		return l.Conn.Write(packet)
	}
	fault := l.next.Swap(nil)
	if fault == nil {
		return l.Conn.Write(packet)
	}
	if fault.arrives {
		_, _ = l.Conn.Write(packet)
		_, _ = l.Read(make([]byte, 1))
	}
	if fault.then != nil {
		fault.then()
	}
	return len(packet), l.Close()
}

func (d database) onFaultyLink(options ...state.Option) (*state.State, *atomic.Pointer[commitFault]) {
	next := new(atomic.Pointer[commitFault])
	db := d.poolThrough(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return faultyLink{conn, next}, err
	})
	return d.pruned(d.closedAfter(d.onPool(db, options...))), next
}

// pruned waits for the pruning that a first write starts, so that all later traffic is the test's.
func (d database) pruned(s *state.State) *state.State {
	d.execute("INSERT INTO caravan_leases VALUES ('s', 'lapsed', 'token', 'owner', 0)")
	check(d, s.Put(d.Context(), state.Key{Space: "s", Name: "n"}, nil, 0))
	for d.count("caravan_leases") > 0 {
		time.Sleep(20 * time.Millisecond)
	}
	return s
}

func TestAnUnansweredCommitIsSettledWhetherOrNotItArrived(t *testing.T) {
	onEachServer(t, func(d database) {
		s, next := d.onFaultyLink()
		rival := d.instance()
		for key, arrives := range map[string]bool{"arrived": true, "lost": false} {
			next.Store(&commitFault{arrives: arrives})
			claim := d.claim(s, key)
			d.want(confirm(d.Context(), rival, key), idempotent.ErrBusy)

			unused := next.Swap(&commitFault{arrives: arrives})
			check(d, claim.Confirm(d.Context()))
			d.want(confirm(d.Context(), rival, key), idempotent.ErrDuplicate)
			if unused != nil || next.Load() != nil {
				d.Fatal("a commit escaped its fault")
			}
		}
	})
}

func TestAConfirmThatCannotBeSettledWithinTheLeaseSaysSo(t *testing.T) {
	const lease = 2 * time.Second
	onEachServer(t, func(d database) {
		s, next := d.onFaultyLink(state.WithLease(lease))
		claim := d.claim(s, "a")
		next.Store(&commitFault{then: func() { time.Sleep(lease + 100*time.Millisecond) }})
		d.wantMention(claim.Confirm(d.Context()), "may have worked")
		if d.count("caravan_records") > 0 {
			d.Error("the key was confirmed")
		}
	})
}

func TestTheServerFreesTheLocksOfAnInstanceThatFreezesBeforeItsCommit(t *testing.T) {
	onEachServer(t, func(d database) {
		s, next := d.onFaultyLink()
		frozen, thaw, woken := make(chan struct{}), make(chan struct{}), make(chan error)
		next.Store(&commitFault{then: func() { close(frozen); <-thaw }})
		go func() { woken <- confirm(d.Context(), s, "a") }()
		<-frozen

		rival, err := d.instance(), idempotent.ErrBusy
		for deadline := time.Now().Add(30 * time.Second); errors.Is(err, idempotent.ErrBusy) && time.Now().Before(deadline); {
			err = confirm(d.Context(), rival, "a")
		}
		close(thaw)
		d.want(<-woken, idempotent.ErrDuplicate)
		check(d, err)
	})
}
