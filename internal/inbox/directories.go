package inbox

import (
	"context"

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
func (d *directories) sync(ctx context.Context, dir string) error {
	return d.syncs.Next(dir).Flush(context.WithoutCancel(ctx))
}
