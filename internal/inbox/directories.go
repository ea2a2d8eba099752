package inbox

import (
	"context"

	"golang.org/x/sync/singleflight"

	"github.com/caravan/caravan/internal/filesys"
)

// directories lets the deliveries that are at work share their calls on a
// directory. The end of one's context must not fail the others.
type directories struct {
	fsys            filesys.FS
	making, syncing singleflight.Group
}

func (d *directories) make(ctx context.Context, dir string) error {
	_, err, _ := d.making.Do(dir, func() (any, error) { return nil, d.fsys.MkdirAll(context.WithoutCancel(ctx), dir) })
	return err
}

// sync returns after a sync of dir that began after the call.
func (d *directories) sync(ctx context.Context, dir string) error {
	for joined := 0; ; joined++ {
		led := false
		_, err, _ := d.syncing.Do(dir, func() (any, error) {
			led = true
			return nil, ignoreMissing(d.fsys.SyncDir(context.WithoutCancel(ctx), dir))
		})
		if led || joined > 0 { // the first that it joins may have begun too early
			return err
		}
	}
}
