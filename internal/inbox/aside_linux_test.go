package inbox_test

import (
	"syscall"
	"testing"
	"time"
)

func TestTheSendsOfAllRoutesLeaveMostDescriptorsToOthers(t *testing.T) {
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: usual.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual) }()

	inWorld(t, func(w *world) {
		w.putMany("a", 70)
		w.putMany("b", 70)
		stalled := w.stallSyncsOfOut()
		w.start(w.engine(
			from("readLock=none&antInclude=a*").RouteID("a").Process(w.take).To("folder:/out"),
			from("readLock=none&antInclude=b*").RouteID("b").Process(w.take).To("folder:/out")))
		defer close(stalled)
		wait(time.Minute)
		w.want("open files, of which two have a seat", len(w.messages()), 256/4+2)
	})
}
