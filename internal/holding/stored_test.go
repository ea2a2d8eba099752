package holding

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

// A bench is a holder that notes the bodies of each group that runs.
type bench struct {
	*Holder
	t      testing.TB
	groups [][]any
}

func newBench(t testing.TB, st *state.State) *bench {
	b := &bench{t: t}
	b.Holder = New(Config{
		State: st, Name: "step", Policy: Correlation{}.Policy, Workers: 1, MaxGroups: 1 << 20, Remember: time.Hour,
		Trouble: func(context.Context, error) {},
		Run: func(ctx context.Context, g *Group) bool {
			var bodies []any
			err := g.Members(ctx, func(m caravan.Message) { bodies = append(bodies, m.Body()) })
			b.groups = append(b.groups, bodies)
			return err == nil
		},
	})
	return b
}

func newState(t testing.TB) *state.State {
	st := memory.New()
	t.Cleanup(func() { _ = st.Close() })
	return st
}

// add is a send with no run, of a member of a group of the given size.
func (b *bench) add(id string, size int, body any) error {
	ctx := context.Background()
	b.Enter()
	defer b.Leave(ctx)
	ex := caravan.NewUnit(caravan.Input{ID: id}).NewExchange(caravan.NewMessage(body))
	m, err := b.NewMember(ex, "step", "k")
	if err == nil {
		m.Size = size
		err = b.Add(ctx, ex, m)
	}
	b.CatchUp(ctx)
	return err
}

func (b *bench) mustAdd(id string, size int, body any) {
	b.t.Helper()
	if err := b.add(id, size, body); err != nil {
		b.t.Fatal(err)
	}
}

func store(t testing.TB, st *state.State, change state.Change) {
	claim, err := st.Claim(context.Background(), state.Key{Space: Space, Name: "step"})
	if err == nil {
		err = claim.Release(context.Background(), change)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestIDsAreForgottenInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, newState(t))
		for _, wait := range []time.Duration{0, 59 * time.Minute, 2 * time.Minute, 0} {
			time.Sleep(wait)
			b.mustAdd("same", 1, wait.String())
		}
		if got := fmt.Sprint(b.groups); got != "[[0s] [0s]]" { // the third is dropped, and has them forgotten
			t.Errorf("groups: %s", got)
		}
	})
}

func TestMembersThatHaveLeftTheCacheAreReadBack(t *testing.T) {
	b := newBench(t, newState(t))
	const count = 2 * cacheBytes >> 20
	body := func(i int) string { return strings.Repeat(fmt.Sprintf("%4d", i), 1<<18) }
	for i := range count {
		b.mustAdd(fmt.Sprint(i), count, body(i))
	}
	if cached := b.dormant.segments.cachedBytes; cached > cacheBytes || len(b.groups[0]) != count {
		t.Fatalf("%d bytes are cached, and %d members came", cached, len(b.groups[0]))
	}
	for i, got := range b.groups[0] {
		if got != body(i) {
			t.Errorf("member %d has changed", i)
		}
	}
}

func TestAnIndexIsNotKeptOverTheWritesOfAnotherInstance(t *testing.T) {
	st := newState(t)
	one, other := newBench(t, st), newBench(t, st)
	one.mustAdd("1", 3, "a")
	other.mustAdd("2", 3, "b")
	one.mustAdd("3", 3, "c")
	if got := fmt.Sprint(one.groups); got != "[[a b c]]" {
		t.Errorf("groups: %s", got)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	record, mailbox := newState(t), newState(t)
	store(t, record, state.Change{Value: []byte(`{"v":2}`)})
	if err := mailbox.Put(t.Context(), state.Key{Space: Space + "/step", Name: "parcel"}, appendNumber(nil, 2), 0); err != nil {
		t.Fatal(err)
	}
	for _, st := range []*state.State{record, mailbox} {
		if err := newBench(t, st).add("id", 1, "a"); err == nil || !strings.Contains(err.Error(), "format 2, from a newer version") {
			t.Errorf("got %v", err)
		}
	}
}

// Whatever is stored, a member is either refused or the last of a group that is read or kept.
func FuzzStoredGroups(f *testing.F) {
	group := appendText(appendNumber(appendText(appendText(nil, "k"), ""), 0), "")
	segment := appendText(appendText(appendNumber(appendText(nil, ""), 0), "text"), "a")
	index := appendNumber(appendNumber(appendNumber(appendNumber(nil, 1), 1), len(segment)), 0)
	f.Add(group, index, segment, appendMember(appendNumber(nil, formatVersion), &Member{Key: "k", id: mark{family: "other"}}))
	f.Fuzz(func(t *testing.T, group, index, segment, parcel []byte) {
		st := newState(t)
		store(t, st, state.Change{Value: []byte(`{"v":1,"birth":"b","serial":2}`), Notes: []caravan.Note{
			{Name: noteName(groupNotes, 1), Value: group}, {Name: noteName(indexNotes, 2), Value: index}, {Name: noteName(segmentNotes, 2), Value: segment},
		}})
		if err := st.Put(t.Context(), state.Key{Space: Space + "/step", Name: "parcel"}, parcel, 0); err != nil {
			t.Fatal(err)
		}
		if b := newBench(t, st); b.add("id", 1, "last") == nil && len(b.groups) == 0 {
			t.Error("the member was taken, and its group did not run")
		}
	})
}

func TestAGroupsJournalOutlivesItsOwnerAndGoesWithTheGroup(t *testing.T) {
	ctx, st := t.Context(), newState(t)
	var found []string
	for i, settles := range []bool{false, true, true} { // the first group runs twice, on two owners
		b := newBench(t, st)
		b.Run = func(ctx context.Context, g *Group) bool {
			before, err := g.Journal().Read(ctx, "n")
			if err := errors.Join(err, g.Journal().Write(ctx, caravan.Note{Name: "n", Value: []byte("written")})); err != nil {
				t.Error(err)
			}
			found = append(found, string(before))
			return settles
		}
		b.mustAdd(fmt.Sprint(i), []int{1, 2, 2}[i], "body")
	}
	claim, err := st.Claim(ctx, state.Key{Space: Space, Name: "step"})
	if err != nil {
		t.Fatal(err)
	}
	left, err := claim.Journal().List(ctx, journalNotes)
	if got := strings.Join(found, ","); got != ",written," || len(left) > 0 || err != nil {
		t.Errorf("the runs found %q, and left %v, with error %v", got, left, err)
	}
}
