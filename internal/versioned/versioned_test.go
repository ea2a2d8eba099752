package versioned_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caravan/caravan/internal/versioned"
)

func TestANewerFormatIsToldFromDamage(t *testing.T) {
	for stored, want := range map[string]string{
		`{"v":1,"n":7}`:     "7 <nil>",
		`{"v":2,"n":7}`:     "7 <nil>",
		`{"v":3,"n":"new"}`: "0 a note has format 3, from a newer version of Caravan; this one reads up to 2",
		`{"v":2,"n":"bad"}`: "0 a note is damaged: ",
		`{"v":`:             "0 a note is damaged: ",
	} {
		var doc struct{ V, N int }
		err := versioned.Decode("a note", []byte(stored), &doc, &doc.V, 2)
		if got := fmt.Sprint(doc.N, " ", err); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", stored, got, want)
		}
	}
}
