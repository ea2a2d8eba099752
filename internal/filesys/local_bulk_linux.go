package filesys

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	fewestForSyncfs = 8         // files, below which syncing each is as quick
	mostDirty       = 256 << 10 // KiB that all programs have yet to write, and that syncfs might wait for
)

var _ BulkSyncer = Local{}

// SyncFiles implements [BulkSyncer] by syncfs, where that promises what fsync does.
// Otherwise it starts the writes, so that they overlap the wait for the directory.
func (Local) SyncFiles(files []File) (synced bool, err error) {
	if len(files) >= fewestForSyncfs {
		// syncfs reports the write errors since its descriptor was opened. They may be another
		// program's, so it is left to each file's own sync to tell.
		if first := openedFirst(files); trustsSyncfs(first.fd()) && unix.Syncfs(first.fd()) == nil {
			// Without a journal, ext4 may write inodes after it has flushed the disk's cache, and
			// syncfs does nothing on a file system that a fault has made read-only. This covers both.
			return true, first.Sync()
		}
	}
	for _, file := range files {
		_ = file.(localFile).WriteBack()
	}
	return false, nil
}

var _ WriteBacker = localFile{}

// WriteBack is only a hint. It waits for no write, so it takes no error away from the sync.
// Other systems have only a sync, which mounted object stores take for the file's end.
func (f localFile) WriteBack() error {
	_ = unix.SyncFileRange(f.fd(), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	return nil
}

func (f localFile) fd() int { return int(f.Fd()) }

func openedFirst(files []File) localFile {
	first := files[0].(localFile)
	for _, file := range files {
		if other := file.(localFile); other.opened.Before(first.opened) {
			first = other
		}
	}
	return first
}

// trustsSyncfs leaves out file systems, such as FUSE and network ones, on which it may do less than fsync.
func trustsSyncfs(fd int) bool {
	var system unix.Statfs_t
	if !kernelReportsSyncfs() || unix.Fstatfs(fd, &system) != nil || system.Type != unix.EXT4_SUPER_MAGIC && system.Type != unix.XFS_SUPER_MAGIC {
		return false
	}
	meminfo, err := os.ReadFile("/proc/meminfo")
	return err == nil && littleIsDirty(string(meminfo))
}

var kernelReportsSyncfs = sync.OnceValue(func() bool {
	var name unix.Utsname
	return unix.Uname(&name) == nil && reportsSyncfs(unix.ByteSliceToString(name.Release[:]))
})

// reportsSyncfs: errors in writing data are reported from Linux 5.8, and the file system's own from 5.17.
func reportsSyncfs(release string) bool {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	return err == nil && (major > 5 || major == 5 && minor >= 17)
}

func littleIsDirty(meminfo string) bool {
	var total int64
	for _, field := range []string{"\nDirty:", "\nWriteback:"} {
		var kib int64
		_, rest, _ := strings.Cut(meminfo, field)
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			return false
		}
		total += kib
	}
	return total <= mostDirty
}
