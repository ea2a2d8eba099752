package sqlstore

import (
	"reflect"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/retrystore"
	"github.com/caravan/caravan/retry"
)

// The bytes are the stored format of versions 2 and 3.
const storedDetails = "\x02o\x02r\x02s\x02a\x02t\x02b\x02e\x02\x04\x06\x08\x00\x0c\x0e\x10\x12\x02\x14\x02f\x02w"

func TestTheStoredDetailsOfAnEntryKeepTheirMeaning(t *testing.T) {
	at := time.UnixMilli
	want := retrystore.Record{Blob: "b", HeaderSize: 7, Entry: retry.Entry{
		Origin: "o", Route: "r", Step: "s", AckID: "a", BodyType: "t", LastError: "e",
		Due: at(1), Overdue: at(2), Expires: at(3), FirstFailure: at(4), Size: 6, Crashes: 8, Revision: 9,
		History: []retry.Attempt{{Time: at(10), Error: "f", By: "w"}},
	}}
	var got retrystore.Record
	if err := readDetails([]byte(storedDetails), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v with error %v", got, err)
	}
	if written := appendDetails(nil, &want); string(written) != storedDetails {
		t.Errorf("wrote %q", written)
	}
	for size := range len(storedDetails) {
		if readDetails([]byte(storedDetails[:size]), &retrystore.Record{}) == nil {
			t.Errorf("read the first %d bytes as whole", size)
		}
	}
}

func FuzzDetailsAreRefusedOrSurviveARoundTrip(f *testing.F) {
	f.Add([]byte(storedDetails))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second retrystore.Record
		if readDetails(data, &first) != nil {
			return
		}
		written := appendDetails(nil, &first)
		if err := readDetails(written, &second); err != nil || string(appendDetails(nil, &second)) != string(written) {
			t.Errorf("%+v came back as %+v, with error %v", first, second, err)
		}
	})
}
