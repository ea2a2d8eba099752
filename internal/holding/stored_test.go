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
	defer b.CatchUp(ctx)
	return b.offer(id, "k", size, body)
}

func (b *bench) offer(id, key string, size int, body any) error {
	ex := caravan.NewUnit(caravan.Input{ID: id}).NewExchange(caravan.NewMessage(body))
	m, err := b.NewMember(ex, "step", key)
	if err != nil {
		return err
	}
	m.Size = size
	return b.Add(context.Background(), ex, m)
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

func storedNotes(t testing.TB, st *state.State) map[string]string {
	ctx := context.Background()
	claim, err := st.Claim(ctx, state.Key{Space: Space, Name: "step"})
	if err != nil {
		t.Fatal(err)
	}
	notes, err := claim.Journal().List(ctx, "")
	if err := errors.Join(err, claim.Release(ctx, state.Change{})); err != nil {
		t.Fatal(err)
	}
	byName := map[string]string{}
	for _, note := range notes {
		if !strings.HasPrefix(note.Name, seenNotes) && !strings.HasPrefix(note.Name, expiryNotes) {
			byName[note.Name] = string(note.Value)
		}
	}
	return byName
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
	const count = 2 * leastCacheBytes >> 20
	body := func(i int) string { return strings.Repeat(fmt.Sprintf("%4d", i), 1<<18) }
	for i := range count {
		b.mustAdd(fmt.Sprint(i), count, body(i))
	}
	if cached := b.dormant.cache.bytes; cached > leastCacheBytes || len(b.groups[0]) != count {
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
	store(t, record, state.Change{Value: []byte(`{"v":3}`)})
	if err := mailbox.Put(t.Context(), state.Key{Space: Space + "/step", Name: "parcel"}, appendNumber(nil, 2), 0); err != nil {
		t.Fatal(err)
	}
	for st, want := range map[*state.State]string{record: "format 3, from a newer version", mailbox: "format 2, from a newer version"} {
		if err := newBench(t, st).add("id", 1, "a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v", err)
		}
	}
}

func TestGroupsOfFormat1GoOnWhereTheyWere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// A member came each second from the start of the test's clock: r0 o1 f2 r3 f4 o5. The group of r has run.
		st, change := newState(t), state.Change{Value: []byte(`{"v":1,"birth":"b","serial":9,"groups":2}`)}
		for name, value := range map[string]string{
			"g/0000000000000003": "\bopen\x00\x00\x00",
			"g/0000000000000004": "\ffailed\x00\f\bsize",
			"i/0000000000000002": "\x02\x02\x14\x80\x80\x98\xa4\uace6\xa3\x1a\x01\x14\x12\x80\xa8\u05b9\a\x03&\x12\x80\xa8\u05b9\a" +
				"\x028\x12\x80\xa8\u05b9\a\x03J\x12\x80\xa8\u05b9\a\x01\\\x12\x80\xa8\u05b9\a",
			"m/0000000000000002": "\x00\x00\btext\x04r0\x00\btext\x04o1\x00\btext\x04f2\x00\btext\x04r3\x00\btext\x04f4\x00\btext\x04o5",
			"s/5-step":           "\x01",
		} {
			change.Notes = append(change.Notes, caravan.Note{Name: name, Value: []byte(value)})
		}
		store(t, st, change)

		var ran []string
		for _, step := range []struct {
			wait time.Duration
			want string
		}{{time.Minute + 4*time.Second, "b-g4 failed size [f2 f4]"}, {time.Second, "b-g3 open timeout [o1 o5]"}} {
			time.Sleep(step.wait)
			b := newBench(t, st)
			b.Policy, b.Run = Correlation{Timeout: time.Minute}.Policy, func(ctx context.Context, g *Group) bool {
				ran = append(ran, g.ID()+" "+describe(ctx, t, g))
				return true
			}
			ran = nil
			if b.mustAdd("5", 1, "a repeat"); len(ran) != 1 || ran[0] != step.want {
				t.Errorf("ran %q, want %q", ran, step.want)
			}
		}
		if left := storedNotes(t, st); len(left) > 0 {
			t.Errorf("left: %q", left)
		}
	})
}

func TestAGroupThatIsMissingFromTheStateIsAnError(t *testing.T) {
	st := newState(t)
	newBench(t, st).mustAdd("1", 2, "a")
	for name := range storedNotes(t, st) {
		store(t, st, state.Change{Notes: []caravan.Note{{Name: name}}})
	}
	if err := newBench(t, st).add("2", 2, "b"); !errors.Is(err, errDamaged) {
		t.Errorf("got %v", err)
	}
}

// Whatever is stored, a member is either refused or the last of a group that is read or kept.
func FuzzStoredGroups(f *testing.F) {
	group := appendText(appendNumber(appendText(appendText(nil, "k"), ""), 0), "")
	opening := appendText(appendText(appendNumber(appendNumber(appendNumber(nil, 1), 0), openingEntry), "k"), "")
	segment := appendText(appendText(appendNumber(appendText(appendText(nil, "k"), ""), 2), "text"), "a")
	member := appendNumber(appendNumber(appendNumber(appendNumber(nil, 1), 3), len(segment)), 0)
	parcel := appendMember(appendNumber(nil, parcelVersion), &Member{Key: "k", id: mark{family: "other"}})
	f.Add(group, member, segment, []byte{}, []byte{}, parcel)
	f.Add([]byte{}, append(opening, member...), segment, []byte{0b10}, appendNumber(nil, 3), parcel)
	f.Fuzz(func(t *testing.T, group, index, segment, page, removals, parcel []byte) {
		st, version := newState(t), formatVersion
		if len(group) > 0 {
			version = 1
		}
		store(t, st, state.Change{Value: fmt.Appendf(nil, `{"v":%d,"birth":"b","serial":9,"groups":1,"counted":4}`, version), Notes: []caravan.Note{
			{Name: noteName(groupNotes, 1), Value: group}, {Name: noteName(indexNotes, 2), Value: index}, {Name: noteName(segmentNotes, 2), Value: segment},
			{Name: noteName(pageNotes, 0), Value: page}, {Name: noteName(removalNotes, 5), Value: removals},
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

func TestAnAggregateTakesUpEachMessageThatAResequenceHasLeftUnderOneKey(t *testing.T) {
	st := newState(t)
	sorter := newBench(t, st)
	sorter.Policy = Batch{Size: 10, Timeout: time.Hour}.Policy
	sorter.mustAdd("1", 0, "a")
	sorter.mustAdd("2", 0, "b")
	b := newBench(t, st)
	b.mustAdd("3", 2, "c")
	if got := fmt.Sprint(b.groups); got != "[[a] [b c]]" {
		t.Errorf("groups: %s", got)
	}
}

func TestAnIndexThatIsKeptFindsTheJournalThatAnotherInstanceHasWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := newState(t)
		one, other := newBench(t, st), newBench(t, st)
		one.Run = func(context.Context, *Group) bool { return false }
		one.mustAdd("1", 1, "a")

		other.Run = func(ctx context.Context, g *Group) bool {
			if err := g.Journal().Write(ctx, caravan.Note{Name: "progress", Value: []byte("half")}); err != nil {
				t.Error(err)
			}
			return false
		}
		other.mustAdd("1", 1, "a repeat, which leaves the record's value as it is")

		var progress []byte
		one.Run = func(ctx context.Context, g *Group) bool {
			progress, _ = g.Journal().Read(ctx, "progress")
			return true
		}
		time.Sleep(afterFailure.First)
		one.mustAdd("1", 1, "a repeat")
		if left := storedNotes(t, st); string(progress) != "half" || len(left) > 0 {
			t.Errorf("the group found %q, and left %q", progress, left)
		}
	})
}

func TestAMemberFromAClockThatWasAheadWaitsNoLongerThanItsTimeout(t *testing.T) {
	for name, policy := range map[string]func() Policy{
		"timeout": Correlation{Timeout: time.Minute}.Policy, "interval": Correlation{Interval: time.Minute}.Policy,
		"batch": Batch{Size: 9, Timeout: time.Minute}.Policy, "stream": Stream{Capacity: 9, Timeout: time.Minute}.Policy,
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, st := t.Context(), newState(t)
			open := func() (*bench, *ledger) {
				b := newBench(t, st)
				b.Policy = policy
				b.Enter()
				l, err := b.look(ctx)
				if err != nil {
					t.Fatal(err)
				}
				return b, l
			}
			ahead, l := open()
			m, err := ahead.NewMember(caravan.NewExchange("a"), "step", "1")
			if err == nil {
				m.arrived = time.Now().AddDate(1, 0, 0).UnixNano()
				_, err = l.admit(ctx, m)
			}
			if ahead.Leave(ctx); err != nil {
				t.Fatal(err)
			}

			b, _ := open()
			defer b.Leave(ctx)
			time.Sleep(time.Minute)
			if !b.CatchUp(ctx) {
				t.Errorf("%s: the group is still open", name)
			}
		})
	}
}
