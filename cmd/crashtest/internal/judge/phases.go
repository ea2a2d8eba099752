package judge

import "github.com/caravan/caravan/cmd/crashtest/internal/ledger"

// A Phase is what a worker was doing when it was killed.
type Phase string

// The phases.
const (
	StartingUp Phase = "starting up"
	Claiming   Phase = "connecting, polling or claiming its first files"
	Splitting  Phase = "in a plain split"
	Inserting  Phase = "in a Transacted split"
	Sending    Phase = "writing or renaming an output file"
	Archiving  Phase = "between a file's last step and its archiving"
)

var phases = []Phase{StartingUp, Claiming, Splitting, Inserting, Sending, Archiving}

func (t *trial) countKill(life Life) {
	t.Kills++
	in := map[Phase]bool{StartingUp: len(life.Entries) == 0}
	latest := map[Route]ledger.Kind{}
	for _, entry := range life.Entries {
		if entry.Kind == ledger.End && t.archived[entry.Subject].Time.After(life.Killed) {
			in[Archiving] = true
		}
		if entry.Kind != ledger.Ready {
			latest[RouteOf(entry.Subject)] = entry.Kind
		}
	}
	in[Claiming] = !in[StartingUp] && len(latest) == 0
	for route, kind := range latest {
		running := kind != ledger.End && kind != ledger.Lost
		in[Splitting] = in[Splitting] || running && route == Plain
		in[Inserting] = in[Inserting] || running && route == Rows
		in[Sending] = in[Sending] || kind == ledger.Send
	}
	for phase, was := range in {
		if was {
			t.Phases[phase]++
		}
	}
}
