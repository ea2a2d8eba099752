package origin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/codec"
)

// propertyMissing lists the properties of a replay that could not be restored.
const propertyMissing = "CamelPropertiesMissing"

// isPlain reports whether a property is the engine's, and can be no secret. A replay
// that lacks the secret still finds its way by these.
func isPlain(name string, value any) bool {
	switch value.(type) {
	case int, bool:
		return strings.HasPrefix(name, "Camel")
	}
	return name == caravan.PropertyBranch || name == propertyPosition
}

func (s *Seal) storeProperties(ctx context.Context, ex *caravan.Exchange, o *Origin) (err error) {
	part := o.Part
	ex, part.Unstored = readable(ex)
	var plain, private codec.Headers
	values, room := s.state.Codec(), mostProperties
	for name, value := range ex.Properties() {
		encoded, err := values.EncodeHeaders(maps.All(map[string]any{name: value}))
		if err != nil || len(encoded)+len(name) > room {
			if !strings.HasPrefix(name, "Camel") {
				part.Unstored = append(part.Unstored, name)
			}
			continue
		}
		if room -= len(encoded) + len(name); isPlain(name, value) {
			plain = append(plain, codec.Header{Name: name, Value: value})
		} else {
			private, part.SealedNames = append(private, codec.Header{Name: name, Value: value}), append(part.SealedNames, name)
		}
	}
	part.Properties, _ = values.EncodeHeaders(plain.All()) // each has just been encoded
	if len(private) > 0 {
		encoded, _ := values.EncodeHeaders(private.All())
		part.Sealed, err = s.close(ctx, encoded, o.propertiesBinding())
	}
	return err
}

// readable returns a copy of ex whose properties can all be read, and the names of those
// that it lacks, which a replay could not restore.
func readable(ex *caravan.Exchange) (_ *caravan.Exchange, lacks []string) {
	ex = ex.Copy()
	missing, _ := ex.Property(propertyMissing).([]string)
	ex.SetProperty(propertyMissing, nil)
	for _, name := range missing {
		if !isReadable(ex, name) { // a step may have set it since
			ex.SetProperty(name, nil)
			lacks = append(lacks, name)
		}
	}
	return ex, lacks
}

func isReadable(ex *caravan.Exchange, name string) (ok bool) {
	defer func() { ok = recover() == nil }()
	ex.Property(name)
	return true
}

// restoreProperties makes a property that it cannot restore fail the step that reads
// it. To read it as unset could give a wrong result.
func (s *Seal) restoreProperties(ctx context.Context, ex *caravan.Exchange, o *Origin) (err error) {
	part := o.Part
	var private []byte
	if part.Sealed != nil {
		if private, err = s.open(ctx, part.Sealed, o.propertiesBinding()); err != nil {
			return err
		}
	}
	for _, encoded := range [][]byte{part.Properties, private} {
		properties, err := s.state.Codec().DecodeHeaders(encoded)
		if err != nil {
			return fmt.Errorf("the part's properties cannot be read: %w", err)
		}
		for name, value := range properties.All() {
			ex.SetProperty(name, value)
		}
	}

	markMissing(ex, part.Unstored, "was too large or of no type that can be kept for a replay")
	if private == nil {
		names := slices.DeleteFunc(slices.Clone(part.SealedNames), func(name string) bool { return name == caravan.PropertyExceptionCaught }) // the engine reads it
		markMissing(ex, names, "was "+whyUnopened)
	}
	return nil
}

func markMissing(ex *caravan.Exchange, names []string, why string) {
	if len(names) == 0 {
		return
	}
	missing, _ := ex.Property(propertyMissing).([]string)
	ex.SetProperty(propertyMissing, slices.Concat(missing, names))
	for _, name := range names {
		ex.SetProperty(name, caravan.Deferred(func() any {
			panic(fmt.Errorf("the property %s, which was set before the split, %s", name, why))
		}))
	}
}
