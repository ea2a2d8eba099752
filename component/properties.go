package component

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/caravan/caravan/internal/suggest"
)

// Properties are the values of placeholders:
//
//	{{key}}  {{key:default}}  {{env:NAME}}  {{env:NAME:default}}  {{?key}}
//
// The last drops its URI option when the key is not set. A property's value may
// hold further placeholders; an environment variable's is taken as it is.
type Properties map[string]string

const maxPlaceholderDepth = 16

var (
	placeholderPattern = regexp.MustCompile(`\{\{((?:[^{}]|\{\{[^{}]*\}\})+)\}\}`)

	errUnsetOptional = errors.New("an optional placeholder, {{?key}}, that is not set can stand only in an option's value")
)

// Expand replaces the placeholders in text.
func (p Properties) Expand(text string) (string, error) { return p.expand(text, verbatim) }

func verbatim(text string) (string, error) { return text, nil }

// expand passes the text between placeholders through literal.
func (p Properties) expand(text string, literal func(string) (string, error)) (string, error) {
	return p.expandWithin(nil, text, literal)
}

// expandWithin expands text, which is the value of the last of the given keys.
func (p Properties) expandWithin(keys []string, text string, literal func(string) (string, error)) (string, error) {
	var out strings.Builder
	var mistakes []error
	add := func(piece string, err error) {
		out.WriteString(piece)
		mistakes = append(mistakes, err)
	}
	done := 0
	for _, match := range placeholderPattern.FindAllStringSubmatchIndex(text, -1) {
		add(literal(text[done:match[0]]))
		add(p.resolve(keys, text[match[2]:match[3]]))
		done = match[1]
	}
	add(literal(text[done:]))
	return out.String(), errors.Join(mistakes...)
}

func (p Properties) resolve(keys []string, placeholder string) (string, error) {
	key, value, final, err := p.lookup(placeholder)
	switch {
	case err != nil && len(keys) > 0 && !errors.Is(err, errUnsetOptional) && !strings.HasPrefix(key, "env:"):
		// What looks like a placeholder may be a piece of a password.
		return "", fmt.Errorf("the value of {{%s}} holds a placeholder that is not set", keys[len(keys)-1])
	case err != nil || final:
		return value, err
	case slices.Contains(keys, key) || len(keys) == maxPlaceholderDepth:
		return "", fmt.Errorf("placeholder {{%s}} refers to itself, or nests more than %d deep", key, maxPlaceholderDepth)
	}
	return p.expandWithin(append(keys, key), value, verbatim)
}

// lookup returns a placeholder's value, which is final if it cannot hold further ones.
func (p Properties) lookup(placeholder string) (key, value string, final bool, err error) {
	placeholder, optional := strings.CutPrefix(placeholder, "?")
	name, fromEnv := strings.CutPrefix(placeholder, "env:")
	name, fallback, hasFallback := strings.Cut(name, ":")

	key = name
	value, isSet := p[name]
	if fromEnv {
		key = "env:" + name
		value, isSet = os.LookupEnv(name)
	}
	switch {
	case isSet:
		return key, value, fromEnv, nil
	case hasFallback:
		return key, fallback, false, nil
	case optional:
		return key, "", false, errUnsetOptional
	case fromEnv:
		return key, "", false, fmt.Errorf("environment variable %s is not set", name)
	}
	hint := "; set it with route.WithProperties"
	if closest, ok := suggest.Closest(name, slices.Collect(maps.Keys(p))); ok {
		hint = fmt.Sprintf("; did you mean {{%s}}?", closest)
	}
	return key, "", false, fmt.Errorf("unknown placeholder {{%s}}%s", name, hint)
}

// expandLeading replaces a placeholder at the very start of text by its value,
// which is URI text whose own placeholders are left for the parser.
func (p Properties) expandLeading(text string, wholeURI bool) (string, error) {
	for range maxPlaceholderDepth {
		match := placeholderPattern.FindStringSubmatchIndex(text)
		if match == nil || match[0] != 0 {
			return text, nil
		}
		_, value, _, err := p.lookup(text[match[2]:match[3]])
		if err != nil && !errors.Is(err, errUnsetOptional) {
			return "", err
		}
		rest := text[match[1]:]
		if _, query := cutOutsidePlaceholders(value, '?'); wholeURI && query != "" && strings.HasPrefix(rest, "?") {
			rest = "&" + rest[1:]
		}
		text = value + rest
	}
	return "", fmt.Errorf("a placeholder refers to itself, or nests more than %d deep", maxPlaceholderDepth)
}

// cutOutsidePlaceholders is strings.Cut for a separator that no placeholder encloses.
func cutOutsidePlaceholders(text string, separator byte) (before, after string) {
	masked := placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		return strings.Repeat("_", len(placeholder))
	})
	if at := strings.IndexByte(masked, separator); at >= 0 {
		return text[:at], text[at+1:]
	}
	return text, ""
}
