package retrystore

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallsShareTheNextRoundAndCanLeaveUntilItBegins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		commit, results := make(chan struct{}), make(chan error, 4)
		r := &rounds{write: func(ctx context.Context, this *round) error {
			sizes = append(sizes, len(this.calls))
			select {
			case <-commit:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}}
		var leave []context.CancelFunc
		for range cap(results) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			leave = append(leave, cancel)
			go func() { results <- r.join(ctx, &call{}) }()
			synctest.Wait()
		}
		want := func(event string, answers int, err error) {
			t.Helper()
			if synctest.Wait(); len(results) != answers {
				t.Fatalf("%s: %d calls were answered, want %d", event, len(results), answers)
			}
			for range answers {
				if got := <-results; !errors.Is(got, err) {
					t.Fatalf("%s: got error %v, want %v", event, got, err)
				}
			}
		}
		leave[3]()
		want("one that waits leaves", 1, context.Canceled)
		commit <- struct{}{}
		want("the first round commits", 1, nil)
		leave[1]()
		want("one in the second round leaves", 0, nil)
		leave[2]()
		want("the last in the second round leaves", 2, context.Canceled)
		if !slices.Equal(sizes, []int{1, 2}) {
			t.Errorf("the rounds had %v calls", sizes)
		}
	})
}

// A crowdedRig has just written a round of many calls, and holds each later one between its steps and its commit.
type crowdedRig struct {
	rounds
	made     []int      // how many calls each step has had
	proceed  chan error // ends the step of the first calls
	outcomes chan error // of commits; errTryAgain repeats the write
}

var errTryAgain = errors.New("rolled back")

func newCrowdedRig() *crowdedRig {
	r := &crowdedRig{proceed: make(chan error), outcomes: make(chan error)}
	r.write = func(context.Context, *round) error {
		time.Sleep(time.Second)
		return nil
	}
	var answers []<-chan error
	for range 1 + 2*crowd {
		answers = append(answers, r.call(context.Background(), &call{}))
	}
	for _, answer := range answers {
		<-answer
	}
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.write = r.heldWrite
	return r
}

func (r *crowdedRig) heldWrite(ctx context.Context, this *round) error {
	err := this.each(func(calls []*call) error {
		if r.made = append(r.made, len(calls)); slices.ContainsFunc(calls, settles) {
			return <-r.proceed
		}
		return nil
	})
	if err == nil {
		select {
		case err = <-r.outcomes:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if errors.Is(err, errTryAgain) {
		return r.heldWrite(ctx, this)
	}
	return err
}

func (r *crowdedRig) call(ctx context.Context, c *call) <-chan error {
	answer := make(chan error, 1)
	go func() { answer <- r.join(ctx, c) }()
	synctest.Wait()
	return answer
}

func TestSendersJoinTheCommitOfASettlementThatBeganBeforeThem(t *testing.T) {
	errDisk := errors.New("the disk is full")
	for name, c := range map[string]struct {
		play            func(r *crowdedRig, leave func())
		settler, sender error
		made            []int
	}{
		"it commits":                            {func(r *crowdedRig, _ func()) { r.proceed <- nil; r.outcomes <- nil }, nil, nil, []int{1, 1}},
		"the commit fails":                      {func(r *crowdedRig, _ func()) { r.proceed <- nil; r.outcomes <- errDisk }, errDisk, errDisk, []int{1, 1}},
		"the settlement fails before they join": {func(r *crowdedRig, _ func()) { r.proceed <- errDisk; r.outcomes <- nil }, errDisk, nil, []int{1, 0, 1}},
		"it is tried again": {func(r *crowdedRig, _ func()) {
			r.proceed <- nil
			r.outcomes <- errTryAgain
			r.proceed <- nil
			r.outcomes <- nil
		}, nil, nil, []int{1, 1, 1, 1}},
		"the settler leaves before they join": {func(r *crowdedRig, leave func()) {
			leave()
			r.proceed <- nil
			time.Sleep(time.Second)
			r.outcomes <- nil
		}, context.Canceled, nil, []int{1, 0, 0, 1}},
		"the settler leaves after they join": {func(r *crowdedRig, leave func()) {
			r.proceed <- nil
			time.Sleep(time.Second)
			leave()
			r.outcomes <- nil
		}, nil, nil, []int{1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newCrowdedRig()
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				settler, sender := r.call(ctx, &call{settle: &settlement{}}), r.call(t.Context(), &call{})
				c.play(r, func() { leave(); synctest.Wait() })
				if settled, sent := <-settler, <-sender; !errors.Is(settled, c.settler) || !errors.Is(sent, c.sender) || !slices.Equal(r.made, c.made) {
					t.Errorf("the settler got %v and the sender %v, after steps of %v calls", settled, sent, r.made)
				}
			})
		})
	}
}

func TestALoneSenderIsWaitedForOnlyWhileItIsInALoop(t *testing.T) {
	const commit = 10 * time.Millisecond
	for pause, want := range map[time.Duration][]int{prompt / 2: {1, 1, 2}, 2 * prompt: {1, 1, 1, 1}} {
		synctest.Test(t, func(t *testing.T) {
			var sizes []int
			r := &rounds{write: func(_ context.Context, this *round) error {
				sizes = append(sizes, len(this.calls))
				time.Sleep(commit)
				return nil
			}}
			time.AfterFunc(commit*3/2, func() { _ = r.join(t.Context(), &call{}) }) // a consumer, during the second write
			for range 3 {
				if err := r.join(t.Context(), &call{add: &addition{}}); err != nil {
					t.Fatal(err)
				}
				time.Sleep(pause)
			}
			if time.Sleep(commit); !slices.Equal(sizes, want) {
				t.Errorf("with pauses of %v, the rounds had %v calls", pause, sizes)
			}
		})
	}
}
