package inbox

import (
	"testing"
	"time"

	"github.com/caravan/caravan/state"
)

const storedRecord = `{"v":1,"phase":"processed","id":"0123456789abcdef0123","sha256":"ab","size":3,"modified":5,` +
	`"unsure":"2026-01-02T03:04:05Z","deliveries":2,"newest":5,"attempts":1,"nextTry":"2026-01-02T03:04:06Z","cause":"down",` +
	`"held":{"sha256":"cd","size":4,"modified":6,"parts":"parts 1-2","released":true},"verified":true,"presumed":true,"spare":true,` +
	`"target":{"template":"${x}","place":"YQ=="},"key":"aw==",` +
	`"owed":{"outcome":"handled","error":"bad","parts":{"completed":2},"started":"2026-01-02T03:04:05Z"},"marker":"TOKEN"}`

func TestStoredFormatStaysAsItIs(t *testing.T) {
	r, err := decodeRecord([]byte(storedRecord))
	if err != nil {
		t.Fatal(err)
	}
	if change, _ := r.change(); string(change.Value) != storedRecord {
		t.Errorf("stored again as %s", change.Value)
	}
}

func TestIDsStayAsTheyAre(t *testing.T) {
	c := content{Checksum: "ab", stamp: stamp{3, time.Second.Nanoseconds()}}
	if id := new(record).next(state.Key{Space: spaceOf("file:/in", ""), Name: "a"}, c).ID; id != "221baece84f22ac4c597" {
		t.Errorf("the id is now %s", id)
	}
}

func FuzzDecodeRecord(f *testing.F) {
	for _, seed := range []string{storedRecord, `{"v":2}`, `{"v":1,"phase":"other"}`, `{}`, `null`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		r, err := decodeRecord(value)
		if err != nil || r.Phase == "" {
			return
		}
		change, err := r.change()
		if err != nil {
			return // a time that JSON can read but not write
		}
		if again, err := decodeRecord(change.Value); err != nil || again.Phase != r.Phase || again.stamp != r.stamp {
			t.Errorf("%s came back as %+v, %v", value, again, err)
		}
	})
}
