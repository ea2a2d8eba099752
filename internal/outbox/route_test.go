package outbox_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

const from = "file:in?readLock=none"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// arrive puts in/pay.txt in a new working directory.
func arrive(t *testing.T, content string) *state.State {
	t.Chdir(t.TempDir())
	check(t, errors.Join(os.Mkdir("in", 0o777), os.WriteFile("in/pay.txt", []byte(content), 0o666)))
	st := memory.New()
	t.Cleanup(func() { check(t, st.Close()) })
	return st
}

func runOnce(t *testing.T, st *state.State, definitions ...route.Definition) error {
	engine := route.NewEngine(st, route.WithComponents(file.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Add(definitions...)
	_, err := engine.RunOnce(t.Context())
	return err
}

func contents(t *testing.T, pattern string) []string {
	names, err := filepath.Glob(pattern)
	check(t, err)
	for i, name := range names {
		content, err := os.ReadFile(name)
		check(t, err)
		names[i] = string(content)
	}
	return names
}

func TestAnInputThatFailsAfterItsFileWasCollectedDoesNotSendItAgain(t *testing.T) {
	st := arrive(t, "payments")
	later := errors.New("a later step fails")
	definition := route.From(from).To("file:out").Process(func(context.Context, *caravan.Exchange) error { return later })
	if err := runOnce(t, st, definition); !errors.Is(err, later) {
		t.Fatalf("got %v", err)
	}
	check(t, os.Remove("out/pay.txt"))

	later = nil
	check(t, runOnce(t, st, definition))
	if again := contents(t, "out/*"); len(again) != 0 {
		t.Errorf("sent again: %q", again)
	}

	check(t, os.WriteFile("in/pay.txt", []byte("payments"), 0o666))
	check(t, runOnce(t, st, definition))
	if got := contents(t, "out/*"); len(got) != 1 {
		t.Errorf("a new delivery of the same file gave %q", got)
	}
}

func TestTwoBadRecordsGiveTwoFilesWithTheirReasons(t *testing.T) {
	st := arrive(t, "good\nbad\ngood\nbad\n")
	refuseBad := caravan.Handle(func(_ context.Context, line string) error {
		if line == "bad" {
			return errors.New("no such account")
		}
		return nil
	})
	check(t, runOnce(t, st,
		route.OnException(errorhandler.Any()).Handled(true).To("file:quarantine"),
		route.From(from).Split(route.Lines(), route.Do().Process(refuseBad))))

	if got := contents(t, "quarantine/*.txt"); !slices.Equal(got, []string{"bad", "bad"}) {
		t.Errorf("quarantined %q", got)
	}
	reasons := contents(t, "quarantine/*.reason")
	if len(reasons) != 2 || !strings.Contains(reasons[0], "pay.txt\nrecord: 2\n") || !strings.Contains(reasons[1], "record: 4\n") {
		t.Errorf("the reasons are %q", reasons)
	}
}

func TestAHeaderRecordsAndATrailerAreAppendedInOrder(t *testing.T) {
	records := strings.Repeat(strings.Repeat("6", 94)+"\n", 10_000)
	const to = `file:out?fileExist=Append&appendChars=\n`
	check(t, runOnce(t, arrive(t, records), route.From(from).
		SetProperty("records", route.Body()).
		SetBody(route.Constant("header")).To(to).
		SetBody(route.Simple("${exchangeProperty.records}")).
		Split(route.Lines(), route.Do().To(to), route.Parallel(4)).
		SetBody(route.Constant("trailer")).To(to)))
	if got := contents(t, "out/*"); len(got) != 1 || got[0] != "header\n"+records+"trailer\n" {
		t.Errorf("got %.40q", got)
	}
}
