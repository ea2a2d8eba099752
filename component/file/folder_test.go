package file

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caravan/caravan/component"
)

func parse(t *testing.T, text string) component.URI {
	t.Helper()
	uri, err := component.ParseURI(text, nil)
	if err != nil {
		t.Fatal(err)
	}
	return uri
}

func TestSpellingsOfADirectory(t *testing.T) {
	for _, c := range []struct{ uri, unix, windows string }{
		{"file:in", "in", "in"},
		{"file://in/sub/", "in/sub", "in/sub"},
		{"file:./in/../out", "out", "out"},
		{"file:/abs", "/abs", "/abs"},
		{"file:///abs", "/abs", "/abs"},
		{"file:C:/dir", "C:/dir", "C:/dir"},
		{"file://C:/dir", "C:/dir", "C:/dir"},
		{"file:///c:/dir/", "/c:/dir", "C:/dir"},
		{"file:C:/", "C:", "C:/"},
		{`file:C:\a b\dir`, `C:\a b\dir`, "C:/a b/dir"},
		{`file://C:\dir`, `C:\dir`, "C:/dir"},
		{`file:\\server\share\in`, `\\server\share\in`, "//server/share/in"},
		{"file:////server/share", "/server/share", "//server/share"},
	} {
		dir := parse(t, c.uri).Path
		if unix, windows := cleanDir(dir, false), cleanDir(dir, true); unix != c.unix || windows != c.windows {
			t.Errorf("%s is %s, and %s on Windows; want %s and %s", c.uri, unix, windows, c.unix, c.windows)
		}
	}
}

func TestAddressIsTheAbsolutePath(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	want := "file:" + filepath.ToSlash(dir) + "/in"
	for _, uri := range []string{"file:in", "file://./in/", want + "?noop=true"} {
		if folder, err := folderOf(parse(t, uri)); err != nil || folder.Address != want {
			t.Errorf("%s has the address %s, %v; want %s", uri, folder.Address, err, want)
		}
	}
}

func TestBadDirectoryIsAMistake(t *testing.T) {
	for uri, mention := range map[string]string{"file:": "missing", "file:in/${date:now:yyyy}": "fileName", "file://a@b/c": "leave out the //"} {
		if _, err := folderOf(parse(t, uri)); !strings.Contains(fmt.Sprint(err), mention) {
			t.Errorf("%s: %v", uri, err)
		}
	}
}
