package remote

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"sync"

	"github.com/pkg/sftp"
)

// wideDownload is the size from which lanes save more round trips than they cost.
const wideDownload = 8 * window

// openWide opens the file on the first channel, and on lanes if all of those
// show the very same file. The protocol has no inode number to ask for. So the
// opens are made at one moment; the directory, which a replacement changes, must
// be as it was before them; and each handle must show the same attributes and ends.
func (d *download) openWide(name string) (err error) {
	s := d.session
	var before fs.FileInfo
	var lanes []*lane
	var calls sync.WaitGroup
	calls.Go(func() { before, _ = s.Client.Stat(path.Dir(name)) })
	lanes = s.lanes(d.ctx, s.width())
	if calls.Wait(); before == nil || len(lanes) < 2 {
		lanes = nil
	}

	if err := s.take(d.ctx, s.handles); err != nil { // first, so that no lane gets the last
		return err
	}
	calls.Go(func() { d.opened = s.openOn(lanes, name, os.O_RDONLY) })
	d.file, err = s.openTaken(name, os.O_RDONLY)
	if calls.Wait(); err != nil {
		_ = s.closeAll(d.opened)
		if len(d.opened) > 0 && isRefusal(err) { // the server may allow one handle for a file
			d.opened = nil
			d.file, err = s.open(d.ctx, name, os.O_RDONLY)
		}
		return err
	}
	if len(d.opened) > 1 && d.isOneFile(before) {
		d.lanes = d.opened
	}
	return nil
}

func (d *download) isOneFile(dirBefore fs.FileInfo) bool {
	files := []*sftp.File{d.file}
	for _, opened := range d.opened {
		files = append(files, opened.File)
	}
	var dirAfter fs.FileInfo
	looks := make([]appearance, len(files))
	err := inParallel(len(files)+1, func(i int) (err error) {
		if i == len(files) {
			dirAfter, err = d.session.Client.Stat(path.Dir(d.file.Name()))
			return err
		}
		return looks[i].take(files[i], d.expected)
	})
	if err != nil || !dirAfter.ModTime().Equal(dirBefore.ModTime()) {
		return false
	}
	for _, look := range looks[1:] {
		if !look.equals(looks[0]) {
			return false
		}
	}
	return true
}

// An appearance is what one round trip shows of an open file.
type appearance struct {
	info       fs.FileInfo
	head, tail []byte
}

func (a *appearance) take(file *sftp.File, size int64) error {
	a.head, a.tail = make([]byte, overlap), make([]byte, overlap)
	return inParallel(3, func(i int) (err error) {
		switch i {
		case 0:
			a.info, err = file.Stat()
		case 1:
			_, err = file.ReadAt(a.head, 0)
		default:
			_, err = file.ReadAt(a.tail, size-overlap)
		}
		return err
	})
}

func (a appearance) equals(b appearance) bool {
	x, y := a.info.Sys().(*sftp.FileStat), b.info.Sys().(*sftp.FileStat)
	return x.Size == y.Size && x.Mtime == y.Mtime && x.Mode == y.Mode && x.UID == y.UID && x.GID == y.GID &&
		bytes.Equal(a.head, b.head) && bytes.Equal(a.tail, b.tail)
}
