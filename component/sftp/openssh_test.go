package sftp

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/caravan/caravan/component/sftp/internal/link"
	"github.com/caravan/caravan/internal/services"
	"github.com/caravan/caravan/internal/sftptest"
)

func TestOpenSSHTakesEachLoginAndEachWayToKnowItsKey(t *testing.T) {
	t.Parallel()
	server := services.OpenSSH(t)
	host, line, _ := strings.Cut(strings.TrimSpace(string(must(os.ReadFile(server.KnownHostsFile)))), " ")
	account, byKey := "sftp://"+server.User+"@"+server.Addr()+"?", "privateKeyFile="+server.PrivateKeyFile
	for name, options := range map[string]string{
		"password":                 "password=" + server.Password + "&hostKey=" + server.HostKey,
		"wrong key, then password": "password=" + server.Password + "&privateKeyFile=" + keyFile(t, newEd25519(), "") + "&hostKey=" + server.HostKey,
		"only Ed25519 known":       byKey + "&knownHostsFile=" + server.KnownHostsFile,
		"hashed known_hosts":       byKey + "&knownHostsFile=" + tempFile(t, knownhosts.HashHostname(host)+" "+line+"\n"),
		"pinned key line":          byKey + "&hostKey=" + line,
		"pinned ECDSA fingerprint": byKey + "&hostKey=" + server.ECDSAHostKey,
	} {
		if err := ping(t, filesOf(t, account+options)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	old := signer(newEd25519())
	wantError(t, ping(t, filesOf(t, account+byKey+"&knownHostsFile="+tempFile(t, host+" "+keyLine(old)))),
		ErrHostKeyRefused, "changed", server.HostKey, fingerprint(old))
	wantError(t, ping(t, filesOf(t, account+byKey+"&hostKey="+fingerprint(old))),
		ErrHostKeyRefused, server.HostKey, server.ECDSAHostKey, fingerprint(old))
	wantError(t, ping(t, filesOf(t, account+byKey+"&knownHostsFile="+tempFile(t, server.Host+" "+line))),
		ErrHostKeyRefused, "is not in") // the line is for port 22
	wantError(t, ping(t, filesOf(t, account+"password=wrong&hostKey="+server.HostKey)), ErrLoginRefused, "tried with password")
}

func TestOpenSSHPathsAreUnderTheLoginDirectoryOrAbsolute(t *testing.T) {
	server, c := services.OpenSSH(t), newComponent(t)
	server.Stage(t, "in [1]/a b.ach", []byte("x"))
	for dir, wantErr := range map[string]error{
		server.Dir:             nil,
		server.AbsoluteDir:     nil,
		"/" + server.Dir:       fs.ErrNotExist,
		server.AbsoluteDir[1:]: fs.ErrNotExist,
	} {
		folder := folderOf(t, c, strings.Replace(server.URI("in [1]"), server.Dir, dir, 1))
		_, err := folder.FS.Stat(t.Context(), path.Join(folder.Dir, "a b.ach"))
		if wantErr == nil {
			check(t, err)
		} else {
			wantError(t, err, wantErr)
		}
	}
}

func TestOpenSSHIsReconnectedAfterACut(t *testing.T) {
	t.Parallel()
	server := services.OpenSSH(t)
	content := noise(8 << 20)
	server.Stage(t, "a", []byte(content))
	proxy := newProxy(t, server.Addr(), 0)
	files, name := filesOf(t, through(proxy, server)+"&maximumResumes=0"), path.Join(server.Dir, "a")

	r := must(files.Open(t.Context(), name, int64(len(content))))
	defer r.Close()
	_, err := r.Read(make([]byte, 1))
	proxy.Cut()
	for buffer := make([]byte, 1<<20); err == nil; {
		_, err = r.Read(buffer)
	}
	wantError(t, err, ErrConnection)
	if got, err := read(t, files, name, len(content)); err != nil || got != content {
		t.Errorf("read %d bytes: %v", len(got), err)
	}

	time.Sleep(longIdle)
	proxy.Forget()
	check(t, files.Rename(t.Context(), name, name+".done"))
	wantCount(t, "connections", proxy.Connections(), 3)
}

func TestOnlyOpenSSHIsTrustedToRefuseARenameByItself(t *testing.T) {
	for uri, want := range map[string]bool{services.OpenSSH(t).URI(""): true, newBank(t, sftptest.Config{}).uri(""): false} {
		c := newComponent(t)
		folderOf(t, c, uri)
		l := link.New(c.servers[0].connection.Settings, new(link.Network), slog.New(slog.DiscardHandler))
		defer l.Close()
		if got := must(l.Conn(t.Context())).IsOpenSSH; got != want {
			t.Errorf("%s is taken for OpenSSH: %t", endpointOf(uri), got)
		}
	}
}

func TestOpenSSHListsALongDirectoryWholeAndKnowsWhichFilesHaveAged(t *testing.T) {
	t.Parallel()
	server := services.OpenSSH(t)
	for i := range 1234 {
		check(t, os.WriteFile(filepath.Join(server.LocalDir, fmt.Sprint(i)), nil, 0o666))
	}
	soon := time.Now().Add(time.Minute)
	check(t, errors.Join(os.Chtimes(server.LocalDir+"/1", lastYear, lastYear), os.Chtimes(server.LocalDir+"/2", soon, soon)))
	aged := map[string]bool{}
	entries := must(filesOf(t, server.URI("")).List(t.Context(), server.Dir))
	for _, entry := range entries {
		aged[entry.Name] = entry.Aged
	}
	if len(entries) != 1234 || len(aged) != 1234 || !aged["1"] || aged["2"] {
		t.Errorf("%d entries of %d names; aged: the old one %t, the new one %t", len(entries), len(aged), aged["1"], aged["2"])
	}
}

func TestAFileIsDownloadedAgainBeforeItsMoveUnlessItHadAged(t *testing.T) {
	t.Parallel()
	for modified, want := range map[time.Time]int{lastYear: 1, time.Now().Add(time.Minute): 2} {
		opens := &tally{op: sftptest.Open}
		b := newBank(t, sftptest.Config{AsOpenSSH: true, After: func(request sftptest.Request) { opens.matches(request) }})
		b.put(t, "a", "x")
		check(t, os.Chtimes(filepath.Join(b.dir, "a"), modified, modified))
		engine, _ := pickUp(t, b.uri("&delete=true"))
		check(t, runOnce(t, engine))
		wantCount(t, "downloads", opens.count(), want)
	}
}
