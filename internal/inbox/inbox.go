// Package inbox picks files up from a folder, local or remote.
//
// A session polls the folder and tracks what it lists. Each file that is ready
// gets a delivery, which claims the file's record in the state, reads the file,
// waits in line for the route, and puts the file away. The record is written
// before each step that a crash could make ambiguous. docs/reading-files.md
// describes the behaviour.
package inbox

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/state"
)

type consumer struct {
	options Options
	folder  filesys.Folder
	layout  *layout
	filter  *filter
	mailbox *mailbox // with readOnce; folder then holds the copies
	state   *state.State
	logger  *slog.Logger

	space string                // of the folder's records
	keys  idempotent.Repository // nil unless a key decides duplicates

	// These outlast a session.
	folderSeen atomic.Bool // whether the directory is known to have existed
	ailing     sync.Map    // the subjects that are in the route's health
	amended    sync.Map    // the names whose records an operator has changed
	unrecorded sync.Map    // by name, the record of a processed file that the state refused
}

var (
	_ component.FileKeeper = (*consumer)(nil)
	_ component.Poller     = (*consumer)(nil)
	_ component.Rival      = (*consumer)(nil)
)

// New returns the consumer of a folder, or every mistake in its options. It
// touches neither the folder nor the state.
func New(endpoint *component.Endpoint, folder filesys.Folder, options Options) (component.Consumer, error) {
	var source *mailbox
	var mailboxErr error
	if options.readOnce {
		source, folder, mailboxErr = newMailbox(folder, &options)
	}
	layout, layoutErr := newLayout(folder, &options, endpoint.Scope)
	filter, filterErr := newFilter(&options, endpoint.Scope)
	if err := errors.Join(options.contradictions(endpoint.URI), mailboxErr, layoutErr, filterErr); err != nil {
		return nil, err
	}
	c := &consumer{
		options: options, folder: folder, layout: layout, filter: filter, mailbox: source,
		state: endpoint.State, logger: endpoint.Logger,
		space: spaceOf(folder.Address, options.group), keys: options.repository,
	}
	if c.keys == nil && options.dropsDuplicates() {
		c.keys = c.state.Repository(c.space)
	}
	return c, nil
}

func (c *consumer) Address() string { return c.folder.Address }

func (c *consumer) Consume(ctx context.Context, intake component.Intake) {
	if c.options.remembers() && !c.state.Durable() {
		c.logger.WarnContext(ctx, "Files are left in place but remembered only in memory, so a restart delivers them all again",
			"folder", c.folder.Address)
	}
	s := newSession(c, intake)
	defer s.watchForStop(ctx)()
	if intake.Once() {
		s.drain(ctx)
	} else {
		s.pollUntilStopped(ctx)
	}
}

func (c *consumer) recordKey(name string) state.Key { return state.Key{Space: c.space, Name: name} }
