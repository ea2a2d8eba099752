package workload

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/job"
)

// A digest stands for the content of a file.
type digest [sha256.Size]byte

// contents are the files of a folder, by name.
type contents map[string]digest

// folders are the input and the output of a trial, as this machine sees them.
type folders struct {
	in, out string
	staged  contents
}

// localFolders makes both in the trial's own folder.
func localFolders(t *harness.Trial) (*folders, error) {
	t.From, t.To = filepath.Join(t.Dir, "in"), filepath.Join(t.Dir, "out")
	return makeFolders(t.From, t.To)
}

// makeFolders opens them to all, since a server runs as another user.
func makeFolders(in, out string) (_ *folders, err error) {
	for _, folder := range []string{in, filepath.Join(in, job.Archive), out} {
		err = errors.Join(err, os.Mkdir(folder, 0o777), os.Chmod(folder, 0o777))
	}
	return &folders{in: in, out: out, staged: contents{}}, err
}

// stage writes an input file. It reports a failed write itself.
func (f *folders) stage(name string, write func(io.Writer)) error {
	file, err := os.Create(filepath.Join(f.in, name))
	if err != nil {
		return err
	}
	hash := sha256.New()
	buffered := bufio.NewWriterSize(io.MultiWriter(file, hash), 32<<10)
	write(buffered)
	err = errors.Join(buffered.Flush(), file.Chmod(0o644), file.Close())
	f.staged[name] = digest(hash.Sum(nil))
	return err
}

// stageInput makes local folders with one input file.
func stageInput(t *harness.Trial, write func(io.Writer)) (*folders, error) {
	f, err := localFolders(t)
	if err != nil {
		return nil, err
	}
	return f, f.stage(job.Input, write)
}

// stageCopies writes files of random bytes, and returns a check that wants each copied.
func (f *folders) stageCopies(t *harness.Trial, files int, size int64) (harness.Check, error) {
	for i := range files {
		if err := f.stage(job.FileName(i), func(w io.Writer) { _, _ = io.CopyN(w, randomBytes(t.Seed, i), size) }); err != nil {
			return nil, err
		}
	}
	return func(job.Result) error { return errors.Join(checkFolder(f.out, f.staged), f.checkSource(t)) }, nil
}

// checkSource wants each input file whole, and only where its contender should leave it.
func (f *folders) checkSource(t *harness.Trial) error {
	places := map[harness.Fate]contents{t.Contender.Source: f.staged}
	return errors.Join(checkFolder(f.in, places[harness.Kept]), checkFolder(filepath.Join(f.in, job.Archive), places[harness.Archived]))
}

// checkFolder wants these files, and nothing else but an archive.
func checkFolder(folder string, want contents) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	found := 0
	for _, entry := range entries {
		if entry.Name() == job.Archive {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		wanted, isWanted := want[entry.Name()]
		if !isWanted {
			return fmt.Errorf("%s should not be there", path)
		}
		if got, err := digestOf(path); err != nil || got != wanted {
			return errors.Join(fmt.Errorf("%s has other content", path), err)
		}
		found++
	}
	if found != len(want) {
		return fmt.Errorf("%s has %d files of %d", folder, found, len(want))
	}
	return nil
}

func digestOf(path string) (digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return digest{}, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return digest(hash.Sum(nil)), errors.Join(err, file.Close())
}
