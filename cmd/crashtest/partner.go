package main

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/caravan/caravan/cmd/crashtest/internal/judge"
	"github.com/caravan/caravan/cmd/crashtest/internal/worker"
)

// collected is where the partner moves a file to read it.
const collected = "collected"

// A partner takes each output file away the moment that it appears, so a second
// send cannot hide behind the first. It also notes when inputs reach the archive.
type partner struct {
	*run
	watcher    *fsnotify.Watcher
	archivedAt map[string]time.Time
	ended      chan error
}

func (r *run) startPartner() (*partner, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	for _, folder := range []string{worker.Out, worker.Quarantine, worker.Archive} {
		if err := watcher.Add(r.path(folder)); err != nil {
			return nil, errors.Join(err, watcher.Close())
		}
	}
	p := &partner{run: r, watcher: watcher, archivedAt: map[string]time.Time{}, ended: make(chan error, 1)}
	go func() { p.ended <- p.watch() }()
	return p, nil
}

func (p *partner) watch() error {
	for {
		select {
		case err := <-p.watcher.Errors:
			return err
		case event, open := <-p.watcher.Events:
			if !open {
				return nil
			}
			if err := p.react(event); err != nil {
				return err
			}
		}
	}
}

func (p *partner) react(event fsnotify.Event) error {
	folder, name := filepath.Base(filepath.Dir(event.Name)), filepath.Base(event.Name)
	switch {
	case !event.Has(fsnotify.Create) || isTemporary(name):
		return nil
	case folder != worker.Archive:
		_, err := p.sweep(folder)
		return err
	}
	// Output that was there first must be seen first.
	_, err := p.sweep(worker.Out, worker.Quarantine)
	if _, seen := p.archivedAt[name]; !seen {
		p.archivedAt[name] = time.Now()
	}
	return err
}

func isTemporary(name string) bool { return strings.HasPrefix(name, ".") }

// sweep collects all that has a final name, and counts what has not.
func (p *partner) sweep(folders ...string) (temporary int, err error) {
	for _, folder := range folders {
		entries, err := os.ReadDir(p.path(folder))
		if err != nil {
			return 0, err
		}
		for _, entry := range entries {
			if isTemporary(entry.Name()) {
				temporary++
			} else if err := p.collect(folder, entry.Name()); err != nil {
				return 0, err
			}
		}
	}
	return temporary, nil
}

func (p *partner) collect(folder, name string) error {
	taken := p.path(collected, name)
	if err := os.Rename(p.path(folder, name), taken); err != nil {
		return err
	}
	linked := hasOtherNames(taken)
	content, err := os.ReadFile(taken)
	if err != nil {
		return err
	}
	file := judge.Sighting{Name: name, Hash: sha256.Sum256(content), Time: time.Now(), Linked: linked}
	p.record(func(e *judge.Evidence) {
		switch of, isReason := strings.CutSuffix(name, ".reason"); {
		case folder == worker.Out:
			e.Copies = append(e.Copies, file)
		case isReason:
			e.Reasons = append(e.Reasons, judge.Reason{Of: of, Text: string(content)})
		default:
			e.Quarantined = append(e.Quarantined, file)
		}
	})
	return os.Remove(taken)
}

// stop takes a last look, once the workers have ended.
func (p *partner) stop() (err error) {
	if err := errors.Join(p.watcher.Close(), <-p.ended); err != nil {
		return err
	}
	if p.evidence.Temporary, err = p.sweep(worker.Out, worker.Quarantine); err != nil {
		return err
	}
	entries, err := os.ReadDir(p.path(worker.Archive))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		content, err := os.ReadFile(p.path(worker.Archive, entry.Name()))
		if err != nil {
			return err
		}
		when, seen := p.archivedAt[entry.Name()]
		if !seen {
			when = time.Now()
		}
		p.evidence.Archived = append(p.evidence.Archived, judge.Sighting{Name: entry.Name(), Hash: sha256.Sum256(content), Time: when})
	}
	return nil
}
