package sftp

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/caravan/caravan/internal/sftptest"
)

func (b *bank) loggingIn(options string) string { return b.bare("hostKey=" + b.HostKey() + options) }

func TestAwkwardSecretsReachTheServerUnchanged(t *testing.T) {
	const user, password = "ops@corp", "p@ss+w%rd#&)/x" //nolint:gosec // only the test's own server takes it
	b := newBank(t, sftptest.Config{User: user, Password: password})
	for _, uri := range []string{
		"sftp://ops@corp@" + b.Addr() + "?password=RAW(" + password + ")",
		"sftp://ops%40corp:" + url.QueryEscape(password) + "@" + b.Addr() + "?",
		"sftp://" + b.Addr() + "?username=ops@corp&passwordFile=" + tempFile(t, password+"\r\n"),
	} {
		check(t, ping(t, filesOf(t, uri+"&hostKey="+b.HostKey())))
	}
}

func TestAPasswordAnswersAKeyboardInteractivePrompt(t *testing.T) {
	b := newBank(t, sftptest.Config{KeyboardInteractive: true})
	check(t, ping(t, filesOf(t, b.uri(""))))
	wantError(t, ping(t, filesOf(t, b.uri("&preferredAuthentications=password"))), ErrLoginRefused, "takes only keyboard-interactive")
}

func TestAServerMayDemandAKeyAndThenAPassword(t *testing.T) {
	t.Parallel()
	key := newEd25519()
	b := newBank(t, sftptest.Config{Key: signer(key).PublicKey(), KeyThenPassword: true})
	check(t, ping(t, filesOf(t, b.uri("&privateKeyPassphrase=phrase&privateKeyFile="+keyFile(t, key, "phrase")))))
	wantError(t, ping(t, filesOf(t, b.loggingIn("&password=wrong&privateKeyFile="+keyFile(t, key, "")))),
		ErrLoginRefused, "tried with publickey, password")
}

func TestARefusedPasswordIsSentOnceForAllRoutesOnTheAccount(t *testing.T) {
	b, c := newBank(t, sftptest.Config{}), newComponent(t)
	var routes sync.WaitGroup
	for route := range 8 {
		files := folderOf(t, c, b.loggingIn(fmt.Sprintf("&password=expired-one&soTimeout=%ds", route+1))).FS
		routes.Go(func() {
			for range 10 {
				if err := ping(t, files); !errors.Is(err, ErrLoginRefused) || errors.Is(err, ErrConnection) || strings.Contains(err.Error(), "expired-one") {
					t.Errorf("got %v", err)
				}
			}
		})
	}
	routes.Wait()
	check(t, c.Close())
	wantError(t, ping(t, folderOf(t, c, b.loggingIn("&password=expired-one")).FS), ErrLoginRefused)
	wantCount(t, "passwords sent", b.Passwords(), 1)
	check(t, ping(t, folderOf(t, c, b.uri("")).FS))
}

func TestANewSecretTakesEffectAtOnce(t *testing.T) {
	key := newEd25519()
	b := newBank(t, sftptest.Config{Key: signer(key).PublicKey()})
	for option, secret := range map[string]struct{ old, next string }{
		"passwordFile":   {tempFile(t, "expired"), tempFile(t, testPassword)},
		"privateKeyFile": {keyFile(t, newEd25519(), ""), keyFile(t, key, "")},
	} {
		files := filesOf(t, b.loggingIn("&"+option+"="+secret.old))
		wantError(t, ping(t, files), ErrLoginRefused, "not tried again before")

		check(t, os.Remove(secret.old))
		if err := ping(t, files); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing %s must not pass for a missing remote file: %v", option, err)
		}

		check(t, os.Rename(secret.next, secret.old))
		check(t, ping(t, files))
	}
}

func TestHangingUpOnAPasswordCountsAsRefusingIt(t *testing.T) {
	var self later
	b := newBank(t, sftptest.Config{Before: func(sftptest.Request) error {
		self.Load().Cut()
		return errors.New("refused")
	}})
	self.Store(b)
	files := filesOf(t, b.uri("&reconnectDelay=1&maximumReconnectAttempts=10"))
	for range 3 {
		wantError(t, ping(t, files), ErrLoginRefused, "got no answer")
	}
	wantCount(t, "passwords sent", b.Passwords(), 2)
}
