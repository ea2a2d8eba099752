package simple

import (
	"maps"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/suggest"
)

func (p *parser) file() term {
	p.expect(":", "${file:name}")
	start := p.at
	name, known := p.until(nameEnds), fileFunctions()
	if function, ok := known[name]; ok {
		return function
	}
	return p.fail(start, "unknown function \"file:%s\"%s", name, suggest.Hint(name, slices.Collect(maps.Keys(known))))
}

func fileFunctions() map[string]term {
	name := header(caravan.HeaderFileName)
	base := onName(name, func(name string) any { return name[baseStart(name):] })
	onlyName := computed(func(ex *caravan.Exchange) (any, error) {
		if only := ex.Header(caravan.HeaderFileNameOnly); only != nil {
			return only, nil
		}
		return base.evaluate(ex)
	})
	return map[string]term{
		"name":                  name,
		"name.noext":            withoutExtension(name, strings.IndexByte),
		"name.noext.single":     withoutExtension(name, strings.LastIndexByte),
		"name.ext":              extension(name, strings.IndexByte),
		"name.ext.single":       extension(name, strings.LastIndexByte),
		"ext":                   extension(name, strings.IndexByte),
		"ext.single":            extension(name, strings.LastIndexByte),
		"onlyname":              onlyName,
		"onlyname.noext":        withoutExtension(onlyName, strings.IndexByte),
		"onlyname.noext.single": withoutExtension(onlyName, strings.LastIndexByte),
		"parent":                header(caravan.HeaderFileParent),
		"path":                  header(caravan.HeaderFilePath),
		"absolute":              header(caravan.HeaderFileAbsolute),
		"absolute.path":         header(caravan.HeaderFileAbsolutePath),
		"size":                  header(caravan.HeaderFileLength),
		"length":                header(caravan.HeaderFileLength),
		"modified":              header(caravan.HeaderFileLastModified),
		"hash":                  header(caravan.HeaderFileChecksum),
	}
}

func onName(name term, change func(string) any) term {
	return name.then(func(value any) (any, error) {
		text, err := textOf(value)
		if err != nil {
			return nil, err
		}
		return change(text), nil
	})
}

func baseStart(name string) int { return strings.LastIndexByte(name, '/') + 1 }

// A dotFinder picks the first or the last dot.
type dotFinder func(text string, dot byte) int

// extensionDot returns -1 for a name with no extension. A dot in a folder's
// name does not start one, nor does a leading dot.
func extensionDot(name string, find dotFinder) int {
	base := baseStart(name)
	if dot := find(name[base:], '.'); dot > 0 {
		return base + dot
	}
	return -1
}

func withoutExtension(name term, find dotFinder) term {
	return onName(name, func(name string) any {
		if dot := extensionDot(name, find); dot >= 0 {
			return name[:dot]
		}
		return name
	})
}

func extension(name term, find dotFinder) term {
	return onName(name, func(name string) any {
		if dot := extensionDot(name, find); dot >= 0 {
			return name[dot+1:]
		}
		return nil
	})
}
