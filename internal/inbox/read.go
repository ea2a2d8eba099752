package inbox

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/caravan/caravan"
)

// smallFile is the size up to which a file is read into memory.
const smallFile = 1 << 20

// localTick is how long a local file can be written to without its time changing.
const localTick = 20 * time.Millisecond

// remoteTick is the same on SFTP, which tells only seconds.
const remoteTick = time.Second

// read makes the file's body and hashes it. It fails unless the file is as it
// was listed, and stayed so while it was read.
func (d *delivery) read() error {
	// A download that starts in doubt has to be made twice. One that outlasts the
	// doubt starts again at that moment, which wastes a second and not all of it.
	ctx, since := d.claim.Context(), d.unsureSince()
	if d.folder.Remote && d.file.stamp.Size > smallFile && time.Since(since) < remoteTick {
		inDoubt, cancel := context.WithDeadline(ctx, since.Add(remoteTick))
		defer cancel()
		if err := d.readWithin(inDoubt); err == nil || inDoubt.Err() == nil || ctx.Err() != nil {
			return err
		}
	}
	return d.readWithin(ctx)
}

func (d *delivery) readWithin(ctx context.Context) error {
	// A stop abandons what has not reached the route.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.stopping, cancel)()

	f := d.file
	if age := time.Since(time.Unix(0, f.stamp.Modified)); d.readsInPlace() && age >= 0 && age < localTick {
		time.Sleep(localTick - age) // quicker than the second reading that so fresh a time would call for
	}
	readBefore := d.body != nil && d.body.content.provedBy(f.stamp)
	if readBefore || f.stamp.Size > smallFile {
		if err := d.checkStamp(ctx); err != nil || readBefore {
			return err
		}
	}

	found := content{stamp: f.stamp, Unsure: d.unsureSince()}
	var stream caravan.Stream
	var size int64
	var err error
	found.Checksum, size, err = d.pass(ctx, f.place, !d.hashesLate(), func(r io.Reader) (err error) {
		if !d.readsInPlace() {
			stream, err = caravan.Spool(r)
			return err
		}
		blocks, err := newInPlace(d.folder.FS, d.layout.onFS(f.place), r)
		if err == nil {
			stream, found.Outline = blocks, blocks.outline()
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := d.checkStamp(ctx); err != nil {
		return err
	}
	if err := d.checkSize(size); err != nil {
		return err
	}
	found.Surplus, f.contrary = size-f.stamp.Size, nil
	d.body = &body{stream: stream, content: found, charset: d.options.charset}
	return nil
}

// hash passes the file at a place to consume, which reads it to its end.
func (d *delivery) hash(ctx context.Context, place string, consume func(io.Reader) error) (checksum string, size int64, err error) {
	return d.pass(ctx, place, true, consume)
}

func (d *delivery) pass(ctx context.Context, place string, hashed bool, consume func(io.Reader) error) (checksum string, size int64, err error) {
	source, err := d.folder.FS.Open(ctx, d.layout.onFS(place), d.file.stamp.Size)
	if errors.Is(err, fs.ErrNotExist) {
		return "", 0, errGone
	} else if err != nil {
		return "", 0, err
	}
	defer source.Close()

	r := newHashingReader(ctx, d.limit(source))
	if !hashed {
		r.hash = nil
	}
	err = consume(r)
	return r.finish(), r.size, err
}

// checkStamp fails unless the file is as it was listed.
func (d *delivery) checkStamp(ctx context.Context) error {
	now, err := d.stat(ctx, d.file.place)
	if err == nil && !d.options.agree(d.file.stamp, now) {
		return d.explainChange(now)
	}
	return err
}

func (d *delivery) stat(ctx context.Context, place string) (stamp, error) {
	entry, err := d.folder.FS.Stat(ctx, d.layout.onFS(place))
	if errors.Is(err, fs.ErrNotExist) || entry.IsDir {
		return stamp{}, errGone
	}
	return stampOf(entry), err
}

// checkContent fails unless the file at a place has the recorded content. It
// reads the file only if its stamp leaves a doubt.
func (d *delivery) checkContent(ctx context.Context, place string, trustStamp bool) error {
	if trustStamp {
		now, err := d.stat(ctx, place)
		switch {
		case err != nil || d.options.agree(d.record.stamp, now):
			return err
		case now.Size != d.record.Size && d.options.checkSize:
			return errChanged
		}
	}
	checksum, size, err := d.hash(ctx, place, func(r io.Reader) error {
		_, err := io.Copy(io.Discard, r)
		return err
	})
	if err == nil && (checksum != d.record.Checksum || size != d.record.length()) {
		return errChanged
	}
	return err
}

// unsureSince returns when the file's stamp was first seen if a write could
// still leave it unchanged, and otherwise the zero time.
func (d *delivery) unsureSince() time.Time {
	f, r := d.file, &d.record
	if d.options.blind(f.stamp) {
		return f.stamp.time() // for ever
	}
	if f.aged {
		return time.Time{}
	}
	seen := f.seen
	if r.stamp == f.stamp && !r.Unsure.IsZero() && r.Unsure.Before(seen) {
		seen = r.Unsure
	}

	tick := remoteTick
	if !d.folder.Remote {
		if tick = localTick; f.stamp.Modified%int64(time.Second) == 0 {
			tick = 2 * time.Second // FAT
		}
		if time.Since(time.Unix(0, f.stamp.Modified)) >= tick {
			return time.Time{}
		}
	}
	if time.Since(seen) >= tick {
		return time.Time{}
	}
	return seen
}
