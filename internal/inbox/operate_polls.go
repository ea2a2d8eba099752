package inbox

import (
	"context"
	"strings"
	"time"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/reason"
)

const countParkedEvery = time.Minute

// Polls implements [component.Poller].
func (*consumer) Polls() {}

// awaitSchedule returns when a poll may start, or at the stop.
func (s *session) awaitSchedule() {
	for s.askedRounds == 0 && !s.stopped() {
		wait := s.intake.OffSchedule()
		if wait == 0 {
			return
		}
		s.pause(wait, nil, 0)
	}
}

// heedPollAsked allows the polls that it takes to see files through their quiet period.
func (s *session) heedPollAsked() {
	s.askedRounds = extraRounds + 2
	for _, f := range s.files {
		f.notBefore = time.Time{}
	}
}

// noteAskedRound ends the polls that an operator asked for once no file waits to be ready.
func (s *session) noteAskedRound(listedAt time.Time) {
	switch {
	case s.askedRounds == 0:
	case listedAt.IsZero() || len(s.unready(listedAt)) == 0:
		s.askedRounds = 0
	case listedAt.Sub(s.askedRoundAt) >= s.options.quiet():
		s.askedRounds, s.askedRoundAt = s.askedRounds-1, listedAt
	}
}

// reportBacklog must not run beside deliveries, which change their files.
func (s *session) reportBacklog(listedAt time.Time) {
	backlog := component.Backlog{Parked: s.parked}
	for _, f := range s.files {
		switch {
		case f.kept || f.passed || !s.listed(f) || f.seen.IsZero():
			continue
		case f.known != nil && holds(f.known, f.stamp):
			backlog.Held++
		case f.troubles > 0 || f.known != nil && f.known.Phase == phaseFailed:
			backlog.Retrying++
		default:
			backlog.Waiting++
		}
		if backlog.Oldest == "" || f.seen.Before(backlog.OldestSince) || f.seen.Equal(backlog.OldestSince) && f.name < backlog.Oldest {
			backlog.Oldest, backlog.OldestSince = f.name, f.seen
		}
	}
	s.intake.Polled(listedAt, backlog)
}

// countParked looks now and then at how many files lie in moveFailed, if that is
// one fixed directory. It is only for show, so a fault leaves the count as it was.
func (s *session) countParked(ctx context.Context) {
	failed := s.layout.errors
	if failed == nil || failed.template != nil || s.intake.Once() || time.Since(s.parkedAt) < countParkedEvery {
		return
	}
	s.parkedAt = time.Now()
	entries, err := s.folder.FS.List(ctx, s.layout.onFS(s.layout.beside(join(s.layout.workOrHome(), "file"), failed.text)))
	if ignoreMissing(err) != nil {
		return
	}
	s.parked = 0
	for _, entry := range entries {
		if !entry.IsDir && !isHidden(entry.Name) && !strings.HasSuffix(entry.Name, reason.Suffix) {
			s.parked++
		}
	}
}
