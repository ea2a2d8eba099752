package inbox

import (
	"fmt"
	"io"
	"time"
)

const sizeAdvice = "if the server's sizes are only estimates, set checkSize=false"

// undated reports whether the time is a server's stand-in for none: the start of
// 1970, in any zone.
func (s stamp) undated() bool { return s.Modified < int64(24*time.Hour) }

// blind reports whether a stamp tells nothing of its file's content.
func (o *Options) blind(s stamp) bool { return !o.checkSize && s.undated() }

// agree reports whether a stat shows no change from a listing. A server whose
// listings lie may tell the truth in a stat.
func (o *Options) agree(listed, now stamp) bool {
	return listed == now || !o.checkSize && (listed.undated() || listed.Modified == now.Modified)
}

// limit follows a growing file for only one byte past its listed size.
func (d *delivery) limit(r io.Reader) io.Reader {
	if d.options.checkSize {
		return io.LimitReader(r, d.file.stamp.Size+1)
	}
	return r
}

func (d *delivery) checkSize(read int64) error {
	listed, got := d.file.stamp.Size, fmt.Sprint(read)
	if read == listed || !d.options.checkSize {
		return nil
	} else if read > listed {
		got = "more"
	}
	return fmt.Errorf("the file is listed with %d bytes, but reading it gave %s; %s", listed, got, sizeAdvice)
}

// explainChange tells a file that has changed since its listing from one of
// which listing and stat keep saying different things.
func (d *delivery) explainChange(now stamp) error {
	f := d.file
	if f.contrary == nil || *f.contrary != now {
		f.contrary = &now
		return errChanged
	}
	return fmt.Errorf("the file is listed with %d bytes at %s, but a stat keeps giving %d at %s; %s",
		f.stamp.Size, f.stamp.time().Format(time.RFC3339), now.Size, now.time().Format(time.RFC3339), sizeAdvice)
}

func (s stamp) time() time.Time { return time.Unix(0, s.Modified).UTC() }

// length returns how many bytes were read.
func (c content) length() int64 { return c.Size + c.Surplus }
