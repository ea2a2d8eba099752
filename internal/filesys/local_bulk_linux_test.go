package filesys

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestSyncfsIsTrustedOnlyOnKernelsThatReportAllItsErrors(t *testing.T) {
	for release, want := range map[string]bool{
		"4.18.0-553.el8": false, "5.8.0": false, "5.16.20": false, "5.17.0": true, "6.1.0-18-amd64": true, "10.0": true, "": false, "6": false,
	} {
		if got := reportsSyncfs(release); got != want {
			t.Errorf("%q: got %v", release, got)
		}
	}
}

func TestSyncfsIsLeftOutWhileMuchIsWaitingToBeWritten(t *testing.T) {
	const format = "MemTotal: 8000000 kB\nDirty:    %d kB\nWriteback:  %d kB\nWritebackTmp: 999999 kB\n"
	for meminfo, want := range map[string]bool{
		fmt.Sprintf(format, 40_000, 0): true, fmt.Sprintf(format, 300_000, 0): false, fmt.Sprintf(format, 150_000, 150_000): false, "MemTotal: 1 kB\n": false,
	} {
		if got := littleIsDirty(meminfo); got != want {
			t.Errorf("%q: got %v", meminfo, got)
		}
	}
}

func TestAFewFilesOrAnUnknownFileSystemAreLeftToTheirOwnSyncs(t *testing.T) {
	dir := t.TempDir()
	for count, name := range map[int]func(int) string{
		fewestForSyncfs - 1: func(i int) string { return filepath.Join(dir, fmt.Sprint(i)) },
		fewestForSyncfs:     func(int) string { return os.DevNull },
	} {
		var files []File
		for i := range count {
			file, err := Local{}.Create(t.Context(), name(i), Append)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = file.Close() })
			files = append(files, file)
		}
		if synced, err := (Local{}).SyncFiles(files); synced || err != nil {
			t.Errorf("%d files like %s: got %v, %v", count, name(0), synced, err)
		}
	}
}
