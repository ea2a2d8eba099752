package split

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"reflect"

	"github.com/caravan/caravan"
)

// fingerprint identifies what is being split, so that progress is never applied
// to other content. Go values are compared as JSON, which follows pointers and
// orders maps, and by their plain data, which JSON lacks if it is unexported.
// What neither can see, such as an iterator, is taken on trust.
func fingerprint(content any) (string, error) {
	switch content := content.(type) {
	case caravan.Records:
		return fingerprint(content.Source())
	case interface{ Fingerprint() string }:
		return content.Fingerprint(), nil
	case caravan.Stream, string, []byte:
		return caravan.Checksum(content)
	}
	hash := sha256.New()
	add := func(value any) {
		if json.NewEncoder(hash).Encode(value) != nil {
			hash.Write([]byte("?"))
		}
		addPlainData(hash, reflect.Indirect(reflect.ValueOf(value)))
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

// addPlainData follows no pointer, which may lead to something shared and changing.
func addPlainData(hash io.Writer, v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			addPlainData(hash, field)
		}
	case kind == reflect.Array || kind == reflect.Slice:
		for i := range v.Len() {
			addPlainData(hash, v.Index(i))
		}
	case kind == reflect.String:
		_, _ = fmt.Fprintf(hash, "%q", v.String())
	case kind == reflect.Bool:
		_, _ = fmt.Fprintln(hash, v.Bool())
	case v.CanInt():
		_, _ = fmt.Fprintln(hash, v.Int())
	case v.CanUint():
		_, _ = fmt.Fprintln(hash, v.Uint())
	case v.CanFloat():
		_, _ = fmt.Fprintln(hash, v.Float())
	}
}
