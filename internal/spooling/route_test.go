package spooling_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/format/gzip"
	"github.com/caravan/caravan/format/pgp"
	"github.com/caravan/caravan/format/xml"
	zipformat "github.com/caravan/caravan/format/zip"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
)

// These tests take the formats that build on this package through whole routes.

var (
	pgpData    = must(filepath.Abs("../../format/pgp/testdata"))
	ourSecret  = pgp.KeyFile(filepath.Join(pgpData, "us.secret.asc")).WithPassphrase("open sesame")
	bankSecret = pgp.KeyFile(filepath.Join(pgpData, "bank.secret.pgp"))
	fromBank   = pgp.Decrypt(ourSecret, pgp.SignedBy(bankSecret))
	toUs       = pgp.Encrypt(ourSecret, pgp.SignWith(bankSecret))
)

type story struct {
	t            *testing.T
	state        *state.State
	posted       []string
	down         string // the record that cannot be posted for now
	redeliveries int
}

func newStory(t *testing.T, name string, content []byte) *story {
	t.Chdir(t.TempDir())
	must(0, errors.Join(os.Mkdir("inbox", 0o755), os.WriteFile("inbox/"+name, content, 0o644)))
	s := &story{t: t, state: memory.New()}
	t.Cleanup(func() { s.state.Close() })
	return s
}

func inbox(options string) *route.Route {
	return route.From("file:inbox?readLock=none&move=.done&moveFailed=.error" + options)
}

func (s *story) post() *route.Block {
	return route.Do().Process(caravan.Handle(func(_ context.Context, record string) error {
		if record == s.down {
			return errorhandler.Permanent(errors.New("the ledger is down"))
		}
		s.posted = append(s.posted, record)
		return nil
	}))
}

func (s *story) run(r *route.Route) error {
	engine := route.NewEngine(s.state, route.WithComponents(file.New()), route.WithLogger(slog.New(slog.DiscardHandler)))
	engine.Bind("once", errorhandler.RedeliveryPolicy{MaximumRedeliveries: 1, RedeliveryDelay: time.Millisecond})
	engine.Add(r, route.OnException(errorhandler.Any()).RedeliveryPolicyRef("once").
		OnRedelivery(func(context.Context, *caravan.Exchange) error { s.redeliveries++; return nil }))
	_, err := engine.RunOnce(s.t.Context())
	return err
}

func (s *story) equal(got, want any) {
	s.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Error(diff)
	}
}

func files(dir string) map[string]string {
	found := map[string]string{}
	for _, entry := range must(os.ReadDir(dir)) {
		if !entry.IsDir() {
			found[entry.Name()] = string(must(os.ReadFile(filepath.Join(dir, entry.Name()))))
		}
	}
	return found
}

func encoded(content string, formats ...caravan.Marshaler) []byte {
	ex := caravan.NewExchange(content)
	for _, format := range formats {
		must(0, format.Marshal(context.Background(), ex))
	}
	return must(caravan.BodyAs[[]byte](ex))
}

// zipped takes names and contents in turn, and stores them uncompressed.
func zipped(pairs ...string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for pair := range slices.Chunk(pairs, 2) {
		must(io.WriteString(must(w.CreateHeader(&zip.FileHeader{Name: pair[0]})), pair[1]))
	}
	must(0, w.Close())
	return archive.Bytes()
}

func flipped(data []byte, fromEnd int) []byte {
	data[len(data)-fromEnd] ^= 1
	return data
}

func TestAFileDamagedNearItsEndPostsNothingAndIsSetAsideUnchanged(t *testing.T) {
	records := strings.Repeat("a confidential record\n", 60_000) // more than a spool keeps in memory
	unmarshal := func(format caravan.Unmarshaler) func(*story) *route.Route {
		return func(s *story) *route.Route { return inbox("").Unmarshal(format).Split(route.Lines(), s.post()) }
	}
	for name, test := range map[string]struct {
		content []byte
		route   func(*story) *route.Route
	}{
		"pay.gz":    {flipped(encoded(records, gzip.New()), 6), unmarshal(gzip.New())},
		"pay.pgp":   {flipped(encoded(records, toUs), 3), unmarshal(fromBank)},
		"other.pgp": {encoded(records, pgp.Encrypt(ourSecret, pgp.SignWith(ourSecret))), unmarshal(fromBank)},
		"pay.zip": {flipped(zipped("a", "one\n", "b", records), 200), func(s *story) *route.Route {
			return inbox("").Split(zipformat.Entries(), route.Do().Split(route.Lines(), s.post()))
		}},
		"pay.xml": {[]byte("<all>" + strings.Repeat("<p>confidential</p>", 1000) + "</al"), func(s *story) *route.Route {
			return inbox("").Split(xml.Elements("p"), s.post())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, name, test.content)
			err := s.run(test.route(s))
			if err == nil || !strings.Contains(err.Error(), "inbox/"+name) || strings.Contains(err.Error(), "confidential") {
				t.Errorf("the run returned %v", err)
			}
			s.equal([]any{len(s.posted), s.redeliveries, len(files("inbox"))}, []any{0, 0, 0})
			setAside := files("inbox/.error")
			s.equal(setAside[name] == string(test.content), true)
			s.equal(strings.Contains(setAside[name+".reason"], "confidential"), false)
		})
	}
}

func TestASplitOfDecodedContentResumes(t *testing.T) {
	const records = "one\ntwo\nthree\nfour\n"
	for name, test := range map[string]struct {
		content []byte
		route   func(*story) *route.Route
	}{
		"pay.gz": {encoded(records, gzip.New()), func(s *story) *route.Route {
			return inbox("").Unmarshal(gzip.New()).Split(route.Lines(), s.post())
		}},
		"pay.gz.pgp": {encoded(records, gzip.New(), toUs), func(s *story) *route.Route {
			return inbox("").Unmarshal(fromBank).Unmarshal(gzip.New()).Split(route.Lines(), s.post())
		}},
		"pay.zip": {zipped("a", "one\n", "b", "two\nthree\n", "c", "four\n"), func(s *story) *route.Route {
			return inbox("").Split(zipformat.Entries(), route.Do().Split(route.Lines(), s.post()))
		}},
		"pay.xml": {[]byte("<all><p>one</p><p>two</p><p>three</p><p>four</p></all>"), func(s *story) *route.Route {
			return inbox("").Split(xml.Of[textElement]().Elements("p"), s.post())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, name, test.content)
			s.down = "three"
			s.equal(s.run(test.route(s)) != nil, true)

			s.down = ""
			must(0, os.Rename("inbox/.error/"+name, "inbox/"+name))
			s.equal(s.run(test.route(s)), nil)
			s.equal(s.posted, []string{"one", "two", "four", "three"})
			s.equal(files("inbox/.done"), map[string]string{name: string(test.content)})
		})
	}
}

type textElement struct {
	Text string `xml:",chardata"`
}

func (e textElement) String() string { return e.Text }

func TestTheEndpointsCharsetReachesThroughEveryLayer(t *testing.T) {
	s := newStory(t, "pay", encoded(string(zipped("a", string(encoded("Zo\xe9\n", gzip.New())))), toUs))
	s.equal(s.run(inbox("&charset=windows-1252").Unmarshal(fromBank).
		Split(zipformat.Entries(), route.Do().Unmarshal(gzip.New()).Split(route.Lines(), s.post()))), nil)
	s.equal(s.posted, []string{"Zoé"})
}

func TestEntriesAreWrittenUnderTheirOwnNames(t *testing.T) {
	s := newStory(t, "all.zip", zipped("a.txt", "one", "b.txt", "two"))
	restore := func(_ context.Context, ex *caravan.Exchange) error { ex.RestoreOriginal(); return nil }
	s.equal(s.run(inbox("").Split(zipformat.Entries(), route.Do().Marshal(gzip.New()).Process(restore).To("file:out"))), nil)
	s.equal(files("out"), map[string]string{"a.txt": "one", "b.txt": "two"})
}

func TestPartsThatAreCompressedStillGetDistinctNames(t *testing.T) {
	for ending, format := range map[string]caravan.Marshaler{".gz": gzip.New(), ".zip": zipformat.New()} {
		s := newStory(t, "pay.txt", []byte("same\nsame\n"))
		s.equal(s.run(inbox("").Split(route.Lines(), route.Do().Marshal(format).To("file:out"))), nil)
		names := slices.Collect(maps.Keys(files("out")))
		s.equal([]any{len(names), filepath.Ext(names[0])}, []any{2, ending})
	}
}

func TestAFailureToReadIsRedeliveredAndNotTakenForDamage(t *testing.T) {
	for content, step := range map[string]func(*route.Route) *route.Route{
		string(encoded("one", gzip.New())): func(r *route.Route) *route.Route { return r.Unmarshal(gzip.New()) },
		string(encoded("one", toUs)):       func(r *route.Route) *route.Route { return r.Unmarshal(fromBank) },
		string(zipped("a", "one")):         func(r *route.Route) *route.Route { return r.Unmarshal(zipformat.New()) },
		"<p>one</p>":                       func(r *route.Route) *route.Route { return r.Unmarshal(xml.Of[textElement]()) },
	} {
		s := newStory(t, "pay", nil)
		flaky := streamFunc(func() io.Reader {
			if s.redeliveries == 0 {
				return io.MultiReader(strings.NewReader(content[:len(content)-2]), iotest.ErrReader(io.ErrUnexpectedEOF))
			}
			return strings.NewReader(content)
		})
		s.equal(s.run(step(inbox("").SetBody(route.Constant(flaky))).To("file:out?fileName=pay")), nil)
		s.equal([]any{s.redeliveries, files("out")}, []any{1, map[string]string{"pay": "one"}})
	}
}

func TestBadKeysAndOptionsStopTheStart(t *testing.T) {
	s := newStory(t, "pay", nil)
	err := s.run(inbox("").Unmarshal(pgp.Decrypt(pgp.KeyFile("missing.asc"))).Unmarshal(gzip.New(gzip.MaxSize(0))).
		Split(zipformat.Entries(zipformat.MaxEntries(0)), route.Do().Split(xml.Elements("ns:p"), s.post())))
	for _, want := range []string{"missing.asc", "MaxSize", "MaxEntries", "prefix"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in %v", want, err)
		}
	}
	s.equal(len(files("inbox")), 1)
}
