package origin

import (
	"fmt"

	"github.com/caravan/caravan/internal/progress"
)

// binding is the additional data that ties what is sealed to one message at one entrance.
// It has nothing that a letter can change on its way: no route id, channel, body or edit.
func (o *Origin) binding(what string) []byte {
	index := -1
	if o.Part != nil {
		index = o.Part.Index
	}
	bound := fmt.Sprintf("%q %q %d %q", asStored(o.Key), asStored(progress.IDBeforeEdits(o.wholeID())), index, asStored(what))
	return []byte(bound)
}

func (o *Origin) propertiesBinding() []byte {
	if o.Part.Unbound {
		return nil
	}
	return o.binding("properties") // unlike the name of a note, it has no slash
}

// asStored replaces each byte that is not UTF-8, as JSON does in [Origin.Text].
func asStored(text string) string { return string([]rune(text)) }
