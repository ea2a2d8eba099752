package sftp

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/sftptest"
)

func TestAFolderHasOneSpelling(t *testing.T) {
	for uri, want := range map[string][2]string{
		"sftp://ops:pw@Bank.Example/outbound/":           {"sftp://ops@bank.example:22/outbound", "outbound"},
		"sftp://bank:022/a/./b//c/..?username=ops":       {"sftp://ops@bank:22/a/b", "a/b"},
		"sftp://ops:pw@bank":                             {"sftp://ops@bank:22/", "."},
		"sftp://ops:pw@bank/":                            {"sftp://ops@bank:22/", "."},
		"sftp://ops:pw@bank//":                           {"sftp://ops@bank:22//", "/"},
		"sftp://ops:pw@bank:2222//var/drop":              {"sftp://ops@bank:2222//var/drop", "/var/drop"},
		"sftp://ops:pw@bank//C:/drop [1]":                {"sftp://ops@bank:22//C:/drop [1]", "/C:/drop [1]"},
		"sftp://ops:pw@bank/../shared":                   {"sftp://ops@bank:22/../shared", "../shared"},
		"sftp://ops:pw@[2001:DB8:0::1]/in":               {"sftp://ops@[2001:db8::1]:22/in", "in"},
		"sftp://ops:pw@[fe80::1%25eth0]:2222/in":         {"sftp://ops@[fe80::1%eth0]:2222/in", "in"},
		"sftp://ops@corp@bank//home/ops@corp?password=x": {"sftp://ops@corp@bank:22//home/ops@corp", "/home/ops@corp"},
	} {
		if strings.HasSuffix(uri, "username=ops") {
			uri += "&password=pw"
		}
		if folder := folderOf(t, New(), uri); [2]string{folder.Address, folder.Dir} != want {
			t.Errorf("%s: got %s and %s, want %q", uri, folder.Address, folder.Dir, want)
		}
	}
}

func FuzzALocationSpellsItselfBack(f *testing.F) {
	for _, seed := range []string{"bank/in", "Bank:2222//a/../b/", "[::1]:22", "[fe80::1%eth0]/.", "bank:99999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := parseLocation(component.URI{Path: text})
		if err != nil {
			return
		}
		second, err := parseLocation(component.URI{Path: strings.TrimPrefix(first.spell("ops"), "sftp://ops@")})
		if err != nil || second != first || first.dir != path.Clean(first.dir) {
			t.Errorf("%q is %+v, and then %+v, %v", text, first, second, err)
		}
	})
}

func TestMistakesAreNamedAndSecretsAreNot(t *testing.T) {
	const secret = "hunter2"
	locked := tempFile(t, "-----BEGIN EC PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,"+
		strings.Repeat("0", 32)+"\n\n"+strings.Repeat("A", 64)+"\n-----END EC PRIVATE KEY-----\n")
	for uri, want := range map[string]string{ //nolint:gosec // no server takes these
		"sftp://ops:hunter2@/in":                                     "host is missing",
		"sftp://ops:hunter2@bank:0/in":                               "from 1 to 65535",
		"sftp://ops:hunter2@[bank]/in":                               "not an IPv6 address",
		"sftp://ops:hunter2@bank/${date:now}":                        "fileName",
		"sftp://bank/in?password=hunter2":                            "no user",
		"sftp://ops:hunter2@bank?username=other":                     "differs",
		"sftp://ops@bank/in":                                         "nothing to log in with",
		"sftp://ops:hunter2@bank?password=hunter2":                   "both before the host",
		"sftp://ops@bank?pasword=hunter2":                            `did you mean "password"`,
		"sftp://ops@bank?passwordFile=hunter2":                       "passwordFile: the file cannot be read",
		"sftp://ops@bank?privateKeyFile=hunter2":                     "privateKeyFile: the file cannot be read",
		"sftp://ops:pw@bank?privateKeyPassphrase=hunter2":            "needs privateKeyFile",
		"sftp://ops:hunter2@bank?hostKey=SHA256:short":               "43 characters",
		"sftp://ops:hunter2@bank?hostKey=":                           "a host key is",
		"sftp://ops:hunter2@bank?knownHostsFile=missing":             "knownHostsFile",
		"sftp://ops:hunter2@bank?ciphers=aes256-cbc":                 `"aes256-cbc" is not available`,
		"sftp://ops:hunter2@bank?soTimeout=0":                        "above 0",
		"sftp://ops@bank?privateKeyFile=" + locked:                   "set privateKeyPassphrase",
		"sftp://ops@bank?privateKeyFile=" + tempFile(t, secret):      "not a private key",
		"sftp://ops@bank?passwordFile=" + tempFile(t, "\n"):          "empty",
		"sftp://ops@bank?passwordFile=" + tempFile(t, noise(2<<20)):  "larger than 1 MiB",
		"sftp://ops:pw@bank?strictHostKeyChecking=no&hostKey=SHA256": "would ignore",

		"sftp://ops:pw@bank?jumpPassword=hunter2":                      "jumpPassword needs jumpHost",
		"sftp://ops:pw@bank?jumpHost=gate":                             "USER@HOST",
		"sftp://ops:pw@bank?jumpHost=me:hunter2@gate":                  "put a password in jumpPassword",
		"sftp://ops:pw@bank?jumpHost=me@gate:0":                        "jumpHost: the port",
		"sftp://ops:hunter2@bank?jumpHost=me@gate":                     "nothing to log in with: set jumpPassword",
		"sftp://ops:pw@bank?jumpHost=me@gate&jumpPasswordFile=hunter2": "jumpPasswordFile: the file cannot be read",
		"sftp://ops:pw@bank?agentKey=SHA256:x":                         "agentKey needs",
		"sftp://ops:pw@bank?useAgent=false&agentSocket=x":              "contradicts",
		"sftp://ops:pw@bank?certificateFile=" + tempFile(t, secret):    "not an OpenSSH user certificate",

		"sftp://ops@bank?privateKeyPassphrase=hunter2&privateKeyFile=" + locked: "does not open",
	} {
		_, err := New().folder(endpointOf(uri), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want %q and no secret", uri, err, want)
		}
	}
}

func TestPrintingAComponentShowsNoSecret(t *testing.T) {
	c := New()
	folder := folderOf(t, c, "sftp://ops:hunter2@bank/in")
	if text := fmt.Sprintf("%+v %#v %+v %#v", c, c, folder, folder.FS); strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}

func TestEndpointsShareOneLazyConnection(t *testing.T) {
	b, c := newBank(t, sftptest.Config{}), newComponent(t)
	in := folderOf(t, c, strings.Replace(b.uri(""), "?", "/in?", 1))
	out := folderOf(t, c, b.uri("&soTimeout=60000"))
	impatient := folderOf(t, c, b.uri("&soTimeout=5s"))
	wantCount(t, "connections before use", b.proxy.Connections(), 0)

	check(t, ping(t, in.FS))
	check(t, ping(t, out.FS))
	wantCount(t, "logins with equal settings", b.Logins(), 1)
	check(t, ping(t, impatient.FS))
	wantCount(t, "logins with other settings", b.Logins(), 2)

	check(t, c.Close())
	check(t, ping(t, in.FS))
	wantCount(t, "logins after Close", b.Logins(), 3)
}

func TestEveryOptionIsDeclaredOnceAndExplained(t *testing.T) {
	reference := New().Reference()
	for _, options := range [][]component.Option{reference.Consumer, reference.Producer} {
		seen := map[string]bool{}
		for _, option := range options {
			if seen[option.Name] || option.Help == "" {
				t.Errorf("%s is declared twice, or has no help", option.Name)
			}
			seen[option.Name] = true
		}
	}
}
