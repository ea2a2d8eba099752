//go:build unix

package sftp

import (
	"crypto"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/caravan/caravan/internal/filesys"
	"github.com/caravan/caravan/internal/sftptest"
)

func keyring(t *testing.T, keys ...crypto.Signer) agent.Agent {
	ring := agent.NewKeyring()
	for _, key := range keys {
		check(t, ring.Add(agent.AddedKey{PrivateKey: key}))
	}
	return ring
}

// startAgent returns the socket of an agent that is the test's own.
func startAgent(t *testing.T, keys agent.Agent) string {
	dir := must(os.MkdirTemp("", "agent")) //nolint:usetesting // with the test's name, the path is too long for a socket
	port := must(net.Listen("unix", filepath.Join(dir, "socket")))
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			client, err := port.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { _ = agent.ServeAgent(keys, client); _ = client.Close() })
		}
	})
	t.Cleanup(func() {
		check(t, port.Close())
		serving.Wait() // so a client that stays connected fails the test
		check(t, os.RemoveAll(dir))
	})
	return port.Addr().String()
}

func TestTheAgentIsUsedOnlyWhenAnOptionAsks(t *testing.T) {
	key := newEd25519()
	b := newBank(t, sftptest.Config{Key: signer(key).PublicKey()})
	t.Setenv("SSH_AUTH_SOCK", startAgent(t, keyring(t, key)))
	wantError(t, ping(t, filesOf(t, b.loggingIn("&password=wrong"))), ErrLoginRefused)
	check(t, ping(t, filesOf(t, b.loggingIn("&useAgent=true"))))

	t.Setenv("SSH_AUTH_SOCK", "")
	_, err := New().folder(endpointOf(b.loggingIn("&useAgent=true")), nil)
	wantError(t, err, nil, "SSH_AUTH_SOCK")
}

func TestAKeyAddedToTheAgentTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	key, ring := newEd25519(), keyring(t)
	files := filesOf(t, newBank(t, sftptest.Config{Key: signer(key).PublicKey()}).loggingIn("&agentSocket="+startAgent(t, ring)))
	wantError(t, ping(t, files), nil, "holds no keys")
	check(t, ring.Add(agent.AddedKey{PrivateKey: newEd25519()}))
	wantError(t, ping(t, files), ErrLoginRefused, "not tried again before")
	check(t, ring.Add(agent.AddedKey{PrivateKey: key}))
	check(t, ping(t, files))
}

func TestOpenSSHRefusesAnAgentWithTooManyKeysUntilOneIsChosen(t *testing.T) {
	t.Parallel()
	key := newECDSA()
	server := startSSHD(t, newEd25519(), authorizing(t, key), "MaxAuthTries 2")
	uri := server.uri("hostKey=" + server.hostKey + "&agentSocket=" + startAgent(t, keyring(t, newEd25519(), newEd25519(), newEd25519(), key)))
	wantError(t, ping(t, filesOf(t, uri)), ErrLoginRefused, "too many keys", "agentKey")
	wantError(t, ping(t, filesOf(t, uri+"&agentKey="+server.hostKey)), nil, "holds only", fingerprint(signer(key)))
	check(t, ping(t, filesOf(t, uri+"&agentKey="+fingerprint(signer(key)))))
}

// A hangingAgent holds a request for its keys as a List, and one to sign as a Login.
type hangingAgent struct {
	agent.Agent
	*trap
}

func (a hangingAgent) List() ([]*agent.Key, error) {
	_ = a.hold(sftptest.Request{Op: sftptest.List})
	return a.Agent.List()
}

func (a hangingAgent) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	_ = a.hold(sftptest.Request{Op: sftptest.Login})
	return a.Agent.Sign(key, data)
}

func TestTheDeadlineCoversASilentAgent(t *testing.T) {
	t.Parallel()
	key := newEd25519()
	b, stages := newBank(t, sftptest.Config{Key: signer(key).PublicKey()}), map[string]filesys.FS{}
	for stage, op := range map[string]sftptest.Op{"while asking the SSH agent": sftptest.List, "while logging in": sftptest.Login} {
		hang := newTrap(op)
		defer hang.open()
		stages[stage] = filesOf(t, b.loggingIn(impatiently+"&agentSocket="+startAgent(t, hangingAgent{keyring(t, key), hang})))
	}
	wantTimeouts(t, stages)
}
