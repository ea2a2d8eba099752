package caravan_test

// The product's stories, end to end: real files, SQLite, and a new engine for
// each run, as after a restart.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/bean"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/sftp"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/internal/achtest"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

var (
	errLedgerDown = errors.New("the ledger is down")
	errBadRecord  = errors.New("bad record")
)

// A story takes place in a folder of its own, with a ledger that notes what is posted to it.
type story struct {
	t       *testing.T
	options []route.Option
	posted  []string
	down    []string // the records that the ledger cannot take for now
}

func newStory(t *testing.T) *story {
	t.Chdir(t.TempDir())
	return &story{t: t}
}

func (s *story) post(_ context.Context, record string) error {
	switch {
	case strings.HasPrefix(record, "bad"):
		return errBadRecord
	case slices.Contains(s.down, record):
		return errLedgerDown
	}
	s.posted = append(s.posted, record)
	return nil
}

func (s *story) engine(definitions ...route.Definition) (engine *route.Engine, closeState func()) {
	state := must(sqlite.Open("caravan.db"))
	engine = route.NewEngine(state, append([]route.Option{
		route.WithComponents(file.New(), direct.New(), bean.New()),
		route.WithLogger(slog.New(slog.NewTextHandler(s.t.Output(), nil))),
	}, s.options...)...)
	engine.Bind("ledger", caravan.Handle(s.post))
	engine.Bind("fileIdempotentRepo", state.Repository("files"))
	engine.Add(definitions...)
	return engine, func() { equal(s.t, "closing the state", state.Close(), nil) }
}

// run runs the routes once, and checks the counts of the one named "in".
func (s *story) run(wantCounts string, definitions ...route.Definition) error {
	s.t.Helper()
	engine, closeState := s.engine(definitions...)
	defer closeState()
	report, err := engine.RunOnce(s.t.Context())
	if got := report["in"].String(); got != wantCounts {
		s.t.Fatalf("the run gave %q and %v, want %q", got, err, wantCounts)
	}
	return err
}

func (s *story) write(name, content string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
		s.t.Fatal(err)
	}
}

// files returns the files directly in a folder, by name.
func files(dir string) map[string]string {
	found := map[string]string{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			found[entry.Name()] = string(must(os.ReadFile(filepath.Join(dir, entry.Name()))))
		}
	}
	return found
}

func postLines(options string) *route.Route {
	return route.From("file:inbox?readLockCheckInterval=10&"+options).RouteID("in").Split(route.Lines(), route.Do().To("bean:ledger"))
}

func TestAFileLeftInPlaceIsCopiedOnceUntilItsContentChanges(t *testing.T) {
	s := newStory(t)
	copyFiles := route.From("file:inbox?noop=true&readLock=none").RouteID("in").To("file:outbox?fileExist=Override")

	s.write("inbox/rates.txt", "monday")
	_ = s.run("1 completed", copyFiles)
	equal(t, "outbox", files("outbox"), map[string]string{"rates.txt": "monday"})

	must(0, os.Remove("outbox/rates.txt"))
	_ = s.run("nothing", copyFiles)
	equal(t, "outbox", files("outbox"), map[string]string{})

	s.write("inbox/rates.txt", "friday")
	_ = s.run("1 completed", copyFiles)
	equal(t, "outbox", files("outbox"), map[string]string{"rates.txt": "friday"})
}

func TestBadRecordsAreQuarantinedAndTheRestGoThrough(t *testing.T) {
	s := newStory(t)
	s.write("inbox/pay.txt", "one\nbad two\nthree\nbad four\n")

	_ = s.run("1 completed; parts: 2 completed, 2 handled", postLines("move=.done"),
		route.OnException(errorhandler.Is(errBadRecord)).Handled(true).To("file:quarantine"))

	equal(t, "posted", s.posted, []string{"one", "three"})
	quarantine := files("quarantine")
	names := slices.Sorted(maps.Keys(quarantine))
	equal(t, "quarantine", []any{len(names), quarantine[names[0]], quarantine[names[2]]}, []any{4, "bad two", "bad four"})
	if reason := quarantine[names[3]]; !strings.Contains(reason, "record: 4") || !strings.Contains(reason, "To(bean:ledger)") {
		t.Errorf("%s holds:\n%s", names[3], reason)
	}
	equal(t, "archived", len(files("inbox/.done")), 1)
}

func TestAFailedFileThatIsPutBackPostsOnlyWhatWasMissing(t *testing.T) {
	s := newStory(t)
	s.write("inbox/pay.txt", "one\ntwo\nthree\n")
	s.down = []string{"two"}
	if err := s.run("1 failed; parts: 2 completed, 1 failed", postLines("moveFailed=.error")); !errors.Is(err, errLedgerDown) {
		t.Errorf("the run returned %v", err)
	}

	s.down = nil
	must(0, os.Rename("inbox/.error/pay.txt", "inbox/pay.txt"))
	_ = s.run("1 completed; parts: 1 completed, 2 finished earlier", postLines("moveFailed=.error"))

	equal(t, "posted", s.posted, []string{"one", "three", "two"})
}

func TestACorrectedFileIsHeldSoThatItsGoodRecordsAreNotPostedTwice(t *testing.T) {
	s := newStory(t)
	s.write("inbox/pay.txt", "one\nbad two\nthree\n")
	_ = s.run("1 failed; parts: 2 completed, 1 failed", postLines("moveFailed=.error"))

	s.write("inbox/pay.txt", "one\ntwo\nthree\n")
	if err := s.run("1 held", postLines("moveFailed=.error")); err == nil || !strings.Contains(err.Error(), "parts 1, 3") {
		t.Errorf("the run returned %v", err)
	}

	s.write("inbox/pay.txt", "two\n") // the operator cuts it down to what is missing
	_ = s.run("1 held", postLines("moveFailed=.error"))
	engine, closeState := s.engine(postLines("moveFailed=.error"))
	must(0, engine.Release(t.Context(), "in", "pay.txt"))
	closeState()
	_ = s.run("1 completed; parts: 1 completed", postLines("moveFailed=.error"))

	equal(t, "posted", s.posted, []string{"one", "three", "two"})
}

func TestAFileStaysWhileItsDeadLetterCannotBeWritten(t *testing.T) {
	s := newStory(t)
	s.write("inbox/pay.txt", "bad")
	s.write("dead", "a file where the folder should be")
	routes := []route.Definition{
		route.DeadLetterChannel("file:dead"),
		route.From("file:inbox?readLock=none&delete=true").RouteID("in").SetBody(route.Simple("${body}, half done")).To("bean:ledger"),
	}
	_ = s.run("1 failed", routes...)
	equal(t, "inbox", files("inbox"), map[string]string{"pay.txt": "bad"})

	must(0, os.Remove("dead"))
	_ = s.run("1 dead-lettered", routes...)
	equal(t, "dead letter, and files left", []any{files("dead")["pay.txt"], len(files("inbox"))}, []any{"bad", 0})
}

func TestAFileThatAPartnerCollectedIsNotSentAgainWhenALaterStepFails(t *testing.T) {
	s := newStory(t)
	s.write("inbox/pay.txt", "payment")
	s.down = []string{"payment"}
	send := route.From("file:inbox?readLock=none").RouteID("in").To("file:partner").To("bean:ledger")
	_ = s.run("1 failed", send)
	must(0, os.Remove("partner/pay.txt"))

	s.down = nil
	_ = s.run("1 completed", send)
	equal(t, "the partner's folder", files("partner"), map[string]string{})

	s.write("inbox/pay.txt", "payment") // a new delivery, with no idempotent option
	_ = s.run("1 completed", send)
	equal(t, "the partner's folder", files("partner"), map[string]string{"pay.txt": "payment"})
}

func TestADifferentFileIsNeverOverwrittenUnasked(t *testing.T) {
	s := newStory(t)
	s.write("inbox/pay.txt", "today")
	s.write("outbox/pay.txt", "yesterday")

	err := s.run("1 failed", route.From("file:inbox?readLock=none").RouteID("in").To("file:outbox"))

	if !errors.Is(err, fs.ErrExist) || !strings.Contains(err.Error(), "fileExist") {
		t.Errorf("the run returned %v", err)
	}
	equal(t, "outbox", files("outbox"), map[string]string{"pay.txt": "yesterday"})
}

func TestAStopInTheMiddleOfAFileIsNoFailure(t *testing.T) {
	s := newStory(t)
	s.write("inbox/pay.txt", "one\ntwo\nthree\n")
	s.down = []string{"two"}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	deadLetters := route.DeadLetterChannel("file:dead").MaximumRedeliveries(3).RedeliveryDelay(10 * time.Minute).
		OnExceptionOccurred(func(context.Context, *caravan.Exchange) error {
			stop()
			return nil
		})

	engine, closeState := s.engine(deadLetters, postLines("moveFailed=.error"))
	must(0, engine.Run(ctx))
	closeState()
	equal(t, "files in inbox, .error and dead", []int{len(files("inbox")), len(files("inbox/.error")), len(files("dead"))}, []int{1, 0, 0})

	s.down = nil
	_ = s.run("1 completed; parts: 2 completed, 1 finished earlier", deadLetters, postLines("moveFailed=.error"))
	equal(t, "posted", s.posted, []string{"one", "two", "three"})
}

func TestACamelRouteForABanksServerWorksAsWritten(t *testing.T) {
	server := services.OpenSSH(t)
	s := newStory(t)
	s.options = []route.Option{
		route.WithComponents(sftp.New(sftp.WithKnownHostsFile(server.KnownHostsFile))),
		route.WithProperties(map[string]string{"bank.sftp.password": server.Password}),
	}
	content, want := achtest.Bytes(achtest.Spec{Seed: 1, Entries: 5})
	server.Stage(t, "outbound/ach/pay.ach", content)
	var cents int64

	_ = s.run("1 completed; parts: 5 completed",
		route.From(fmt.Sprintf("sftp://%s@%s/%s", server.User, server.Addr(), server.Dir)+
			"/outbound/ach?password=RAW({{bank.sftp.password}})&readLock=idempotent-changed"+
			"&idempotentRepository=#fileIdempotentRepo&move=.done&moveFailed=.error").RouteID("in").
			IdempotentConsumer(route.Header("CamelFileName"), route.Do().
				Split(ach.Entries(), route.Do().Process(caravan.Handle(func(_ context.Context, entry ach.Entry) error {
					cents += entry.Amount
					return nil
				}))), route.Repository("#fileIdempotentRepo")))

	equal(t, "cents", cents, want.Debit+want.Credit)
	equal(t, "archive", files(filepath.Join(server.LocalDir, "outbound/ach/.done")), map[string]string{"pay.ach": string(content)})
}

func TestAFileRouteLinksNoDatabaseOrNetworkClient(t *testing.T) {
	imports := string(must(exec.CommandContext(t.Context(), "go", "list", "-deps", "./route", "./component/file", "./state/memory").Output()))
	for _, unwanted := range []string{"modernc.org/", "jackc/pgx", "go-sql-driver", "github.com/pkg/sftp", "crypto/ssh"} {
		if strings.Contains(imports, unwanted) {
			t.Errorf("it links %s", unwanted)
		}
	}
}

func TestALargeFileIsKnownByItsContentWheneverItsTurnEnds(t *testing.T) {
	s := newStory(t)
	content := "first\n" + strings.Repeat(strings.Repeat("x", 1<<20)+"\n", 30) + "last\n"
	checksum := must(caravan.Checksum(content))
	var seen []any
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	in := route.From("file:inbox?readLock=none").RouteID("in").
		Split(route.Lines(), route.Do().Process(func(work context.Context, ex *caravan.Exchange) error {
			if ex.Body() == "first" || ex.Body() == "last" {
				s.posted = append(s.posted, ex.Body().(string))
			} else if ctx.Err() == nil {
				stop() // long before the file can have been hashed
				<-work.Done()
				return work.Err()
			}
			return nil
		})).
		Process(func(_ context.Context, ex *caravan.Exchange) error {
			seen = append(seen, ex.Header(caravan.HeaderFileChecksum))
			return nil
		})
	s.write("inbox/pay.txt", content)
	s.options = []route.Option{route.WithGracePeriod(0)}
	engine, closeState := s.engine(in)
	must(0, engine.Run(ctx))
	closeState()
	s.options = nil

	s.write("inbox/pay.txt", strings.Replace(content, "last", "lost", 1))
	_ = s.run("1 held", in)
	s.write("inbox/pay.txt", content)
	_ = s.run("1 completed; parts: 31 completed, 1 finished earlier", in)
	s.write("inbox/new.txt", content)
	_ = s.run("1 completed; parts: 32 completed", in)

	engine, closeState = s.engine(in)
	defer closeState()
	seen = append(seen, must(engine.HistoryOf(t.Context(), "new.txt"))[0].Checksum)
	equal(t, "posted", s.posted, []string{"first", "last", "first", "last"})
	equal(t, "checksums", seen, []any{checksum, checksum, checksum})
}
