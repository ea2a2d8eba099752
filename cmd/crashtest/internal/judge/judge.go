package judge

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"time"
)

// A Rule is a kind of violation.
type Rule string

// The rules.
const (
	Lost              Rule = "records or files lost"
	Partial           Rule = "partial files under a final name"
	ArchivedEarly     Rule = "files both archived and unprocessed"
	DuplicateRow      Rule = "duplicate rows with Transacted"
	DuplicateFile     Rule = "duplicate output files"
	WrongID           Rule = "ids that changed or were shared"
	BeyondWindow      Rule = "repeats beyond the 100 ms window"
	UnexplainedRepeat Rule = "repeats with no kill or fault"
	Stray             Rule = "records or files that nobody sent"
	Unfinished        Rule = "files never archived"
	Died              Rule = "workers that died by themselves"
)

var rules = []Rule{Lost, Partial, ArchivedEarly, DuplicateRow, DuplicateFile, WrongID, BeyondWindow, UnexplainedRepeat, Stray, Unfinished, Died}

// A Verdict is the violations and the figures of a run.
type Verdict struct {
	Violations map[Rule][]string

	Kills   int
	Phases  map[Phase]int // a kill counts for each phase that one of its routes was in
	Faults  map[FaultKind]int
	Repeats map[Cause]Repeats

	Files, Posted, Rows, Copies, Quarantined int
	HalfRenames, Temporary                   int
}

type trial struct {
	Evidence
	Verdict
	strict bool

	posts       map[string][]post     // by record, in order of time
	copies      map[string][]Sighting // by name
	quarantined map[Hash][]Sighting
	archived    map[string]Sighting
	reasons     map[string]int
}

// Judge gives the verdict. With strict, a stalled machine is no excuse for a repeat.
func Judge(evidence Evidence, strict bool) Verdict {
	t := &trial{Evidence: evidence, strict: strict, Verdict: Verdict{
		Violations: map[Rule][]string{}, Phases: map[Phase]int{}, Faults: map[FaultKind]int{}, Repeats: map[Cause]Repeats{},
		Files: len(evidence.Inputs), Temporary: evidence.Temporary,
	}}
	turns := turnsOf(evidence.Lives)
	t.index(turns)
	for _, input := range t.Inputs {
		t.checkInput(input)
	}
	t.checkNoOtherRecordCame()
	t.checkNoOtherFileCame()
	t.checkIDs()
	for _, turn := range turns {
		t.checkRepeats(turn)
	}
	for number, life := range t.Lives {
		if life.Died != "" {
			t.violate(Died, "worker %d: %s", number, life.Died)
		}
		if !life.Killed.IsZero() {
			t.countKill(life)
		}
	}
	for _, fault := range evidence.Faults {
		t.Verdict.Faults[fault.Kind]++
	}
	return t.Verdict
}

func (t *trial) violate(rule Rule, format string, args ...any) {
	t.Violations[rule] = append(t.Violations[rule], fmt.Sprintf(format, args...))
}

var wholeReason = regexp.MustCompile(`(?s)^source: .*\ntime: [^\n]+\n$`)

func (t *trial) index(turns []*turn) {
	t.posts = postsOf(turns)
	t.copies, t.quarantined = map[string][]Sighting{}, map[Hash][]Sighting{}
	t.archived, t.reasons = map[string]Sighting{}, map[string]int{}
	for _, file := range t.Evidence.Copies {
		t.copies[file.Name] = append(t.copies[file.Name], file)
	}
	for _, file := range t.Evidence.Quarantined {
		t.quarantined[file.Hash] = append(t.quarantined[file.Hash], file)
	}
	for _, file := range t.Archived {
		t.archived[file.Name] = file
	}
	for _, reason := range t.Reasons {
		if t.reasons[reason.Of]++; t.reasons[reason.Of] > 1 {
			t.violate(DuplicateFile, "the reason of %s", reason.Of)
		}
		if !wholeReason.MatchString(reason.Text) {
			t.violate(Partial, "the reason of %s", reason.Of)
		}
	}
}

func (t *trial) checkInput(input Input) {
	archived, isArchived := t.archived[input.Name]
	if isArchived && archived.Hash != input.Hash {
		t.violate(Partial, "%s in the archive", input.Name)
	}
	if !isArchived {
		t.violate(Unfinished, "%s is not in the archive", input.Name)
	}
	var unprocessed string
	expect := func(what string, first time.Time, arrived bool) {
		if !arrived {
			t.violate(Lost, "%s", what)
		}
		if !arrived || first.After(archived.Time) {
			unprocessed = what
		}
	}

	if RouteOf(input.Name) == Copy {
		first, arrived := t.checkCopy(input)
		expect(input.Name, first, arrived)
	}
	for _, record := range input.Records {
		first, arrived := t.checkRecord(RouteOf(input.Name), record)
		expect(record, first, arrived)
	}
	if isArchived && unprocessed != "" {
		t.violate(ArchivedEarly, "%s was archived before %s had arrived", input.Name, unprocessed)
	}
}

func (t *trial) checkCopy(input Input) (first time.Time, arrived bool) {
	var whole []Sighting
	for _, file := range t.copies[input.Name] {
		if file.Hash == input.Hash {
			whole = append(whole, file)
		} else {
			t.violate(Partial, "%s", file.Name)
		}
	}
	return t.checkOnce(whole, &t.Verdict.Copies)
}

func (t *trial) checkOnce(files []Sighting, count *int) (first time.Time, arrived bool) {
	if len(files) == 0 {
		return first, false
	}
	*count++
	if files[0].Linked {
		t.HalfRenames++
	}
	for _, file := range files[1:] {
		t.violate(DuplicateFile, "%s came %v after %s (rename seen half done: %t)",
			file.Name, file.Time.Sub(files[0].Time), files[0].Name, files[0].Linked)
	}
	return files[0].Time, true
}

// checkRecord gives no time for a row, as the table is read only at the end.
func (t *trial) checkRecord(route Route, record string) (first time.Time, arrived bool) {
	switch {
	case IsBad(record):
		files := t.quarantined[sha256.Sum256([]byte(record))]
		if len(files) > 0 && t.reasons[files[0].Name] == 0 {
			t.violate(Lost, "the reason of %s", files[0].Name)
		}
		return t.checkOnce(files, &t.Verdict.Quarantined)
	case route == Rows:
		rows := t.Evidence.Rows[record]
		if t.Verdict.Rows += rows; rows > 1 {
			t.violate(DuplicateRow, "%s is in %d rows", record, rows)
		}
		return first, rows > 0
	case len(t.posts[record]) > 0:
		t.Posted++
		return t.posts[record][0].Time, true
	}
	return first, false
}

func (t *trial) checkNoOtherRecordCame() {
	good, bad := map[string]Route{}, map[Hash]bool{}
	for _, input := range t.Inputs {
		for _, record := range input.Records {
			if IsBad(record) {
				bad[sha256.Sum256([]byte(record))] = true
			} else {
				good[record] = RouteOf(input.Name)
			}
		}
	}
	for record := range t.posts {
		if good[record] != Plain {
			t.violate(Stray, "%q was posted", record)
		}
	}
	for record := range t.Evidence.Rows {
		if good[record] != Rows {
			t.violate(Stray, "%q is in the table", record)
		}
	}
	for _, file := range t.Evidence.Quarantined {
		if !bad[file.Hash] {
			t.violate(Partial, "%s in quarantine is no whole bad record", file.Name)
		}
	}
}

func (t *trial) checkNoOtherFileCame() {
	files := map[string]bool{}
	for _, input := range t.Inputs {
		files[input.Name] = true
	}
	for name := range t.copies {
		if !files[name] || RouteOf(name) != Copy {
			t.violate(Stray, "%s came to the partner", name)
		}
	}
	for name := range t.archived {
		if !files[name] {
			t.violate(Stray, "%s is in the archive", name)
		}
	}
	for _, name := range t.Left {
		if _, isArchived := t.archived[name]; isArchived || !files[name] {
			t.violate(Stray, "%s is left in its input folder", name)
		}
	}
}

// checkIDs makes sure that dropping repeats by id would drop them all, and nothing else.
func (t *trial) checkIDs() {
	owners := map[string]string{}
	for record, posts := range t.posts {
		id := posts[0].ID
		if other, taken := owners[id]; taken {
			t.violate(WrongID, "%s and %s both have the id %q", record, other, id)
		}
		owners[id] = record
		for _, repeat := range posts[1:] {
			if repeat.ID != id {
				t.violate(WrongID, "%s had the id %q, and then %q", record, id, repeat.ID)
			}
		}
	}
}
