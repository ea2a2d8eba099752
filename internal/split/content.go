package split

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"

	"github.com/caravan/caravan"
)

// fingerprint identifies what is being split, so that progress is never applied
// to other content. Go values are compared as JSON, which follows pointers and
// orders maps; what JSON cannot express, such as an iterator, is taken on trust.
func fingerprint(content any) (string, error) {
	switch content := content.(type) {
	case caravan.Records:
		return fingerprint(content.Source())
	case caravan.Stream, string, []byte:
		return caravan.Checksum(content)
	}
	hash := sha256.New()
	add := func(value any) {
		if json.NewEncoder(hash).Encode(value) != nil {
			hash.Write([]byte("?"))
		}
	}
	if list := reflect.ValueOf(content); list.Kind() == reflect.Slice {
		for i := range list.Len() { // one at a time, to need little memory
			add(list.Index(i).Interface())
		}
	} else {
		add(content)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
