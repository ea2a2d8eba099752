package sftp

import (
	"fmt"
	"io"
	"path"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/services"
)

// overEachLink runs a benchmark on OpenSSH, direct and with a round trip of 20 ms. Connecting is not measured.
func overEachLink(b *testing.B, run func(*testing.B, services.SFTP, filesys.FS)) {
	for _, link := range []string{"direct", "20ms"} {
		b.Run(link, func(b *testing.B) {
			server := services.OpenSSH(b)
			uri := server.URI("")
			if link == "20ms" {
				uri = through(newProxy(b, server.Addr(), 20*time.Millisecond), server)
			}
			files := filesOf(b, uri)
			check(b, ping(b, files))
			run(b, server, files)
		})
	}
}

func fetch(b *testing.B, files filesys.FS, name string, size int64) error {
	r, err := files.Open(b.Context(), name, size)
	if err != nil {
		return err
	}
	defer r.Close()
	if n, err := io.Copy(io.Discard, r); err != nil || n != size {
		return fmt.Errorf("read %d of %d bytes: %w", n, size, err)
	}
	return nil
}

// BenchmarkSmallFiles lists 1,000 files of 4 KiB, and fetches and renames them, 256 at a time.
func BenchmarkSmallFiles(b *testing.B) {
	const count = 1000
	overEachLink(b, func(b *testing.B, server services.SFTP, files filesys.FS) {
		for i := range count {
			server.Stage(b, fmt.Sprint("in/", i), []byte(noise(4<<10)))
		}
		from, to := path.Join(server.Dir, "in"), path.Join(server.Dir, "out")
		check(b, files.MkdirAll(b.Context(), to))
		for b.Loop() {
			var transfers errgroup.Group
			transfers.SetLimit(256)
			for _, entry := range must(files.List(b.Context(), from)) {
				transfers.Go(func() error {
					if err := fetch(b, files, path.Join(from, entry.Name), entry.Size); err != nil {
						return err
					}
					return files.Rename(b.Context(), path.Join(from, entry.Name), path.Join(to, entry.Name))
				})
			}
			check(b, transfers.Wait())
			from, to = to, from
		}
		b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "files/s")
	})
}

const largeFile = 256 << 20

func BenchmarkLargeDownload(b *testing.B) {
	overEachLink(b, func(b *testing.B, server services.SFTP, files filesys.FS) {
		server.Stage(b, "large", make([]byte, largeFile))
		b.SetBytes(largeFile)
		for b.Loop() {
			check(b, fetch(b, files, path.Join(server.Dir, "large"), largeFile))
		}
	})
}

// BenchmarkLargeUpload includes the server's sync to disk.
func BenchmarkLargeUpload(b *testing.B) {
	overEachLink(b, func(b *testing.B, server services.SFTP, files filesys.FS) {
		content := noise(largeFile)
		b.SetBytes(largeFile)
		for b.Loop() {
			check(b, fillTemporary(b, files, path.Join(server.Dir, "large"), content))
			check(b, files.Remove(b.Context(), path.Join(server.Dir, "large")))
		}
	})
}
