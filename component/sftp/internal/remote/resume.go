package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/stop"
)

// overlap is how much is compared at each end of what was read before a break.
// It fits one packet, which alone is safe from short answers.
const overlap = 32 << 10

var errNotTheSame = errors.New("the file has changed")

// A resumable is a download that goes on from where a lost connection left it.
type resumable struct {
	*download
	fs      *FS
	name    string
	before  filesys.Entry // from before the first open
	resumes int
	failure error

	offset     int64
	head, tail []byte // the first and the latest bytes read
}

func (f *FS) openResumable(ctx context.Context, name string, expectedSize int64) (io.ReadCloser, error) {
	before, statErr := f.Stat(ctx, name)
	if errors.Is(statErr, link.ErrConnection) {
		return nil, statErr
	}
	canBeRecognized := statErr == nil && before.Size == expectedSize && before.Modified.UTC().Year() > 1970
	d, err := f.download(ctx, name, expectedSize)
	if err != nil {
		return nil, err
	} else if !canBeRecognized {
		return d, nil
	}
	return &resumable{download: d, fs: f, name: name, before: before}, nil
}

func (r *resumable) Read(p []byte) (int, error) {
	for r.failure == nil {
		n, err := r.download.Read(p)
		r.remember(p[:n])
		if !errors.Is(err, link.ErrConnection) || !r.session.Broke() {
			return n, err
		}
		// Only the text of an obstacle is kept: a file that has gone was still read in part.
		if obstacle := r.resume(); r.ctx.Err() != nil {
			r.failure = pathError("read", r.name, stop.Interruption(r.ctx))
		} else if obstacle != nil {
			r.failure = fmt.Errorf("%w; the download was not resumed: %s", err, obstacle.Error())
		}
	}
	return 0, r.failure
}

func (r *resumable) remember(data []byte) {
	r.offset += int64(len(data))
	r.head = append(r.head, data[:min(len(data), overlap-len(r.head))]...)
	data = data[max(0, len(data)-overlap):]
	if len(r.tail)+len(data) > 2*overlap { // so that small reads do not each move it all
		r.tail = append(r.tail[:0], r.tail[len(r.tail)-overlap:]...)
	}
	r.tail = append(r.tail, data...)
}

func (r *resumable) resume() error {
	for r.resumes < r.fs.limits.Resumes {
		r.resumes++
		next, err := r.fs.download(r.ctx, r.name, r.before.Size)
		if err != nil {
			return err
		}
		if _, err = await(r.ctx, next.session, withoutResult(func(*session) error { return r.checkSame(next) }), nil); err == nil {
			next.asked, r.download = r.offset, next
			r.fs.logger.InfoContext(r.ctx, "The connection was lost, and the download goes on from where it was", "file", r.name, "offset", r.offset)
			return nil
		}
		_ = next.Close()
		if !errors.Is(err, link.ErrConnection) || !next.session.Broke() {
			return err
		}
	}
	return fmt.Errorf("maximumResumes (%d) is used up", r.resumes)
}

// checkSame asks after the open, so that a file which was replaced just before it shows.
func (r *resumable) checkSame(next *download) error {
	now, err := next.session.Client.Stat(r.name)
	if err != nil {
		return err
	}
	if now.Size() != r.before.Size || !now.ModTime().Equal(r.before.Modified) || r.offset > now.Size() {
		return errNotTheSame
	}
	tail := r.tail[max(0, len(r.tail)-overlap):]
	if err := next.checkHolds(r.head, 0); err != nil {
		return err
	}
	return next.checkHolds(tail, r.offset-int64(len(tail)))
}

func (d *download) checkHolds(want []byte, offset int64) error {
	got := make([]byte, len(want))
	_, err := d.file.ReadAt(got, offset)
	if err == io.EOF || err == nil && !bytes.Equal(got, want) { //nolint:errorlint // a lost connection wraps io.EOF
		return errNotTheSame
	}
	return err
}
