package holding

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/state/memory"
)

// describe gives a group's key, why it is complete, and its bodies less their padding.
func describe(ctx context.Context, t rapid.TB, g *Group) string {
	var bodies []string
	key, err := g.Key(ctx)
	err = errors.Join(err, g.Members(ctx, func(m caravan.Message) { bodies = append(bodies, strings.TrimSpace(fmt.Sprint(m.Body()))) }))
	if err != nil {
		t.Errorf("read a group: %v", err)
	}
	return fmt.Sprint(key, " ", g.CompletedBy(), " ", bodies)
}

// A model is an aggregation in its plainest form.
type model struct {
	Correlation
	open []*modelGroup // in the order in which they are due
	ran  []string
}

type modelGroup struct {
	key    string
	bodies []string
	due    time.Time
}

func (m *model) add(key, body string, size int) {
	m.expire()
	i := slices.IndexFunc(m.open, func(g *modelGroup) bool { return g.key == key })
	if i < 0 {
		i, m.open = len(m.open), append(m.open, &modelGroup{key: key, due: time.Now().Truncate(m.Interval).Add(m.Interval)})
	}
	g := m.open[i]
	if g.bodies = append(g.bodies, body); len(g.bodies) >= size {
		m.complete(i, BySize)
	} else if m.Timeout > 0 {
		g.due, m.open = time.Now().Add(m.Timeout), append(slices.Delete(m.open, i, i+1), g)
	}
}

func (m *model) expire() {
	by := ByTimeout
	if m.Interval > 0 {
		by = ByInterval
	}
	for len(m.open) > 0 && !m.open[0].due.After(time.Now()) {
		m.complete(0, by)
	}
}

func (m *model) complete(i int, by string) {
	m.ran = append(m.ran, fmt.Sprint(m.open[i].key, " ", by, " ", m.open[i].bodies))
	m.open = slices.Delete(m.open, i, i+1)
}

// A comparison does the same to a model and to a holder.
type comparison struct {
	want  model
	got   *bench
	ran   []string
	count int
}

func (c *comparison) start(rt *rapid.T, b *bench) {
	c.got, b.Policy = b, c.want.Policy
	b.Run = func(ctx context.Context, g *Group) bool {
		c.ran = append(c.ran, describe(ctx, rt, g))
		return true
	}
	b.Enter()
	if _, err := b.look(rt.Context()); err != nil {
		rt.Fatal(err)
	}
}

func (c *comparison) add(rt *rapid.T) {
	for _, key := range rapid.SliceOfN(rapid.SampledFrom(strings.Fields("a b c d e f")), 1, 8).Draw(rt, "keys") {
		c.count++
		id, size := strconv.Itoa(c.count), 1+int(key[0]-'a')
		padding := strings.Repeat(" ", rapid.SampledFrom([]int{0, 0, mostSegmentBytes / 3, mostSegmentBytes}).Draw(rt, "padding"))
		if err := c.got.offer(id, key, size, id+padding); err != nil {
			rt.Fatal(err)
		}
		c.want.add(key, id, size)
	}
}

func (c *comparison) catchUp(rt *rapid.T) {
	c.got.CatchUp(rt.Context())
	c.want.expire()
	if diff := cmp.Diff(c.want.ran, c.ran); diff != "" {
		rt.Fatal(diff)
	}
}

// lookAhead asks what a RunOnce asks.
func (c *comparison) lookAhead(rt *rapid.T) {
	c.catchUp(rt)
	by := time.Now().Add(time.Duration(rapid.IntRange(0, 90).Draw(rt, "seconds")) * time.Second).UnixNano()
	due, first := c.got.owned.Load().policy.due(by), int64(0)
	if len(c.want.open) > 0 {
		first = c.want.open[0].due.UnixNano()
	}
	if due != first && (due <= by || due > first) {
		rt.Fatalf("due at %d, and the first group at %d", due, first)
	}
}

func TestGroupsCompleteAsInThePlainestModelOverWritesAndRestarts(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		rapid.SyncTest(rt, func(rt *rapid.T) {
			st, c := memory.New(), &comparison{}
			defer st.Close()
			c.want.Correlation = rapid.SampledFrom([]Correlation{{Timeout: time.Minute}, {Interval: time.Minute}}).Draw(rt, "policy")
			c.start(rt, newBench(t, st))
			rt.Repeat(map[string]func(*rapid.T){
				"add":        c.add,
				"look ahead": c.lookAhead,
				"wait": func(rt *rapid.T) {
					time.Sleep(time.Duration(rapid.SampledFrom([]int{1, 5, 20, 59, 60}).Draw(rt, "seconds")) * time.Second)
				},
				"restart": func(rt *rapid.T) {
					c.got.Leave(rt.Context())
					c.start(rt, newBench(t, st))
				},
			})
			time.Sleep(time.Minute)
			c.catchUp(rt)
			c.got.Leave(rt.Context())
			if left := storedNotes(t, st); len(left) > 0 {
				rt.Fatalf("%d notes are left", len(left))
			}
		})
	})
}

// The groups fill several pages of the census, and end in random order.
func TestManyGroupsEachRunOnceOverRestartsAndLeaveNothing(t *testing.T) {
	const groups = 2*groupsPerPage + 100
	ctx, st := t.Context(), newState(t)
	var b *bench
	ran, sent := map[string]int{}, 0
	restart := func() {
		b = newBench(t, st)
		b.Run = func(ctx context.Context, g *Group) bool {
			ran[describe(ctx, t, g)]++
			return true
		}
	}
	send := func(keys []int) {
		b.Enter()
		defer b.Leave(ctx)
		for _, key := range keys {
			if sent++; b.offer(strconv.Itoa(sent), strconv.Itoa(key), 2, key) != nil {
				t.Fatalf("member %d was refused", sent)
			}
		}
		b.CatchUp(ctx)
	}
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // seeded on purpose
	restart()
	send(random.Perm(groups))

	// To end a few groups writes a list of them, and nothing that grows with the others.
	ending, before := random.Perm(groups), storedNotes(t, st)
	send(ending[:20])
	written := 0
	for name, value := range storedNotes(t, st) {
		if before[name] != value {
			written += len(value)
		}
	}
	if written > 100 {
		t.Errorf("20 groups that ended have left %d bytes", written)
	}

	for _, few := range [][]int{ending[20:40], ending[40:2000], ending[2000:2010], ending[2010 : groups-5], ending[groups-5:]} {
		restart()
		send(few)
	}
	for key := range groups {
		if times := ran[fmt.Sprintf("%d size [%[1]d %[1]d]", key)]; times != 1 {
			t.Fatalf("group %d ran %d times", key, times)
		}
	}
	if left := storedNotes(t, st); len(ran) != groups || len(left) > 0 {
		t.Errorf("%d groups ran, and %d notes are left", len(ran), len(left))
	}
}
