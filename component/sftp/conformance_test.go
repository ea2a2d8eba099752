package sftp

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/filesys/filesystest"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/sftptest"
)

func TestInProcessServersMeetTheContract(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]struct {
		config  sftptest.Config
		options string
	}{
		"Plain":                         {},
		"OverwritingWithShortReads":     {config: sftptest.Config{RenameOverwrites: true, MaxRead: 16000}},
		"NoExtensionsAndTwoFilesAtOnce": {config: sftptest.Config{NoExtensions: true, MaxHandles: 2}, options: "&maxOpenFiles=2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server.config.Home = "/home"
			filesystest.Run(t, func(t *testing.T) (filesys.FS, string) {
				b := newBank(t, server.config)
				check(t, os.MkdirAll(filepath.Join(b.dir, "home", "in"), 0o777))
				return filesOf(t, b.uri(server.options)), "in"
			})
		})
	}
}

// realServers are those that scripts/services runs.
var realServers = map[string]func(testing.TB) services.SFTP{"OpenSSH": services.OpenSSH, "ProFTPD": services.ProFTPD}

func TestRealServersMeetTheContract(t *testing.T) {
	t.Parallel()
	for name, account := range realServers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newComponent(t)
			filesystest.Run(t, func(t *testing.T) (filesys.FS, string) {
				folder := folderOf(t, c, account(t).URI(""))
				return folder.FS, folder.Dir
			})
		})
	}
}
