package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/caravan/caravan/internal/achtest"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/shareddata"
)

// program is the example, built as a user would build it.
var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sftp-ach-")
	if err != nil {
		log.Fatal(err)
	}
	program = filepath.Join(dir, "sftp-ach.exe")
	if output, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil { //nolint:gosec // a path made above
		log.Fatalf("%v:\n%s", err, output)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	m.Run()
}

func TestWithNoArgumentsItPlaysTheWholeStory(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), program).CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	_, want := achtest.Bytes(achtest.Spec{Seed: 1, Entries: 12, Unreadable: []int{6}})
	wantText(t, string(output),
		"wait=250ms", "wait=500ms", "Quarantined a record of payroll.ach", "2 redelivered; parts: 11 completed, 1 handled",
		fmt.Sprintf("11 entries posted, debits %s, credits %s", dollars(want.Debit), dollars(want.Credit)),
		"ach-inbound: 1 skipped\nledger: 0 entries posted", "outbound/ach/.done/payroll.ach", ".ach.reason")
}

// A bank is a folder on the real OpenSSH server, with the state and the ledger of a job that reads it.
type bank struct {
	services.SFTP
	t    *testing.T
	work string
}

func newBank(t *testing.T) *bank { return &bank{services.OpenSSH(t), t, t.TempDir()} }

func (b *bank) upload(name string, content []byte) { b.Stage(b.t, "outbound/ach/"+name, content) }

func (b *bank) job() *exec.Cmd {
	job := exec.CommandContext(b.t.Context(), program, "-host", b.Addr(), "-user", b.User, "-known-hosts", b.KnownHostsFile, //nolint:gosec // the test's own server
		"-inbox", path.Join(b.Dir, "outbound/ach"), "-quarantine", path.Join(b.AbsoluteDir, "quarantine"), "-quiet", "50ms")
	job.Dir, job.Env = b.work, append(os.Environ(), passwordVariable+"="+b.Password)
	return job
}

func (b *bank) run(wantExit int) string {
	b.t.Helper()
	job := b.job()
	output, _ := job.CombinedOutput()
	if job.ProcessState.ExitCode() != wantExit || bytes.Contains(output, []byte(b.Password)) {
		b.t.Fatalf("want exit code %d and no password, but %v:\n%s", wantExit, job.ProcessState, output)
	}
	return string(output)
}

// files returns the regular files of a folder on the server, by name.
func (b *bank) files(folder string) map[string]string {
	entries, _ := os.ReadDir(filepath.Join(b.LocalDir, folder))
	files := map[string]string{}
	for _, entry := range entries {
		if content, err := os.ReadFile(filepath.Join(b.LocalDir, folder, entry.Name())); err == nil {
			files[entry.Name()] = string(content)
		}
	}
	return files
}

type totals struct{ Entries, Debit, Credit int64 }

// booked adds up the ledger's file, and fails the test if it has an id twice.
func (b *bank) booked() (sum totals) {
	b.t.Helper()
	ledger, err := os.ReadFile(filepath.Join(b.work, "ledger.tsv"))
	if err != nil {
		b.t.Fatal(err)
	}
	ids := map[string]bool{}
	for line := range strings.Lines(string(ledger)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		cents, err := strconv.ParseInt(fields[2], 10, 64)
		if err != nil || ids[fields[0]] {
			b.t.Fatalf("the ledger has a bad or repeated line: %q", line)
		}
		ids[fields[0]] = true
		if sum.Entries++; fields[1] == "debit" {
			sum.Debit += cents
		} else {
			sum.Credit += cents
		}
	}
	return sum
}

// publishedTotals reads the table that comes with the public sample files.
func publishedTotals(t *testing.T) map[string]totals {
	table := map[string]totals{}
	for row := range strings.Lines(string(shareddata.Read(t, "ach/README.md"))) {
		if cells := strings.Split(row, "|"); len(cells) == 14 && strings.HasSuffix(cells[1], ".ach ") {
			var want totals
			if _, err := fmt.Sscan(cells[8]+cells[10]+cells[11], &want.Entries, &want.Debit, &want.Credit); err != nil {
				t.Fatal(err)
			}
			table[strings.TrimSpace(cells[1])] = want
		}
	}
	if samples, err := os.ReadDir(shareddata.Path(t, "ach/valid")); err != nil || len(samples) != len(table) || len(table) == 0 {
		t.Fatalf("%d files and %d rows in their table: %v", len(samples), len(table), err)
	}
	return table
}

func TestEveryValidSampleIsPostedOnceHoweverOftenItComes(t *testing.T) {
	table, b := publishedTotals(t), newBank(t)
	samples := map[string]string{}
	var want totals
	for name, row := range table {
		samples[name] = string(shareddata.Read(t, "ach/valid/"+name))
		b.upload(name, []byte(samples[name]))
		b.run(0)
		want = totals{want.Entries + row.Entries, want.Debit + row.Debit, want.Credit + row.Credit}
		equal(t, "the ledger after "+name, b.booked(), want)
	}
	equal(t, "the archive", b.files("outbound/ach/.done"), samples)

	// With "0 repeats dropped", it is Caravan and not the ledger that holds them back.
	const nothing = "ledger: 0 entries posted, debits $0.00, credits $0.00, 0 repeats dropped"
	wantText(t, b.run(0), "ach-inbound: nothing", nothing)
	for name, content := range samples {
		b.upload(name, []byte(content))
	}
	wantText(t, b.run(0), fmt.Sprintf("ach-inbound: %d skipped", len(samples)), nothing)
	equal(t, "the inbox", b.files("outbound/ach"), map[string]string{})
}

func TestUnsoundSamplesPostNothingAndABadEntryOnlyHoldsUpItself(t *testing.T) {
	b := newBank(t)
	const oneBadEntry = "invalid-two-micro-deposits.ach"
	reasons := map[string]string{"moov-ids.ach": "entry hash", "issue1620.ach": "batch", "ppd-debit-fixedLengthInvalid.ach": "record 1"}
	for _, name := range append(slices.Collect(maps.Keys(reasons)), oneBadEntry) {
		b.upload(name, shareddata.Read(t, "ach/invalid/"+name))
	}

	wantText(t, b.run(1), "ach-inbound: 1 completed, 3 failed")

	equal(t, "the ledger", b.booked(), totals{Entries: 5, Debit: 76, Credit: 120})
	failed := b.files("outbound/ach/.error")
	for name, reason := range reasons {
		equal(t, name, failed[name], string(shareddata.Read(t, "ach/invalid/"+name)))
		wantText(t, failed[name+".reason"], reason)
	}
	equal(t, "files in .error, .done and quarantine",
		[]int{len(failed), len(b.files("outbound/ach/.done")), len(b.files("quarantine"))}, []int{6, 1, 2})
	wantText(t, b.run(0), "ach-inbound: nothing")
}

func TestTwoBadRecordsOfOneFileGiveTwoQuarantineFiles(t *testing.T) {
	b := newBank(t)
	content, want := achtest.Bytes(achtest.Spec{Seed: 2, Entries: 9, Unreadable: []int{1, 7}})
	b.upload("two-bad.ach", content)

	b.run(0)

	equal(t, "the ledger", b.booked(), totals{7, want.Debit, want.Credit})
	lines, quarantine := strings.Split(string(content), "\n"), b.files("quarantine")
	var records []int
	for name, raw := range quarantine {
		if strings.HasSuffix(name, ".ach") {
			record := slices.Index(lines, raw) + 1
			wantText(t, quarantine[name+".reason"], "two-bad.ach", fmt.Sprintf("record: %d\n", record), "amount", "attempts: 1")
			records = append(records, record)
		}
	}
	if len(quarantine) != 4 || len(records) != 2 || records[0] == records[1] {
		t.Errorf("the quarantine holds %v", quarantine)
	}
}

func TestKilledInTheMiddleOfAMillionEntriesItLosesNoneAndGoesOn(t *testing.T) {
	const entries = 1_000_000
	b := newBank(t)
	content, want := achtest.Bytes(achtest.Spec{Seed: 3, Entries: entries})
	b.upload("million.ach", content)

	job := b.job()
	if err := job.Start(); err != nil {
		t.Fatal(err)
	}
	awaitLines(t, filepath.Join(b.work, "ledger.tsv"), entries/2)
	if err := job.Process.Kill(); err != nil || job.Wait() == nil {
		t.Fatalf("the job was not killed: %v", err)
	}
	before := b.booked().Entries

	output := b.run(0)

	equal(t, "the ledger", b.booked(), totals{entries, want.Debit, want.Credit})
	resumed, repeats := figure(t, output, `(\d+) finished earlier`), figure(t, output, `(\d+) repeats dropped`)
	t.Logf("killed after %d entries; the next run passed over %d and repeated %d", before, resumed, repeats)
	if before == entries || resumed+repeats != before || resumed < before/2 {
		t.Errorf("it did not go on from where it was:\n%s", output)
	}
	equal(t, "files in .done", len(b.files("outbound/ach/.done")), 1)
}

// awaitLines follows a file that another process writes.
func awaitLines(t *testing.T, name string, count int) {
	var lines *bufio.Reader
	for deadline := time.Now().Add(2 * time.Minute); count > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s still lacks %d lines", name, count)
		}
		if lines == nil {
			file, err := os.Open(name)
			if err != nil {
				continue
			}
			t.Cleanup(func() { _ = file.Close() })
			lines = bufio.NewReader(file)
		}
		for _, err := lines.ReadSlice('\n'); err == nil && count > 0; _, err = lines.ReadSlice('\n') {
			count--
		}
	}
}

func figure(t *testing.T, output, pattern string) int64 {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(output)
	if match == nil {
		t.Fatalf("%s is missing from:\n%s", pattern, output)
	}
	n, _ := strconv.ParseInt(match[1], 10, 64)
	return n
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantText(t *testing.T, text string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if !strings.Contains(text, piece) {
			t.Errorf("%q is missing from:\n%s", piece, text)
		}
	}
}
