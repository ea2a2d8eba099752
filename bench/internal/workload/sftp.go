package workload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/sftptest"
)

// A direction is that of a transfer, seen from the client.
type direction string

const down, up direction = "down", "up"

// quietPeriod is the default of the read lock on SFTP.
const quietPeriod = 5 * time.Second

const (
	camelSFTP    = "`stepwise=false`, `fastExistsCheck`, `bulkRequests=64`, AES-GCM"
	openSSHSetup = "`-R 256`, AES-GCM"
	showsPartial = "Syncs nothing, and shows partial files"
	datedBack    = " What is on the server is dated a minute back. Caravan alone would read a file of the last two seconds twice, to catch a rewrite."
)

// overLink completes a workload with the round trip to its server.
func overLink(w harness.Workload, roundTrip time.Duration) harness.Workload {
	if roundTrip > 0 {
		w.Name += "-" + roundTrip.String()
		w.Title += fmt.Sprintf(", %d ms away", roundTrip.Milliseconds())
		w.About += " A proxy adds the round trip, with no loss and no slow start."
	}
	return w
}

func sftpFiles(roundTrip time.Duration) harness.Workload {
	camel := harness.Contender{Name: "camel", Label: "Camel", Program: harness.Java("fetch"), Setup: camelSFTP, Weaker: noSync}
	openssh := harness.Contender{
		Name: "openssh", Label: "OpenSSH sftp", Program: sftpBatch(fetchAndArchive),
		Setup: "A batch that is given the names, " + openSSHSetup, Weaker: showsPartial,
	}
	rclone := harness.Contender{Name: "rclone", Label: "rclone", Weaker: "Syncs nothing. Archives a file that came after the copy, unfetched"}
	var targets []harness.Target
	var flags []string
	if roundTrip > 0 {
		camel.Share, camel.Connects, openssh.Share, openssh.Connects = 80, true, 50, true
		rclone.Once, openssh.Once = true, true              // they wait for the link, which does not vary
		flags = []string{"--transfers=32", "--checkers=32"} // 16 and 64 are no faster: it moves one file in each round trip
		targets = []harness.Target{harness.Times(150, "camel"), harness.Times(20, "rclone")}
	} else {
		camel.Warmups = []int{1}
		flags = []string{"--transfers=4"}
		targets = []harness.Target{harness.Times(4, "camel"), harness.Times(2, "openssh")}
	}
	rclone.Program, rclone.Setup = rcloneFetchAndArchive(flags), "`copy` and then `move`, `"+strings.Join(flags, " ")+"`"

	return overLink(harness.Workload{
		Name: "sftp-files", Title: "Small files over SFTP", Unit: "files", Small: 20, Full: 1000,
		About: "Files of 4 KiB are fetched from OpenSSH to a local folder, and archived on the server. Connecting counts." + datedBack,
		Stage: func(_ context.Context, t *harness.Trial) (harness.Check, error) {
			return stageTransfer(t, down, roundTrip, t.Count, 4<<10)
		},
		Contenders: []harness.Contender{
			caravan("caravan-sftp", "fetch"),
			{
				Name: "caravan-locked", Label: "Caravan with its read lock", Program: harness.Go("caravan-sftp", "fetch-locked"), Aside: true,
				Setup: "The default `readLock`",
			},
			camel, rclone, openssh,
			bare("bare-clients", "fetch", "pkg/sftp, with 256 files in flight", showsPartial+". Misses bytes added after the listing"),
		},
		Targets: append(targets, harness.OnePeriodMore("caravan-locked", quietPeriod)),
	}, roundTrip)
}

func sftpLarge(way direction, roundTrip time.Duration) harness.Workload {
	task, title, setup := "fetch", "A large download", ", `localWorkDirectory`"
	camelTask, about := "fetch-large", "One file goes from OpenSSH to a local folder, and is archived. Connecting counts."+datedBack
	if way == up {
		about = "One file goes from a local folder to OpenSSH, and is archived. Connecting counts."
		task, camelTask, title, setup = "upload", "upload", "A large upload", ", a temporary name"
	}
	targets := []harness.Target{harness.Times(1.5, "camel"), harness.Times(1, "openssh")}
	warmups := []int{1}
	if roundTrip > 0 {
		targets, warmups = []harness.Target{harness.Times(5, "camel"), harness.Times(1.5, "rclone")}, []int{8}
	}
	flags := []string{"--sftp-chunk-size=255k", "--multi-thread-cutoff=64M"}
	plain := bare("bare-clients", task, "pkg/sftp, on one channel", showsPartial)
	plain.Once = roundTrip > 0

	return overLink(harness.Workload{
		Name: "sftp-" + string(way), Title: title, Unit: "MiB", Small: 4, Full: 256,
		About: about,
		Stage: func(_ context.Context, t *harness.Trial) (harness.Check, error) {
			return stageTransfer(t, way, roundTrip, 1, int64(t.Count)<<20)
		},
		Contenders: []harness.Contender{
			caravan("caravan-sftp", task),
			{Name: "camel", Label: "Camel", Program: harness.Java(camelTask), Warmups: warmups, Setup: camelSFTP + setup, Weaker: noSync},
			{
				Name: "rclone", Label: "rclone", Program: rcloneCopy(way, flags), Source: harness.Kept,
				Setup: "`" + strings.Join(flags, " ") + "`", Weaker: "Syncs nothing. Does not archive",
			},
			{
				Name: "openssh", Label: "OpenSSH sftp", Program: sftpBatch(copyOne(way)), Source: harness.Kept,
				Setup: openSSHSetup, Weaker: showsPartial + ". Does not archive", Once: roundTrip > 0,
			},
			plain,
		},
		Targets: append(targets, harness.UnderMiB(64)),
	}, roundTrip)
}

func stageTransfer(t *harness.Trial, way direction, roundTrip time.Duration, files int, size int64) (harness.Check, error) {
	onServer, err := logIn(t, roundTrip)
	if err != nil {
		return nil, err
	}
	in, out := filepath.Join(t.Dir, "in"), filepath.Join(t.Dir, "out")
	t.From, t.To = in, out
	if way == down {
		in, t.From = filepath.Join(onServer, "in"), path.Join(filepath.Base(onServer), "in")
	} else {
		out, t.To = filepath.Join(onServer, "out"), path.Join(filepath.Base(onServer), "out")
	}
	f, err := makeFolders(in, out)
	if err != nil {
		return nil, err
	}
	check, err := f.stageCopies(t, files, size)
	if way == down {
		written := time.Now().Add(-time.Minute)
		for name := range f.staged {
			err = errors.Join(err, os.Chtimes(filepath.Join(in, name), written, written))
		}
	}
	return check, err
}

// logIn gives the trial its way to OpenSSH, and returns a new folder in the login directory.
func logIn(t *harness.Trial, roundTrip time.Duration) (onServer string, _ error) {
	var server struct {
		services.SFTP
		Root, Home string
	}
	if err := services.Find("openssh", &server); err != nil {
		return "", err
	}
	t.Addr, t.User = server.Addr(), server.User
	if roundTrip > 0 {
		proxy, err := sftptest.StartProxy(t.Addr, roundTrip)
		if err != nil {
			return "", err
		}
		t.Cleanup(proxy.Close)
		t.Addr = proxy.Addr()
	}
	onServer, err := os.MkdirTemp(filepath.Join(server.Root, server.Home), "bench-")
	if err != nil {
		return "", err
	}
	t.Adopt(onServer)

	// OpenSSH wants a key that only its owner can read, and the proxy has another port.
	t.KeyFile, t.KnownHostsFile = filepath.Join(t.Dir, "id"), filepath.Join(t.Dir, "known_hosts")
	key, keyErr := os.ReadFile(server.PrivateKeyFile)
	known, knownErr := os.ReadFile(server.KnownHostsFile)
	_, port, portErr := net.SplitHostPort(t.Addr)
	known = []byte(strings.Replace(string(known), "]:"+strconv.Itoa(server.Port), "]:"+port, 1))
	return onServer, errors.Join(keyErr, knownErr, portErr, os.Chmod(onServer, 0o777),
		os.WriteFile(t.KeyFile, key, 0o600), os.WriteFile(t.KnownHostsFile, known, 0o600)) //nolint:gosec // the trial's own folder
}
