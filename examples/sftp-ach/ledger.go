package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/ach"
)

var errLedgerUnavailable = errors.New("the ledger is unavailable")

// A ledger stands in for the system that books payments. It writes a line for
// each entry: message id, side and cents. A real one would commit a row with a
// unique key on the id; this one outlives a kill, but not a power cut.
type ledger struct {
	file   *os.File
	posted map[string]bool
	outage int // how many more calls fail

	// Of this run.
	entries, repeats int
	debit, credit    int64
}

func openLedger(path string, outage int) (*ledger, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	l := &ledger{file: file, posted: map[string]bool{}, outage: outage}

	var whole int64
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			break // and a line that a kill cut short is written over
		} else if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		id, _, _ := strings.Cut(line, "\t")
		l.posted[id] = true
		whole += int64(len(line))
	}
	_, err = file.Seek(whole, io.SeekStart)
	return l, errors.Join(err, file.Truncate(whole))
}

// Post books an entry, unless it is one of the few that a crash makes Caravan
// repeat. Those come with the same message id.
func (l *ledger) Post(ctx context.Context, entry ach.Entry) error {
	if l.outage > 0 {
		l.outage--
		return errLedgerUnavailable
	}
	id := caravan.MessageID(ctx)
	if l.posted[id] {
		l.repeats++
		return nil
	}

	side, total := "credit", &l.credit
	if entry.IsDebit() {
		side, total = "debit", &l.debit
	}
	if _, err := fmt.Fprintf(l.file, "%s\t%s\t%d\n", id, side, entry.Amount); err != nil {
		return err
	}
	l.posted[id] = true
	l.entries++
	*total += entry.Amount
	return nil
}

func (l *ledger) String() string {
	return fmt.Sprintf("%d entries posted, debits %s, credits %s, %d repeats dropped",
		l.entries, dollars(l.debit), dollars(l.credit), l.repeats)
}

func dollars(cents int64) string { return fmt.Sprintf("$%d.%02d", cents/100, cents%100) }

func (l *ledger) Close() error { return l.file.Close() }
