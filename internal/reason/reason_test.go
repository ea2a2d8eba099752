package reason_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/reason"
)

var failure = &caravan.Failure{RouteID: "ach", Step: "To(bean:ledger)", Attempts: 3, Cause: errors.New("no such account")}

func TestWriteReplacesAnEarlierReasonAndLeavesNothingElse(t *testing.T) {
	t.Chdir(t.TempDir())
	r := reason.FromError(failure)
	r.Source, r.Record, r.MessageID, r.Time = "file:in/é.ach", 12, "id-11", time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, r := range []reason.Reason{{Source: "earlier"}, r} {
		if err := reason.Place(t.Context(), filesys.Local{}, "é.ach", r); err != nil {
			t.Fatal(err)
		}
	}
	const want = `source: file:in/é.ach
record: 12
message id: id-11
route: ach
step: To(bean:ledger)
cause: no such account
attempts: 3
time: 2030-01-02T03:04:05Z
`
	got, err := os.ReadFile("é.ach.reason")
	if all, _ := filepath.Glob("*"); string(got) != want || len(all) != 1 {
		t.Errorf("got %q, %v, among %q", got, err, all)
	}
}

func TestAFailedWriteNamesTheFileAndCleansUp(t *testing.T) {
	t.Chdir(t.TempDir())
	name := strings.Repeat("n", 250)
	err := reason.Place(t.Context(), filesys.Local{}, name, reason.Reason{})
	if left, _ := filepath.Glob("*"); err == nil || !strings.Contains(err.Error(), name+".reason") || len(left) != 0 {
		t.Errorf("got %v, and left %q", err, left)
	}
}

func TestWhatWrapsAFailureIsKeptInTheCause(t *testing.T) {
	r := reason.FromError(fmt.Errorf("record 7: %w", failure))
	if r.Step != failure.Step || !strings.HasPrefix(r.Cause.Error(), "record 7") {
		t.Errorf("got %+v", r)
	}
}

func FuzzDataCannotForgeALineOrGrowWithoutBound(f *testing.F) {
	for _, seed := range []string{"a\nattempts: 9", "\r\x1b[2J\u2028\xff", strings.Repeat("é\n", 20_000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		text := reason.Reason{Source: "s" + data, Cause: errors.New("c" + data)}.Text()
		steers := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
		if strings.Count(text, "\n") != 3 || len(text) > 9<<10 || !utf8.ValidString(text) || strings.ContainsFunc(text, steers) {
			t.Errorf("got %d bytes: %.200q", len(text), text)
		}
	})
}
