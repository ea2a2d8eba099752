package outbox

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/simple"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	goleak.VerifyTestMain(m)
}

// checker is what testing.TB and rapid.T have in common.
type checker interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t checker, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func wantError(t checker, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one that says %q", err, part)
		}
	}
}

type simpleScope struct{ component.Scope }

func (simpleScope) Simple(text string) (caravan.Expression, error) {
	return simple.Compile(text, simple.Env{})
}

func build(folder filesys.Folder, appends *Appends, query string) (caravan.Processor, error) {
	uri, err := component.ParseURI("file:out?"+query, component.Properties{})
	if err != nil {
		return nil, err
	}
	endpoint := &component.Endpoint{URI: uri, Step: "step", Last: true, Scope: simpleScope{}, Logger: slog.New(slog.DiscardHandler)}
	options := Options{Appends: appends}
	if err := endpoint.Decode(options.Declare()...); err != nil {
		return nil, err
	}
	return New(endpoint, folder, options)
}

// A desk is a folder "out", not yet made, on the local disk behind a faultyFS.
type desk struct {
	testing.TB
	root    string
	faults  *faults
	folder  filesys.Folder
	appends Appends
}

func newDesk(tb testing.TB) *desk {
	d := &desk{TB: tb, root: tb.TempDir(), faults: new(faults)}
	d.folder = filesys.Folder{FS: faultyFS{filesys.Local{}, d.faults}, Dir: filepath.ToSlash(d.root) + "/out", Address: "file:out"}
	return d
}

func (d *desk) producer(query string) caravan.Processor {
	d.Helper()
	process, err := build(d.folder, &d.appends, query)
	must(d, err)
	return process
}

// send writes one message in a unit of its own.
func (d *desk) send(query, name string, body any) error {
	d.Helper()
	return deliver(d.Context(), d.producer(query), message(caravan.NewUnit(caravan.Input{}), name, body))
}

func deliver(ctx context.Context, process caravan.Processor, ex *caravan.Exchange) error {
	return errors.Join(process(ctx, ex), ex.Unit().Flush(ctx))
}

func message(unit *caravan.Unit, name string, body any) *caravan.Exchange {
	m := caravan.NewMessage(body)
	if name != "" {
		m = m.WithHeader(caravan.HeaderFileName, name)
	}
	return unit.NewExchange(m)
}

func failed(ex *caravan.Exchange) *caravan.Exchange {
	ex.SetFailure(&caravan.Failure{RouteID: "payments", Step: "To(bean:ledger)", Attempts: 3, Cause: errors.New("no such account")})
	return ex
}

// claimedJournal returns a journal as a consumer provides it.
func claimedJournal(tb testing.TB) caravan.Journal {
	s := memory.New()
	tb.Cleanup(func() { must(tb, s.Close()) })
	claim, err := s.Claim(tb.Context(), state.Key{Space: "files", Name: "input"})
	must(tb, err)
	return claim.Journal()
}

// newTurn starts one more turn of the input that has the journal.
func newTurn(journal caravan.Journal) *caravan.Unit {
	return caravan.NewUnit(caravan.Input{ID: "input", Source: "file:in/pay.ach", Journal: journal})
}

type files = map[string]string

// files returns every file, hidden ones too, by its path from the folder.
func (d *desk) files() files {
	d.Helper()
	found := files{}
	must(d, filepath.WalkDir(d.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, relErr := filepath.Rel(d.folder.Dir, path)
		content, err := os.ReadFile(path) //nolint:gosec // the test's own directory
		found[filepath.ToSlash(name)] = string(content)
		return errors.Join(relErr, err)
	}))
	return found
}

func (d *desk) wantFiles(want files) {
	d.Helper()
	if diff := cmp.Diff(want, d.files()); diff != "" {
		d.Fatalf("files (-want +got):\n%s", diff)
	}
}

func (d *desk) put(name, content string) {
	d.Helper()
	path := filepath.Join(d.folder.Dir, name)
	must(d, os.MkdirAll(filepath.Dir(path), 0o777))
	must(d, os.WriteFile(path, []byte(content), 0o666))
}

func (d *desk) collect(name string) {
	d.Helper()
	must(d, os.Remove(filepath.Join(d.folder.Dir, name)))
}
