package sftptest

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

// Listed is what a server says of a file.
type Listed struct {
	Name     string // changing it has no effect
	Size     int64
	Modified time.Time
	NoType   bool // leave out the bits that say it is a file
}

// Mainframe is a Config.Lie: no type, no size and the first second of 1970.
func Mainframe(file *Listed) { file.Size, file.Modified, file.NoType = 0, time.Unix(0, 0), true }

func (f *files) lieAbout(all infos) {
	for i, info := range all {
		if f.config.Lie != nil && info.Mode().IsRegular() {
			told := lie{info, Listed{Name: info.Name(), Size: info.Size(), Modified: info.ModTime()}}
			f.config.Lie(&told.listed)
			all[i] = told
		}
	}
}

type lie struct {
	fs.FileInfo
	listed Listed
}

func (l lie) Size() int64        { return l.listed.Size }
func (l lie) ModTime() time.Time { return l.listed.Modified }

func (l lie) Mode() fs.FileMode {
	if l.listed.NoType {
		return l.FileInfo.Mode() | fs.ModeIrregular // for which pkg/sftp sends no type
	}
	return l.FileInfo.Mode()
}

// A download is a mailbox's file that has been opened.
type download struct{ vanished atomic.Bool }

// quirk is what a mailbox or a drop box does ahead of a request.
func (f *files) quirk(request Request) error {
	if f.config.DropBox && slices.Contains([]Op{Open, List, Stat, Mkdir}, request.Op) {
		return fs.ErrPermission
	}
	if request.Op == Open || request.Op == Stat {
		f.vanish(request.Path)
	}
	return nil
}

// vanish removes a file if it is being downloaded from a mailbox.
func (f *files) vanish(remote string) {
	if open, ok := f.downloads.LoadAndDelete(remote); ok {
		open.(*download).vanished.Store(true)
		_ = f.root.Remove(local(remote))
	}
}

func (h *handle) afterClose() error {
	f := h.files
	switch {
	case h.download != nil && !h.download.vanished.Load():
		f.vanish(h.path)
	case f.config.DropBox:
		name := fmt.Sprintf("%d-%s", f.collected.Add(1), path.Base(h.path))
		return os.Rename(filepath.Join(f.root.Name(), local(h.path)), filepath.Join(f.config.Collected, name))
	}
	return nil
}
