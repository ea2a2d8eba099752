package holding

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/sqldb"
)

// Why a group is complete. Those that Camel has are in its words.
const (
	BySize      = "size"
	ByPredicate = "predicate"
	ByTimeout   = "timeout"
	ByInterval  = "interval"
	ByConsumer  = "consumer"
	ByForce     = "force"
	BySplit     = "split"
	ByOrder     = "order"
	ByDuplicate = "duplicate"

	refusedPrefix = "refused: "
)

// A Group is complete, and has the same id and members whenever it runs.
type Group struct {
	ledger *ledger
	group  *group
}

// ID is that of the message which the group becomes.
func (g *Group) ID() string {
	return g.ledger.header.Birth + "-g" + strconv.FormatInt(g.group.number, 10)
}

// Key is that of its members.
func (g *Group) Key(ctx context.Context) (string, error) {
	if g.group.key != "" {
		return g.group.key, nil
	}
	return g.ledger.readKey(ctx, g.group.opening)
}

// Size counts its members.
func (g *Group) Size() int { return len(g.group.members) }

// CompletedBy says why it is complete.
func (g *Group) CompletedBy() string { return g.group.by }

// Refusal is set if the group is one member from another instance, which would have
// failed there had that known what the owner does.
func (g *Group) Refusal() error {
	if reason, ok := strings.CutPrefix(g.group.by, refusedPrefix); ok {
		return errors.New(reason)
	}
	return nil
}

// Members calls each for them, in the order of their arrival.
func (g *Group) Members(ctx context.Context, each func(caravan.Message)) error {
	return g.ledger.read(ctx, g.group.members, g.ledger.fetchAside, each)
}

// A journal is a group's share of the record's notes, and so is removed with it in one write.
type journal struct {
	all   caravan.Journal
	group *group
}

func (j journal) prefix() string { return noteName(journalNotes, j.group.number) + "/" }

var _ sqldb.Journal = journal{}

// Journal outlives a crash for as long as the group does.
func (g *Group) Journal() caravan.Journal { return g.journal() }

func (g *Group) journal() journal {
	return journal{g.ledger.claim.Journal(), g.group}
}

func (j journal) Read(ctx context.Context, name string) ([]byte, error) {
	if !j.group.mayHaveNotes.Load() {
		return nil, nil
	}
	return j.all.Read(ctx, j.prefix()+name)
}

func (j journal) List(ctx context.Context, prefix string) ([]caravan.Note, error) {
	if !j.group.mayHaveNotes.Load() {
		return nil, nil
	}
	own := j.prefix()
	notes, err := j.all.List(ctx, own+prefix)
	for i := range notes {
		notes[i].Name = notes[i].Name[len(own):]
	}
	return notes, err
}

func (j journal) Write(ctx context.Context, notes ...caravan.Note) error {
	return j.all.Write(ctx, j.prefixed(notes)...)
}

func (j journal) Database() *sqldb.Database { return j.shared().Database() }

func (j journal) WriteWithin(ctx context.Context, conn *sql.Conn, notes ...caravan.Note) error {
	return j.shared().WriteWithin(ctx, conn, j.prefixed(notes)...)
}

func (j journal) shared() sqldb.Journal {
	shared, _ := j.all.(sqldb.Journal) // as a claim's always is
	return shared
}

// prefixed is for notes that are about to be written.
func (j journal) prefixed(notes []caravan.Note) []caravan.Note {
	j.group.mayHaveNotes.Store(true)
	own, renamed := j.prefix(), make([]caravan.Note, len(notes))
	for i, note := range notes {
		renamed[i] = caravan.Note{Name: own + note.Name, Value: note.Value}
	}
	return renamed
}
