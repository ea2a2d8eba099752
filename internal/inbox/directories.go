package inbox

import (
	"context"
	"errors"

	"golang.org/x/sync/singleflight"

	"github.com/caravan/caravan/internal/filesys"
)

// directories lets the deliveries that are at work share their calls on a
// directory. The end of one's context must not fail the others.
type directories struct {
	fsys   filesys.FS
	making singleflight.Group
	syncs  *filesys.DirSyncs
}

func (d *directories) make(ctx context.Context, dir string) error {
	_, err, _ := d.making.Do(dir, func() (any, error) { return nil, d.fsys.MkdirAll(context.WithoutCancel(ctx), dir) })
	return err
}

// sync returns after a sync of dir that began after the call.
func (d *directories) sync(ctx context.Context, dir string, pace filesys.Pace) error {
	return d.syncs.Next(dir, pace).Flush(context.WithoutCancel(ctx))
}

// syncBoth is sync for two directories side by side.
func (d *directories) syncBoth(ctx context.Context, a, b string, pace filesys.Pace) error {
	ctx = context.WithoutCancel(ctx)
	first, second := d.syncs.Next(a, pace), d.syncs.Next(b, pace)
	second.Start(ctx)
	return errors.Join(first.Flush(ctx), second.Flush(ctx))
}
