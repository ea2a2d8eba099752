package inbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caravan/caravan/internal/filesys"
)

// A mailbox is a folder whose files can be read only once. Each is collected
// into a local directory, which stands in as the consumer's folder from then on.
type mailbox struct{ layout *layout }

// draftSuffix ends the name of a download until it is whole and durable.
const draftSuffix = ".unfinishedDownload"

var notInDirectoryName = regexp.MustCompile(`[^A-Za-z0-9.@]+`)

// newMailbox returns the folder for the copies too. Each source has its own, so
// that routes which share localWorkDirectory never take each other's files.
func newMailbox(source filesys.Folder, o *Options) (*mailbox, filesys.Folder, error) {
	const longestLabel = 80
	label := notInDirectoryName.ReplaceAllString(source.Address, "_")
	sum := sha256.Sum256([]byte(spaceOf(source.Address, o.group)))
	dir, err := filepath.Abs(filepath.Join(o.workDirectory, fmt.Sprintf("%.*s-%x", longestLabel, label, sum[:6])))
	dir = filepath.ToSlash(dir)
	if _, inside := within(source.AbsoluteDir, dir); inside && !source.Remote && o.recursive {
		err = errors.New("localWorkDirectory is inside the directory that is being read")
	}
	copies := filesys.Folder{FS: filesys.Local{}, Dir: dir, AbsoluteDir: dir, Address: source.Address}
	return &mailbox{layout: &layout{folder: source}}, copies, err
}

// addUncollected adds what waits in the mailbox to a listing of the copies. Not
// reaching the mailbox is only a gap, as the copies can go on without it.
func (s *session) addUncollected(ctx context.Context, copies *listing) {
	waiting, err := s.scanFolder(ctx, s.mailbox.layout)
	if err != nil {
		copies.gaps = append(copies.gaps, err)
		return
	}
	copies.gaps = append(copies.gaps, waiting.gaps...)

	for _, seen := range waiting.inputs {
		delete(copies.drafts, draftName(seen))
		seen.uncollected = true
		copies.inputs = append(copies.inputs, seen)
	}
	if len(copies.gaps) == 0 {
		s.reportOrphans(copies.drafts)
	}
}

// reportOrphans keeps in health each download that broke off and cannot be
// repeated, until an operator removes it.
func (s *session) reportOrphans(drafts map[string]bool) {
	for name := range drafts {
		if _, reported := s.ailing.Load(name); !reported || s.polls == 0 {
			s.trouble(name, fmt.Errorf("a download has not ended well, and %s no longer lists the file. What arrived is in %s: "+
				"give it the file's name if it is whole, or else remove it and ask for the file again", s.folder.Address, s.layout.onFS(name)))
		}
	}
}

// draftName holds the stamp, so that the next file of a name does not write over
// what is left of the last.
func draftName(seen sighting) string {
	return fmt.Sprintf("%s.%d-%d%s", seen.name, seen.stamp.Modified/int64(time.Second), seen.stamp.Size, draftSuffix)
}

// awaitCollection lets no download start ahead of its file's turn, as a crash
// can cost each one that is under way.
func (d *delivery) awaitCollection(t *ticket) {
	if d.file.uncollected {
		select {
		case <-t.Called():
		case <-d.stopping.Done():
		}
	}
}

// collect makes the file a durable local copy, and clears the original away. A
// stop or a lost claim does not end it, since it may not be possible again.
func (d *delivery) collect(ctx context.Context) error {
	f, original := d.file, d.file.sighting
	draft, at := d.layout.onFS(draftName(original)), d.layout.onFS(f.name)
	if _, err := d.stat(ctx, f.name); !errors.Is(err, errGone) {
		return cmp.Or(err, errChanged) // another instance has collected it since the listing
	}
	checksum, err := d.download(ctx, draft)
	if err != nil {
		return err
	}
	if err := d.folder.FS.Rename(ctx, draft, at); err != nil {
		return err
	}
	if err := d.dirs.sync(ctx, parent(at), filesys.AtOnce); err != nil {
		return err
	}
	copied, err := d.stat(ctx, f.name)
	if err != nil {
		return err
	}

	if err := d.mailbox.clear(ctx, original); err != nil {
		err = fmt.Errorf("remove the collected file from the source: %w", err)
		if r := &d.record; r.Checksum == checksum && r.stamp == copied && (r.Phase == phaseSettled || r.Phase == phaseAway) {
			return errors.Join(err, d.folder.FS.Remove(ctx, at)) // it has had its turn, and an earlier copy was put away
		}
		d.trouble(f.name, err)
	}
	f.stamp, f.uncollected = copied, false
	return nil
}

// download opens the draft first, so that a fault of the local disk costs no
// file. It cuts the draft short only once it has succeeded, so a second try
// never loses what the first one got.
func (d *delivery) download(ctx context.Context, draft string) (checksum string, err error) {
	if err := d.dirs.make(ctx, parent(draft)); err != nil {
		return "", err
	}
	out, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return "", err
	}
	var size int64
	if err = d.dirs.sync(ctx, parent(draft), filesys.AtOnce); err == nil {
		checksum, size, err = d.mailbox.read(ctx, d.file.name, out)
	}
	refused := size == 0 && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission))
	if err == nil {
		err = d.checkSize(size)
	}
	if err == nil {
		err = errors.Join(out.Truncate(size), os.Chtimes(draft, time.Time{}, d.file.stamp.time()))
	}
	if keepErr := errors.Join(out.Sync(), out.Close()); keepErr != nil {
		return "", errors.Join(keepErr, err)
	}

	if refused {
		if info, statErr := os.Stat(draft); statErr == nil && info.Size() == 0 {
			_ = os.Remove(draft) // if it stays, it is reported
		}
		if errors.Is(err, fs.ErrNotExist) {
			return "", errGone
		}
	}
	return checksum, err
}

func (m *mailbox) read(ctx context.Context, name string, to io.Writer) (checksum string, size int64, err error) {
	source, err := m.layout.folder.FS.Open(ctx, m.layout.onFS(name), filesys.ReadOnce)
	if err != nil {
		return "", 0, err
	}
	defer source.Close()
	r := newHashingReader(ctx, source)
	_, err = io.Copy(to, r)
	return r.finish(), r.size, err
}

// clear removes an original unless it has gone or has been replaced. A mailbox
// may refuse to remove what has gone, so the listing has the last word.
func (m *mailbox) clear(ctx context.Context, original sighting) error {
	if listed, err := m.lists(ctx, original); !listed {
		return err
	}
	refusal := ignoreMissing(m.layout.folder.FS.Remove(ctx, m.layout.onFS(original.name)))
	if refusal == nil {
		return nil
	}
	if listed, err := m.lists(ctx, original); !listed {
		return err
	}
	return refusal
}

func (m *mailbox) lists(ctx context.Context, original sighting) (bool, error) {
	at := m.layout.onFS(original.name)
	entries, err := m.layout.folder.FS.List(ctx, parent(at))
	return slices.ContainsFunc(entries, func(e filesys.Entry) bool {
		return e.Name == path.Base(at) && stampOf(e) == original.stamp
	}), ignoreMissing(err)
}

func isDraft(name string) bool { return strings.HasSuffix(name, draftSuffix) }
