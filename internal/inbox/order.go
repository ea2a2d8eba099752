package inbox

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caravan/caravan/internal/suggest"
)

// A sortKey compares two files by one property.
type sortKey func(a, b *file) int

// textKeys are the properties that are text, by their names in Camel's File language.
var textKeys = map[string]func(name string) string{
	"file:name":           func(name string) string { return name },
	"file:path":           func(name string) string { return name },
	"file:absolute.path":  func(name string) string { return name },
	"file:parent":         path.Dir,
	"file:onlyname":       path.Base,
	"file:name.noext":     func(name string) string { return strings.TrimSuffix(name, extensions(name)) },
	"file:onlyname.noext": func(name string) string { return strings.TrimSuffix(path.Base(name), extensions(name)) },
	"file:ext":            extensions,
	"file:name.ext":       extensions,
}

var numberKeys = map[string]func(stamp) int64{
	"file:modified": func(s stamp) int64 { return s.Modified },
	"file:size":     func(s stamp) int64 { return s.Size },
	"file:length":   func(s stamp) int64 { return s.Size },
}

// extensions returns a name's ending from its first dot on, such as ".tar.gz".
func extensions(name string) string {
	base := path.Base(name)
	if dot := strings.IndexByte(base, '.'); dot >= 0 {
		return base[dot:]
	}
	return ""
}

func parseSortKeys(text string) ([]sortKey, error) {
	var keys []sortKey
	for item := range strings.SplitSeq(text, ";") {
		item, reverse := strings.CutPrefix(strings.TrimSpace(item), "reverse:")
		item, ignoreCase := strings.CutPrefix(item, "ignoreCase:")
		key, err := parseSortKey(strings.TrimSuffix(strings.TrimPrefix(item, "${"), "}"), ignoreCase)
		if err != nil {
			return nil, err
		}
		if reverse {
			keys = append(keys, func(a, b *file) int { return key(b, a) })
		} else {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func parseSortKey(name string, ignoreCase bool) (sortKey, error) {
	if number, ok := numberKeys[name]; ok {
		return func(a, b *file) int { return cmp.Compare(number(a.stamp), number(b.stamp)) }, nil
	}
	text, ok := textKeys[name]
	switch {
	case !ok:
		known := slices.AppendSeq(slices.Collect(maps.Keys(textKeys)), maps.Keys(numberKeys))
		slices.Sort(known)
		return nil, errors.New("no such sort key" + suggest.Hint(name, known))
	case ignoreCase:
		return func(a, b *file) int {
			return strings.Compare(strings.ToLower(text(a.name)), strings.ToLower(text(b.name)))
		}, nil
	}
	return func(a, b *file) int { return strings.Compare(text(a.name), text(b.name)) }, nil
}

func sortFiles(files []*file, keys []sortKey) {
	slices.SortFunc(files, func(a, b *file) int {
		for _, key := range keys {
			if order := key(a, b); order != 0 {
				return order
			}
		}
		return strings.Compare(a.name, b.name)
	})
}
