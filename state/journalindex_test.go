package state_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

func TestAnIndexFindsTheNotesOfAnOwnerThatCameBeforeOrWasStillAtWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st, ctx := memory.New(), t.Context()
		defer st.Close()
		ours, theirs := st.JournalIndex("messages", "letter/"), st.JournalIndex("messages", "letter/")
		leaveNote := func(name string) {
			j := theirs.Journal(name, time.Now())
			if err := j.Write(ctx, caravan.Note{Name: "letter/" + name, Value: []byte("1")}); err != nil || j.Close(ctx, false) != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
		}
		wantLacks := func(j *state.LazyJournal, want bool) {
			t.Helper()
			if got, err := j.Lacks(ctx, "letter/"); got != want || err != nil {
				t.Errorf("it lacks notes: %v, %v", got, err)
			}
		}

		early := ours.Journal("early", time.Now())
		wantLacks(early, true)
		leaveNote("late")
		wantLacks(ours.Journal("late", time.Now()), false)

		leaveNote("early")
		for range 2 {
			if _, err := early.Read(ctx, "any"); err == nil {
				t.Error("a turn went on that had been overtaken")
			}
		}
		wantLacks(early, false)
		if notes, err := early.List(ctx, "letter/"); len(notes) != 1 || err != nil || early.Close(ctx, true) != nil {
			t.Errorf("the next turn has %v, %v", notes, err)
		}
		wantLacks(ours.Journal("early", time.Now()), true)
	})
}
