package filesys_test

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"github.com/caravan/caravan/internal/filesys"
)

// A slowDisk ends each write-back with the next of its outcomes.
type slowDisk struct {
	io.Writer
	begun    int
	outcomes chan error
}

func (d *slowDisk) WriteBack() error {
	d.begun++
	return <-d.outcomes
}

func TestWritesGoOnBesideOneWriteBackWhoseFailureCounts(t *testing.T) {
	lost, block := errors.New("lost"), make([]byte, 8<<20)
	for _, failsBeforeTheEnd := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			disk := &slowDisk{Writer: io.Discard, outcomes: make(chan error, 1)}
			err := filesys.WritingBack(disk, func(w io.Writer) (err error) {
				for range 5 {
					_, _ = w.Write(block)
					synctest.Wait()
				}
				if disk.outcomes <- lost; failsBeforeTheEnd {
					synctest.Wait()
					_, err = w.Write(block)
				}
				return err
			})
			if !errors.Is(err, lost) || disk.begun != 1 {
				t.Errorf("got %v after %d write-backs", err, disk.begun)
			}
		})
	}
}
