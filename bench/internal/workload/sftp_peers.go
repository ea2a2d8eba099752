package workload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caravan/caravan/bench/internal/harness"
	"github.com/caravan/caravan/bench/internal/job"
)

const cipher = "aes128-gcm@openssh.com"

// sftpBatch runs OpenSSH's client on a script.
func sftpBatch(script func(job.Job) string) harness.Program {
	return harness.Program{Tool: harness.OpenSSH, Args: func(_ context.Context, tools harness.Tools, t *harness.Trial) ([]string, error) {
		batch := filepath.Join(t.Dir, "batch")
		return []string{
			tools.Path(harness.OpenSSH), "-q", "-F", "none", "-R", "256", "-c", cipher, "-i", t.KeyFile, "-b", batch,
			"-o", "IdentitiesOnly=yes", "-o", "UserKnownHostsFile=" + t.KnownHostsFile, "-o", "UpdateHostKeys=no",
			"-o", "KexAlgorithms=curve25519-sha256", // quicker than its default
			"sftp://" + t.User + "@" + t.Addr,
		}, os.WriteFile(batch, []byte(script(t.Job)), 0o600)
	}}
}

func fetchAndArchive(j job.Job) string {
	var script strings.Builder
	fmt.Fprintf(&script, "lcd %q\ncd %q\n", j.To, j.From)
	for i := range j.Count {
		fmt.Fprintf(&script, "get %[1]s\nrename %[1]s %[2]s/%[1]s\n", job.FileName(i), job.Archive)
	}
	return script.String()
}

func copyOne(way direction) func(job.Job) string {
	return func(j job.Job) string {
		return fmt.Sprintf("%s %q %q\n", map[direction]string{down: "get", up: "put"}[way], j.From+"/"+job.FileName(0), j.To+"/"+job.FileName(0))
	}
}

// rclone runs a command with the trial's server as "server:". That has no shell, so it cannot compute checksums.
func rclone(flags []string, command func(rclone []string, j job.Job) []string) harness.Program {
	return harness.Program{Tool: harness.Rclone, Args: func(_ context.Context, tools harness.Tools, t *harness.Trial) ([]string, error) {
		host, port, err := net.SplitHostPort(t.Addr)
		config := filepath.Join(t.Dir, "rclone.conf")
		err = errors.Join(err, os.WriteFile(config, fmt.Appendf(nil, `[server]
type = sftp
host = %s
port = %s
user = %s
key_file = %s
known_hosts_file = %s
host_key_algorithms = ssh-ed25519
ciphers = %s
shell_type = none
disable_hashcheck = true
set_modtime = false
`, host, port, t.User, t.KeyFile, t.KnownHostsFile, cipher), 0o600))
		return command(slices.Concat([]string{tools.Path(harness.Rclone), "--config", config, "--no-check-dest"}, flags), t.Job), err
	}}
}

func rcloneCopy(way direction, flags []string) harness.Program {
	return rclone(flags, func(rclone []string, j job.Job) []string {
		if way == up {
			return append(rclone, "copy", "--max-depth=1", j.From, "server:"+j.To)
		}
		return append(rclone, "copy", "--max-depth=1", "server:"+j.From, j.To)
	})
}

func rcloneFetchAndArchive(flags []string) harness.Program {
	const script = `from=$1 to=$2 archive=$3; shift 3; "$@" copy "$from" "$to" && "$@" move "$from" "$from/$archive"`
	return rclone(flags, func(rclone []string, j job.Job) []string {
		return slices.Concat([]string{"sh", "-c", script, "sh", "server:" + j.From, j.To, job.Archive}, rclone, []string{"--exclude=/" + job.Archive + "/**"})
	})
}
