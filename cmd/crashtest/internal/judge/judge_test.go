package judge

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/caravan/caravan/cmd/crashtest/internal/ledger"
)

const (
	plainFile = "plain-1.txt"
	badRecord = "rows-1.txt:2:bad"
	records   = 300
)

func at(ms int) time.Time     { return time.Unix(1e9, 0).Add(time.Duration(ms) * time.Millisecond) }
func hashOf(text string) Hash { return sha256.Sum256([]byte(text)) }
func record(n int) string     { return fmt.Sprintf("%s:%d", plainFile, n) }

// posting is a turn that begins at a time and posts a record in each millisecond.
func posting(begins, first, last int) []ledger.Entry {
	entries := []ledger.Entry{{Time: at(begins), Kind: ledger.Begin, Turn: 1, Subject: plainFile}}
	for n := first; n <= last; n++ {
		entries = append(entries, ledger.Entry{Time: at(begins + 1 + n - first), Kind: ledger.Post, Turn: 1, Subject: record(n), ID: fmt.Sprint("id", n)})
	}
	return entries
}

// soundRun has a worker killed at 200 ms, after record 200. The next, at 5 s, repeats 30.
func soundRun() Evidence {
	e := Evidence{
		Inputs: []Input{
			{Name: plainFile, Hash: hashOf("plain")},
			{Name: "rows-1.txt", Hash: hashOf("rows"), Records: []string{"rows-1.txt:1", badRecord}},
			{Name: "copy-1.txt", Hash: hashOf("copy")},
		},
		Lives:       []Life{{Killed: at(200), Entries: posting(0, 1, 200)}, {Entries: posting(5000, 171, records)}},
		Copies:      []Sighting{{Name: "copy-1.txt", Hash: hashOf("copy"), Time: at(10)}},
		Quarantined: []Sighting{{Name: "q", Hash: hashOf(badRecord), Time: at(10)}},
		Reasons:     []Reason{{Of: "q", Text: "source: a\ncause: b\ntime: c\n"}},
		Rows:        map[string]int{"rows-1.txt:1": 1},
	}
	for n := range records {
		e.Inputs[0].Records = append(e.Inputs[0].Records, record(n+1))
	}
	for _, input := range e.Inputs {
		e.Archived = append(e.Archived, Sighting{Name: input.Name, Hash: input.Hash, Time: at(9000)})
	}
	return e
}

func resumeFrom(e *Evidence, first int) { e.Lives[1].Entries = posting(5000, first, records) }

// survive has the first turn end with no kill, after a fault if there is one.
func survive(e *Evidence, faults ...Fault) { e.Lives[0].Killed, e.Faults = time.Time{}, faults }

func loseLease(e *Evidence) {
	survive(e)
	e.Lives[0].Entries = append(e.Lives[0].Entries, ledger.Entry{Time: at(210), Kind: ledger.Lost, Turn: 1, Subject: plainFile})
}

func checkBroken(t *testing.T, v Verdict, want ...Rule) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(maps.Keys(v.Violations))); diff != "" {
		t.Errorf("the broken rules (-want +got):\n%s\n%v", diff, v)
	}
	if v.Passed() != (len(want) == 0) {
		t.Errorf("passed is %t", v.Passed())
	}
	for rule, found := range v.Violations {
		if !strings.Contains(v.String(), fmt.Sprintf(" %d  %s\n%13s%s", len(found), rule, "", found[0])) {
			t.Errorf("the report does not show %q:\n%v", rule, v)
		}
	}
}

func TestASoundRunPassesWithItsFigures(t *testing.T) {
	e := soundRun()
	e.Copies[0].Linked = true
	want := Verdict{
		Violations: map[Rule][]string{}, Faults: map[FaultKind]int{}, Kills: 1, Phases: map[Phase]int{Splitting: 1},
		Repeats: map[Cause]Repeats{ByKill: {Turns: 1, Records: 30, MostRecords: 30, MostWork: 29 * time.Millisecond, Oldest: 29 * time.Millisecond}},
		Files:   3, Posted: records, Rows: 1, Copies: 1, Quarantined: 1, HalfRenames: 1,
	}
	if diff := cmp.Diff(want, Judge(e, true)); diff != "" {
		t.Error(diff)
	}
}

func TestEachViolationIsFound(t *testing.T) {
	lostAndArchived := []Rule{Lost, ArchivedEarly}
	for name, c := range map[string]struct {
		spoil func(*Evidence)
		want  []Rule
	}{
		"a record is passed over":     {func(e *Evidence) { resumeFrom(e, 202) }, lostAndArchived},
		"a row is missing":            {func(e *Evidence) { clear(e.Rows) }, lostAndArchived},
		"a copy is missing":           {func(e *Evidence) { e.Copies = nil }, lostAndArchived},
		"a bad record is missing":     {func(e *Evidence) { e.Quarantined = nil }, lostAndArchived},
		"a reason is missing":         {func(e *Evidence) { e.Reasons = nil }, []Rule{Lost}},
		"a partial copy, then whole":  {func(e *Evidence) { e.Copies = append(e.Copies, Sighting{Name: "copy-1.txt"}) }, []Rule{Partial}},
		"a partial bad record":        {func(e *Evidence) { e.Quarantined = append(e.Quarantined, Sighting{Name: "q"}) }, []Rule{Partial}},
		"a partial reason":            {func(e *Evidence) { e.Reasons[0].Text = "source: a\nca" }, []Rule{Partial}},
		"a partial archive":           {func(e *Evidence) { e.Archived[0].Hash = Hash{} }, []Rule{Partial}},
		"archived before its records": {func(e *Evidence) { e.Archived[0].Time = at(300) }, []Rule{ArchivedEarly}},
		"archived before its copy":    {func(e *Evidence) { e.Archived[2].Time = at(9) }, []Rule{ArchivedEarly}},
		"a reason twice":              {func(e *Evidence) { e.Reasons = append(e.Reasons, e.Reasons[0]) }, []Rule{DuplicateFile}},
		"a row twice":                 {func(e *Evidence) { e.Rows["rows-1.txt:1"]++ }, []Rule{DuplicateRow}},
		"a copy twice":                {func(e *Evidence) { e.Copies = append(e.Copies, e.Copies[0]) }, []Rule{DuplicateFile}},
		"a bad record under two names": {func(e *Evidence) {
			e.Quarantined = append(e.Quarantined, Sighting{Name: "other", Hash: hashOf(badRecord)})
		}, []Rule{DuplicateFile}},
		"a repeat with another id": {func(e *Evidence) { e.Lives[1].Entries[1].ID = "new" }, []Rule{WrongID}},
		"two records with one id":  {func(e *Evidence) { e.Lives[0].Entries[1].ID = "id2" }, []Rule{WrongID}},
		"101 ms repeated":          {func(e *Evidence) { resumeFrom(e, 99) }, []Rule{BeyondWindow}},
		"one old record repeated": {func(e *Evidence) {
			e.Lives[1].Entries = slices.Concat(posting(5000, 5, 5), posting(5002, 201, records))
		}, []Rule{BeyondWindow}},
		"too much repeated after a fault": {func(e *Evidence) {
			survive(e, Fault{DatabaseCrash, Everyone, at(20), at(900)})
			resumeFrom(e, 1)
		}, []Rule{BeyondWindow}},
		"a repeat with no kill":        {func(e *Evidence) { survive(e) }, []Rule{UnexplainedRepeat}},
		"a repeat before the kill":     {func(e *Evidence) { e.Lives[0].Killed = at(6000) }, []Rule{UnexplainedRepeat}},
		"a fault of another instance":  {func(e *Evidence) { survive(e, Fault{DatabaseCut, 1, at(190), at(300)}) }, []Rule{UnexplainedRepeat}},
		"a fault that was long over":   {func(e *Evidence) { survive(e, Fault{DatabaseCut, 0, at(-4000), at(-3000)}) }, []Rule{UnexplainedRepeat}},
		"a repeat within one turn":     {func(e *Evidence) { e.Lives[1].Entries = append(e.Lives[1].Entries, posting(5200, 300, 300)...) }, []Rule{UnexplainedRepeat}},
		"a row that nobody sent":       {func(e *Evidence) { e.Rows[badRecord] = 1 }, []Rule{Stray}},
		"a post that nobody sent":      {func(e *Evidence) { e.Inputs[0].Records = e.Inputs[0].Records[1:] }, []Rule{Stray}},
		"a copy under another name":    {func(e *Evidence) { e.Copies = append(e.Copies, Sighting{Name: "copy-1-x.txt"}) }, []Rule{Stray}},
		"archived under a second name": {func(e *Evidence) { e.Archived = append(e.Archived, Sighting{Name: "copy-1-x.txt"}) }, []Rule{Stray}},
		"archived and also left":       {func(e *Evidence) { e.Left = []string{plainFile} }, []Rule{Stray}},
		"never archived":               {func(e *Evidence) { e.Archived, e.Left = e.Archived[1:], []string{plainFile} }, []Rule{Unfinished}},
		"a worker panics":              {func(e *Evidence) { e.Lives[1].Died = "exit status 2" }, []Rule{Died}},
	} {
		t.Run(name, func(t *testing.T) {
			e := soundRun()
			c.spoil(&e)
			checkBroken(t, Judge(e, false), c.want...)
		})
	}
}

func TestRepeatsAreBookedToTheirCause(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Evidence)
		cause  Cause
		oldest time.Duration // in milliseconds
		strict []Rule
	}{
		"exactly the window":       {func(e *Evidence) { resumeFrom(e, 100) }, ByKill, 100, nil},
		"a kill during a fault":    {func(e *Evidence) { e.Faults = []Fault{{DatabaseCut, 0, at(190), at(300)}} }, ByKill, 29, nil},
		"a cut link":               {func(e *Evidence) { survive(e, Fault{FolderCut, Everyone, at(190), at(300)}) }, ByCut, 19, nil},
		"a cut that is felt later": {func(e *Evidence) { survive(e, Fault{DatabaseCut, 0, at(50), at(60)}) }, ByCut, 0, nil},
		"a restart, and a kill much later": {func(e *Evidence) {
			e.Lives[0].Killed, e.Faults = at(800), []Fault{{DatabaseRestart, Everyone, at(180), at(900)}}
		}, ByRestart, 9, nil},
		"a long wait before the kill": {func(e *Evidence) { e.Lives[0].Killed = at(800) }, ByKill, 629, []Rule{BeyondWindow}},
		"a stall among the repeats": {func(e *Evidence) {
			e.Lives[0] = Life{Killed: at(720), Entries: slices.Concat(posting(0, 1, 180), posting(700, 181, 200))}
		}, ByKill, 549, []Rule{BeyondWindow}},
		"a record in flight, however old": {func(e *Evidence) {
			e.Lives[0].Killed = at(800)
			resumeFrom(e, 200)
		}, ByKill, 0, nil},
		"a lease lost before the next fault": {func(e *Evidence) {
			loseLease(e)
			e.Faults = []Fault{{DatabaseRestart, Everyone, at(1000), at(1900)}}
		}, ByStall, 39, []Rule{UnexplainedRepeat}},
		"a lease lost to a stall": {loseLease, ByStall, 39, []Rule{UnexplainedRepeat}},
	} {
		t.Run(name, func(t *testing.T) {
			e := soundRun()
			c.change(&e)
			v := Judge(e, false)
			checkBroken(t, v)
			got, oldest := v.Repeats[c.cause], c.oldest*time.Millisecond
			if len(v.Repeats) != 1 || got.Turns != 1 || got.Oldest != oldest || (got.Late == 1) != (oldest > Window) {
				t.Errorf("want %v old after %s, got %+v", oldest, c.cause, v.Repeats)
			}
			checkBroken(t, Judge(e, true), c.strict...)
		})
	}
}

func TestAKillIsCountedForThePhaseThatItsLedgerShows(t *testing.T) {
	for phase, last := range map[Phase][]ledger.Entry{
		StartingUp: nil,
		Claiming:   {{Kind: ledger.Ready}},
		Inserting:  {{Kind: ledger.Begin, Subject: "rows-1.txt"}},
		Sending:    {{Kind: ledger.Send, Subject: "copy-1.txt"}},
		Archiving:  {{Kind: ledger.End, Subject: "copy-1.txt"}},
	} {
		e := soundRun()
		e.Lives = []Life{{Killed: at(1), Entries: last}}
		if got := Judge(e, false).Phases; !maps.Equal(got, map[Phase]int{phase: 1}) {
			t.Errorf("want %q, got %v", phase, got)
		}
	}
}
