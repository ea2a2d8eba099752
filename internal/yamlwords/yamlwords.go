// Package yamlwords turns advice for a Go programmer into the keys of a route file.
package yamlwords

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
)

type phrase struct {
	inGo   *regexp.Regexp
	inYAML string
}

// phrases are for the names that are not a key's, or not everywhere. Like sameName they are
// compiled at first use, which a program with no route file never makes.
var phrases = sync.OnceValue(func() []phrase {
	return []phrase{
		{regexp.MustCompile(`route\.(Catch|Finally)\b`), "do$1"},
		{regexp.MustCompile(`a route\.Repository\b`), "an idempotentRepository"},
		{regexp.MustCompile(`a route\.AggregationStrategy\b`), "an aggregationStrategy"},
		{regexp.MustCompile(`route\.GroupsID\b`), "groupsId"},
		{regexp.MustCompile(`route\.Parallel\b`), "concurrency"},
		{regexp.MustCompile(`route\.Repeatable\(\)`), "repeatable: true"},
		{regexp.MustCompile(`with WithPassphrase\b`), "as password or signaturePassword"},
		{regexp.MustCompile(`raise MaxSize\b`), "raise maxDecompressedSize"},
		{regexp.MustCompile(`raise Max(Ratio|Entries|RecordSize)\b`), "raise max$1"},
		{regexp.MustCompile(` csv\.Separator\b`), " delimiter"},
		{regexp.MustCompile(` csv\.Columns\b`), " header (in a split, columns)"},
		{regexp.MustCompile(` csv\.SkipLines\(0\)`), " the csv splitter's skipLines: 0"},
		{regexp.MustCompile(` csv\.(SkipLines|NoHeader)\b`), " the csv splitter's csv.$1"},
		{regexp.MustCompile(` json\.Lines\b`), " lines: true"},
		{regexp.MustCompile(` json\.New or json\.Of\b`), " json without lines"},
		{regexp.MustCompile(` jsonpath\.AllowNone\b`), " suppressExceptions"},
		{regexp.MustCompile(` use xpath\.As\[\[\]string\]`), " split by it"},
		{regexp.MustCompile(` xml\.Elements\b`), " the xml splitter"},
		{regexp.MustCompile(` zip\.Entries\b`), " the zipFile splitter"},
	}
})

// sameName finds the verbs and options whose key has their name. A file such as my-route.YAML is none.
var sameName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(` (route\.[A-Z][a-z]|csv\.(SkipLines|NoHeader|DecimalMark|Numbers)|fixed\.(Ignore|Length|CountBytes)|(xml|xpath)\.AllowNone)`)
})

// Text returns the text with keys in the place of Go's names.
func Text(text string) string {
	for _, p := range phrases() {
		text = p.inGo.ReplaceAllString(text, p.inYAML)
	}
	return sameName().ReplaceAllStringFunc(text, func(name string) string {
		_, name, _ = strings.Cut(name, ".")
		return " " + strings.ToLower(name[:1]) + name[1:]
	})
}

// Error is [Text] for an error. One that has no such advice is returned as it is.
func Error(err error) error {
	inGo := fmt.Sprint(err) // which gets over a nil pointer
	if inYAML := Text(inGo); inYAML != inGo {
		return &rewordedError{err, inYAML}
	}
	return err
}

type rewordedError struct {
	cause error
	text  string
}

func (e *rewordedError) Error() string { return e.text }

func (e *rewordedError) Unwrap() error { return e.cause }
