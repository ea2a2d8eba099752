// Package versioned reads stored JSON that says which version of its format it has.
package versioned

import (
	"encoding/json"
	"fmt"
)

// Decode fills doc, of which version is a field. Its errors start with what.
//
// A newer format is refused as such even if it does not fit doc, as it is not damaged.
func Decode[T any](what string, stored []byte, doc *T, version *int, known int) error {
	err := json.Unmarshal(stored, doc)
	if *version > known {
		return fmt.Errorf("%s has format %d, from a newer version of Caravan; this one reads up to %d", what, *version, known)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", what, err)
	}
	return nil
}
