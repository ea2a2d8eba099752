//go:build unix

package sftp

import (
	"crypto"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/sftptest"
)

// An sshd is a real OpenSSH server with settings of one test. It lets in the
// test's own user, only by the keys that the settings name, and only for SFTP.
type sshd struct {
	account, address, hostKey, log string
}

func startSSHD(t *testing.T, hostKey crypto.Signer, settings ...string) sshd {
	services.OpenSSH(t)         // which has installed it
	settings = append(settings, // the first of each holds
		"HostKey "+keyFile(t, hostKey, ""), "AuthorizedKeysFile none", "AuthenticationMethods publickey", "StrictModes no",
		"AllowTcpForwarding no", "AllowStreamLocalForwarding no", "Subsystem sftp internal-sftp", "ForceCommand internal-sftp -R -d "+t.TempDir())
	config, log := tempFile(t, strings.Join(settings, "\n")+"\n"), filepath.Join(t.TempDir(), "log")
	port := must(net.Listen("tcp", "127.0.0.1:0"))
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			client, err := port.Accept()
			if err != nil {
				return
			}
			socket := must(client.(*net.TCPConn).File())
			_ = client.Close()
			serving.Go(func() {
				defer func() { _ = socket.Close() }()
				server := exec.CommandContext(t.Context(), "/usr/sbin/sshd", "-i", "-f", config, "-E", log) //nolint:gosec // the test's own files
				server.Stdin, server.Stdout = socket, socket
				_ = server.Run()
			})
		}
	})
	t.Cleanup(func() {
		check(t, port.Close())
		serving.Wait()
		if text, _ := os.ReadFile(log); t.Failed() {
			t.Logf("sshd logged:\n%s", text)
		}
	})
	address := port.Addr().String()
	return sshd{must(user.Current()).Username + "@" + address, address, fingerprint(signer(hostKey)), log}
}

func (s sshd) uri(options string) string {
	return "sftp://" + s.account + "?maximumReconnectAttempts=0&" + options
}

func authorizing(t *testing.T, key crypto.Signer) string {
	return "AuthorizedKeysFile " + tempFile(t, keyLine(signer(key))+"\n")
}

func TestOpenSSHIsAJumpHostForBothRealServers(t *testing.T) {
	t.Parallel()
	for name, account := range realServers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, key := account(t), newEd25519()
			gate := startSSHD(t, newEd25519(), authorizing(t, key), "AllowTcpForwarding local", "PermitOpen "+server.Addr())
			jump := "&jumpHost=" + gate.account + "&jumpHostKey=" + gate.hostKey + "&jumpAgentSocket=" + startAgent(t, keyring(t, key))
			files, content := filesOf(t, server.URI("")+jump), noise(3<<20)
			check(t, write(t, files, server.Dir+"/a", content))
			if got, err := read(t, files, server.Dir+"/a", len(content)); err != nil || got != content {
				t.Errorf("read %d bytes: %v", len(got), err)
			}
			other := newBank(t, sftptest.Config{})
			wantError(t, ping(t, filesOf(t, other.uri(jump+"&maximumReconnectAttempts=0"))),
				ErrConnection, "jump host", "while asking it to connect to "+other.proxy.Addr(), "prohibited")
		})
	}
}

func TestALargeFileUsesAsManySessionsAsOpenSSHGives(t *testing.T) {
	t.Parallel()
	for _, sessions := range []int{1, 4} {
		t.Run(fmt.Sprint(sessions), func(t *testing.T) {
			t.Parallel()
			key := newEd25519()
			server := startSSHD(t, newEd25519(), authorizing(t, key), fmt.Sprint("MaxSessions ", sessions), "LogLevel VERBOSE", "ForceCommand internal-sftp -d "+t.TempDir())
			proxy := newProxy(t, server.address, 2*farAway)
			files := filesOf(t, strings.Replace(server.uri("privateKeyFile="+keyFile(t, key, "")+"&hostKey="+server.hostKey), server.address, proxy.Addr(), 1))
			check(t, sendTemporary(t, files, "a"))
			wantWide(t, files, "a", len(wide()))
			wantCount(t, "connections", proxy.Connections(), 1)
			wantCount(t, "sessions", strings.Count(string(must(os.ReadFile(server.log))), "Starting session"), sessions)
		})
	}
}
