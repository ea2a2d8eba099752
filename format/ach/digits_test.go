package ach

import (
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestParseDigitsAgreesWithStrconvWhicheverByteIsReplaced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		field := []byte(rapid.StringMatching(`[0-9]{1,20}`).Draw(t, "digits"))
		at := rapid.IntRange(0, len(field)-1).Draw(t, "at")
		for b := range byte(255) {
			field[at] = b + 1
			want, err := strconv.ParseUint(string(field), 10, 63)
			got, ok := parseDigits(field)
			if ok && (err != nil || strconv.FormatInt(got, 10) != strconv.FormatUint(want, 10)) || !ok && err == nil && want < math.MaxInt64-1e8 {
				t.Fatalf("%q: got %d, %v; strconv has %d, %v", field, got, ok, want, err)
			}
		}
	})
}
