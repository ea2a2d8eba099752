package remote

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"github.com/caravan/caravan/internal/filesys"
)

func namePacket(name string, mode, accessed, modified uint32) string {
	return string(ssh.Marshal(struct {
		Name, Line                                        string
		Flags                                             uint32
		Size                                              uint64
		User, Group, Mode, Accessed, Modified, Extensions uint32
		Key, Value                                        string
	}{name, "line", hasSize | hasOwner | hasMode | hasTimes | hasExtended, 7, 1, 2, mode, accessed, modified, 1, "k", "v"}))
}

var everyKind = "\x00\x00\x00\x09" + namePacket(".", typeDir, 20, 10) + namePacket("..", typeDir, 99, 99) + namePacket("a/..", 0, 0, 0) +
	namePacket("pipe", typePipe, 0, 0) + namePacket("/in/old", 0o100644, 0, 19) + namePacket("new", 0o100644, 0, 20) +
	namePacket("link", typeLink, 0, 30) + namePacket("sub", typeDir|0o755, 0, 30) + "\x00\x00\x00\x04bare\x00\x00\x00\x00\x00\x00\x00\x00"

func TestABatchOfNamesIsReadWholeOrRefused(t *testing.T) {
	var l listing
	ok := l.add(&fields{[]byte(everyKind)})
	if diff := cmp.Diff([]filesys.Entry{
		{Name: "old", Size: 7, Modified: time.Unix(19, 0)},
		{Name: "new", Size: 7, Modified: time.Unix(20, 0)},
		{Name: "link", Size: 7, Modified: time.Unix(30, 0)},
		{Name: "sub", Size: 7, Modified: time.Unix(30, 0), IsDir: true},
		{Name: "bare", Modified: time.Unix(0, 0)},
	}, l.entries); diff != "" || !ok || !cmp.Equal(l.links, []int{2}) {
		t.Errorf("%t, links %v: %s", ok, l.links, diff)
	}
	for cut := range len(everyKind) {
		if new(listing).add(&fields{[]byte(everyKind[:cut])}) {
			t.Errorf("its first %d bytes pass for the whole", cut)
		}
	}
}

func TestAFileIsAgedOnlyIfBothClocksHavePassedItsTime(t *testing.T) {
	var l listing
	l.add(&fields{[]byte(everyKind)})
	for ours, want := range map[int64][2]bool{1000: {true, false}, 20: {false, false}} {
		l.markAged(time.Unix(ours, 0))
		if got := [2]bool{l.entries[0].Aged, l.entries[1].Aged}; got != want {
			t.Errorf("at %d by our clock and 20 by the server's, files of 19 and 20 are aged: %v", ours, got)
		}
	}
}

func FuzzNoListedNameLeavesItsDirectory(f *testing.F) {
	f.Add([]byte(everyKind))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		var l listing
		l.add(&fields{packet})
		for _, entry := range l.entries {
			if entry.Name == "" || entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/") {
				t.Errorf("%q is listed", entry.Name)
			}
		}
		if (&fields{packet}).refusal().Error() == "" {
			t.Error("a refusal has no text")
		}
	})
}
