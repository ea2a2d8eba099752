package file_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/route"
)

func TestArchivedFileHoldsNoDescriptorThoughItsBodyIsKept(t *testing.T) {
	inEmptyDirectory(t)
	write(t, "in/large", large())
	_, result, err := runOnce(t, route.From("file:in?readLock=none").
		Process(caravan.Handle(func(_ context.Context, body io.Reader) error {
			_, err := io.Copy(io.Discard, body)
			return err
		})).
		To("mock:result"))
	must(t, err)

	archive, err := filepath.Abs("in")
	must(t, err)
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, descriptor := range descriptors {
		if name, _ := os.Readlink(descriptor); strings.HasPrefix(name, archive) {
			t.Errorf("%s is still open", name)
		}
	}
	runtime.KeepAlive(result)
}

func TestLoopOfLinksFailsThePollAndRepeatsNoFile(t *testing.T) {
	inEmptyDirectory(t)
	write(t, "in/a", "a")
	must(t, os.Symlink(".", "in/loop"))
	must(t, os.Symlink(".", "in/other"))
	_, result, err := runOnce(t, route.From("file:in?readLock=none&recursive=true").To("mock:result"))
	if err == nil || !strings.Contains(err.Error(), "loop of links") || len(result.Received()) > 0 {
		t.Errorf("%d messages, and the error %v", len(result.Received()), err)
	}
}

func TestAFolderIsTheSameThroughALinkToTheWorkingDirectory(t *testing.T) {
	inEmptyDirectory(t)
	write(t, "in/a", "a")
	direct, err := os.Getwd()
	must(t, err)
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(direct, link))

	var completed int64
	for _, dir := range []string{direct, link} {
		t.Chdir(dir)
		counts, _, err := runOnce(t, route.From("file:in?readLock=none&noop=true").Stop())
		must(t, err)
		completed += counts.Completed
	}
	if completed != 1 {
		t.Errorf("the file ran %d times", completed)
	}
}
