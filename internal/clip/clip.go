// Package clip shortens text that is kept or shown.
package clip

import "strings"

// Text returns text, or if it has more than most bytes, its start and an ellipsis. It splits no character.
func Text(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
