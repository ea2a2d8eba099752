package filesys

import "context"

// WithoutSyncs returns fsys with syncs of files and directories that do nothing.
func WithoutSyncs(fsys FS) FS { return unsyncedFS{fsys} }

type unsyncedFS struct{ FS }

func (unsyncedFS) SyncDir(context.Context, string) error { return nil }

func (u unsyncedFS) Create(ctx context.Context, path string, mode Mode) (File, error) {
	file, err := u.FS.Create(ctx, path, mode)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

type unsyncedFile struct{ File }

func (unsyncedFile) Sync() error { return nil }
