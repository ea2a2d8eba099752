package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"
)

// wideUpload is how much is sent before lanes are tried. An upload's size is
// unknown, and trying them costs the round trips that this much does.
const wideUpload = 4 * window

var errNotInPlace = errors.New("a write out of order did not land at its offset; set maxChannels=1")

// untilWide is the start of an upload. It ends early, when lanes are ready to take over.
type untilWide struct {
	io.Reader
	session *session
	read    int64
	cut     bool
}

func (r *untilWide) Read(p []byte) (int, error) {
	if s := r.session; r.read >= window && s.startLanes(s.width()+1) == nil && r.read >= wideUpload {
		r.cut = true
		return 0, io.EOF
	}
	n, err := r.Reader.Read(p)
	r.read += int64(n)
	return n, err
}

// sendWide sends the start in order, and the rest over lanes if the file bears that.
func (u *upload) sendWide(content io.Reader) (err error) {
	s := u.session
	start := &untilWide{Reader: content, session: s}
	if err := u.sendInOrder(start); err != nil || !start.cut {
		return err
	}
	var next [2]byte
	n, err := readChunk(content, next[:])
	if err != nil {
		return err
	}
	content = io.MultiReader(bytes.NewReader(next[:n]), content)

	lanes := s.lanes(u.patience, s.width())
	if n < len(next) || len(lanes) < 2 {
		return u.sendInOrder(content)
	}
	// They are closed only at the end, as a server may take a file at any close.
	files := s.openOn(lanes, u.file.Name(), os.O_WRONLY)
	defer func() { err = cmp.Or(err, s.closeAll(files)) }()

	offset, _ := u.file.Seek(0, io.SeekCurrent)
	if bears, err := u.tryOut(files, offset, next[1:]); err != nil {
		return err
	} else if !bears {
		return u.sendInOrder(content)
	}
	if offset, err = u.spread(files, offset, content); err == nil {
		_, err = u.file.Seek(offset, io.SeekStart)
	} else if isRefusal(err) {
		s.distrustLanes(err)
	}
	return err
}

// tryOut says whether the handles are of our file, which has the given size, and
// whether that can be written out of order. For this it writes the byte after the next.
func (u *upload) tryOut(files []laneFile, size int64, afterNext []byte) (bears bool, err error) {
	areOurs := inParallel(len(files), func(i int) error { return checkSize(files[i].File, size) }) == nil
	if len(files) < 2 || !areOurs {
		return false, nil
	}
	if _, err := files[0].WriteAt(afterNext, size+1); err != nil {
		if !isLost(err) {
			u.session.distrustLanes(err) // on some file systems, that has spoiled the file
		}
		return false, nil
	}
	if err = checkSize(u.file, size+2); errors.Is(err, errNotInPlace) {
		u.session.distrustLanes(err)
	}
	return err == nil, err
}

func checkSize(file *sftp.File, want int64) error {
	info, err := file.Stat()
	if err == nil && info.Size() != want {
		return errNotInPlace
	}
	return err
}

// spread gives each chunk to a lane that has room, and returns where the content ends.
func (u *upload) spread(files []laneFile, offset int64, content io.Reader) (end int64, err error) {
	size := u.session.ChunkSize()
	room := make(chan laneFile, len(files)*window/size)
	for _, file := range slices.Repeat(files, window/size) {
		room <- file
	}
	writes, failed := errgroup.WithContext(context.Background())
	for n := size; n == size && failed.Err() == nil; offset += int64(n) {
		file, buffer := <-room, buffers.Get().(*chunkBuffer)
		if n, err = readChunk(content, buffer[:size]); err != nil || n == 0 {
			break
		}
		chunk, at := buffer[:n], offset
		writes.Go(func() error {
			_, err := file.WriteAt(chunk, at)
			if isLost(err) {
				_, err = u.file.WriteAt(chunk, at)
			}
			buffers.Put(buffer)
			room <- file
			return err
		})
	}
	return offset, cmp.Or(writes.Wait(), err)
}

// WriteBack implements [filesys.WriteBacker]. A channel serves nothing else while it
// syncs, so this takes a lane that the writes do not, and a handle that cannot write.
func (u *upload) WriteBack() error {
	s := u.session
	if !u.temporary || !s.bearsLanes() || !s.has(fsyncExtension) || u.noWriteBack.Load() {
		return nil
	}
	_, err := await(u.patience, s, withoutResult(func(*session) error {
		lanes := s.lanes(u.patience, s.width()+1)
		files := s.openOn(lanes[min(s.width(), len(lanes)):], u.file.Name(), os.O_RDONLY)
		if len(files) == 0 {
			u.noWriteBack.Store(true)
			return nil
		}
		defer func() { go func() { _ = s.closeAll(files) }() }()
		// A system may report a failed write to one sync only. Others will not sync such a handle at all.
		if err := files[0].Sync(); hasStatus(err, sftp.ErrSSHFxFailure) {
			s.distrustLanes(err)
			return err
		}
		return nil
	}), nil)
	return pathError("sync", u.file.Name(), err)
}
