package soak

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"time"
)

// Usage is what a process holds.
type Usage struct {
	Goroutines     int
	Descriptors    int // 0 on a system with no /dev/fd
	TemporaryFiles []string
}

func (u Usage) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %d temporary files %v",
		u.Goroutines, u.Descriptors, len(u.TemporaryFiles), u.TemporaryFiles[:min(len(u.TemporaryFiles), 3)])
}

func (u Usage) exceeds(limit Usage) bool {
	return u.Goroutines > limit.Goroutines || u.Descriptors > limit.Descriptors || len(u.TemporaryFiles) > len(limit.TemporaryFiles)
}

// lasting matches the paths of the run's own files and of its state.
var lasting = regexp.MustCompile(`\b\d{7}\.dat$|\bstate\.db`)

// usage counts every other file under dir as temporary.
func usage(dir string) Usage {
	runtime.GC() // which closes the spools of large bodies
	descriptors, _ := os.ReadDir("/dev/fd")
	u := Usage{Goroutines: runtime.NumGoroutine(), Descriptors: len(descriptors)}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() && !lasting.MatchString(path) {
			u.TemporaryFiles = append(u.TemporaryFiles, path)
		}
		return nil
	})
	return u
}

// usageWithin gives what is ending some seconds to end.
func usageWithin(dir string, limit Usage) Usage {
	u := usage(dir)
	for began := time.Now(); u.exceeds(limit) && time.Since(began) < 5*time.Second; u = usage(dir) {
		time.Sleep(20 * time.Millisecond)
	}
	return u
}
