package filesys

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteBack is only a hint. It waits for no result, and so takes no error away from Sync.
func startWriteBack(file *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) {
		_ = unix.SyncFileRange(int(fd), 0, 0, unix.SYNC_FILE_RANGE_WRITE) //nolint:gosec // a descriptor fits
	})
}
