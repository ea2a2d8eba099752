package harness

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// libraries are the modules whose versions are reported, if a contender links them.
var libraries = map[string]string{
	"github.com/redpanda-data/benthos/v4": "Benthos", "github.com/ThreeDotsLabs/watermill": "Watermill",
	"github.com/pkg/sftp": "pkg/sftp", "github.com/jackc/pgx/v5": "pgx", "github.com/twmb/franz-go": "franz-go",
}

// machine describes the hardware and the versions. What it cannot learn is a question mark.
func (r *Runner) machine(ctx context.Context) string {
	read := func(path string) string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
	memoryKiB, _ := strconv.Atoi(first(`MemTotal:\s*(\d+)`, read("/proc/meminfo")))
	fileSystem, _ := output(ctx, "", "df", "--output=fstype", r.Scratch)
	return fmt.Sprintf("Measured on %d cores of %s with %.0f GiB, under %s %s, on %s with %s ms a sync.\nVersions: %s.",
		runtime.NumCPU(), first(`model name\s*: (.*)`, read("/proc/cpuinfo")), float64(memoryKiB)/(1<<20),
		runtime.GOOS, first(`^([\d.]+)`, read("/proc/sys/kernel/osrelease")), first(`\n(\S+)`, fileSystem),
		figure(syncMilliseconds(r.Scratch)), strings.Join(r.Tools.versions(ctx), ", "))
}

func (t Tools) versions(ctx context.Context) []string {
	ask := func(pattern, program string, args ...string) string {
		printed, _ := exec.CommandContext(ctx, program, args...).CombinedOutput() //nolint:gosec // a peer
		return first(pattern, string(printed))
	}
	versions := []string{"Go " + strings.TrimPrefix(runtime.Version(), "go")}
	for _, tool := range t.needed {
		switch tool {
		case Camel:
			jars, _ := filepath.Glob(t.peers.ClassPath)
			versions = append(versions, "Apache Camel "+first(`camel-main-([\d.]+)\.jar`, strings.Join(jars, " "))+
				" on Java "+ask(`version "(.*?)"`, t.peers.Java, "-version"))
		case Rclone:
			versions = append(versions, "rclone "+ask(`rclone v?([\d.]+)`, t.Path(Rclone), "version"))
		case OpenSSH:
			versions = append(versions, "OpenSSH "+ask(`OpenSSH_([\w.]+)`, "ssh", "-V"))
		default:
			versions = append(versions, linked(t.Path(tool))...)
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

func linked(program string) (versions []string) {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return nil
	}
	for _, dependency := range info.Deps {
		if name := libraries[dependency.Path]; name != "" {
			versions = append(versions, name+" "+strings.TrimPrefix(dependency.Version, "v"))
		}
	}
	return versions
}

func first(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return "?"
}

// syncMilliseconds returns the median time to sync a small append, or 0.
func syncMilliseconds(dir string) float64 {
	file, err := os.CreateTemp(dir, "sync-")
	if err != nil {
		return 0
	}
	times := make([]float64, 51)
	for i := range times {
		_, writeErr := file.Write(make([]byte, 1024))
		began := time.Now()
		err = errors.Join(err, writeErr, file.Sync())
		times[i] = time.Since(began).Seconds() * 1000
	}
	if errors.Join(err, file.Close(), os.Remove(file.Name())) != nil {
		return 0
	}
	return median(times)
}
