package ledger

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALedgerCutAtAnyByteGivesItsWholeLines(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger")
	book, err := Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = book.file.Close() }()
	want := []Entry{{Kind: Ready}, {Kind: Post, Turn: 12, Subject: "plain-1.txt:3", ID: "a-3"}}
	for _, e := range want {
		if err := book.Add(e.Kind, e.Turn, e.Subject, e.ID); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for size := range len(text) + 1 {
		cut := string(text[:size])
		got, err := Parse(cut)
		if err != nil || len(got) != max(0, strings.Count(cut, "\n")-1) {
			t.Fatalf("%q gives %v, %v", cut, got, err)
		}
		for i, entry := range got {
			if want[i].Time = entry.Time; entry != want[i] || entry.Time.Unix() == 0 {
				t.Fatalf("got %+v, want %+v", entry, want[i])
			}
		}
	}
}

func TestADamagedOrNewerLedgerIsRefusedByLine(t *testing.T) {
	for text, want := range map[string]string{
		"crashtest ledger 2\n":           "line 1",
		header + "1\tpost\t1\n":          "line 2",
		header + "soon\tpost\t1\ta\tb\n": "line 2",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
