package component_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caravan/caravan/component"
)

var properties = component.Properties{ //nolint:gosec // a made-up password
	"dir": "in/ach", "user": "ops@corp", "host": "bank:2222", "pw": `p@ss+w%rd#&)/x?a=b`,
	"uri": "sftp://{{user}}@{{host}}/{{dir}}?a={{pw}}", "options": "a=1&b={{dir}}",
	"indirect": "{{dir}}/more", "raw": "RAW(a&b)", "loop": "{{pool}}", "pool": "x{{loop}}", "self": "{{self}}",
}

// spell shows all of a URI, with its options a and b.
func spell(uri component.URI) string {
	pieces := []string{uri.Scheme, uri.User, uri.Password, uri.Path}
	for _, name := range []string{"a", "b"} {
		if value, ok := uri.Parameter(name); ok {
			pieces = append(pieces, name+"="+value)
		}
	}
	return strings.Join(pieces, "|")
}

func TestParseURI(t *testing.T) {
	t.Setenv("CARAVAN_TEST", "{{dir}}&b=2")
	for text, want := range map[string]string{
		"direct:start":                     "direct|||start",
		"FILE:C:/my dir?a=1&":              "file|||C:/my dir|a=1",
		"file:///abs/x@y":                  "file|||/abs/x@y",
		"file://C:/dir":                    "file|||C:/dir",
		`file://C:\dir`:                    `file|||C:\dir`,
		"sftp://ops:p%2Fw@host:22//abs":    "sftp|ops|p/w|host:22//abs",
		"sftp://ops@corp@[::1]:22/in":      "sftp|ops@corp||[::1]:22/in",
		"sftp://{{user}}:{{pw}}@{{host}}/": "sftp|ops@corp|" + properties["pw"] + "|bank:2222/",
		"sftp://h:{{port:22}}/in":          "sftp|||h:22/in",
		"x:y?a=.+%20z&b=":                  "x|||y|a=.+ z|b=",
		"x:y?a=RAW(%&)(+)&b=RAW{})&}":      "x|||y|a=%&)(+|b=})&",
		"x:y?a=RAW({{pw}})&b={{pw}}":       "x|||y|a=" + properties["pw"] + "|b=" + properties["pw"],
		"x:y?a={{raw}}&b=RAW({{raw}})":     "x|||y|a=a&b|b=RAW(a&b)",
		"x:{{indirect}}?a={{no:d&?}}":      "x|||in/ach/more|a=d&?",
		"x:y?a={{no:{{dir}}}}&b={{no:}}":   "x|||y|a=in/ach|b=",
		"x:y?a={{?no}}&b={{?dir}}":         "x|||y|b=in/ach",
		"x:y?a={{env:CARAVAN_TEST}}":       "x|||y|a={{dir}}&b=2",
		"x:y?a={{env:CARAVAN_UNSET:d}}":    "x|||y|a=d",
		"x:y?a=${file:name}.{{dir}}":       "x|||y|a=${file:name}.in/ach",
		"{{uri}}?b=2":                      "sftp|ops@corp||bank:2222/in/ach|a=" + properties["pw"] + "|b=2",
		"x:y?{{options}}&{{?no}}":          "x|||y|a=1|b=in/ach",
	} {
		if uri, err := component.ParseURI(text, properties); err != nil || spell(uri) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", text, spell(uri), err, want)
		}
	}
}

func TestParseURINamesItsMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"inbox":                      "does not start with a scheme",
		"sftp://host:port/in":        "the port is not a number",
		"x:y?a":                      "option 1 is not NAME=VALUE",
		"x:y?a=1&a=2":                "option a: it is given twice",
		"x:y?a=RAW(b":                "no closing bracket",
		"x:y?a=100%":                 "write %25",
		"x:{{dri}}?a={{hots}}":       "did you mean {{host}}",
		"x:{{unheard.of}}":           "route.WithProperties",
		"x:{{env:CARAVAN_UNSET}}":    "environment variable CARAVAN_UNSET is not set",
		"x:{{?no}}":                  "only in an option's value",
		"x:{{loop}}":                 "refers to itself",
		"{{self}}":                   "refers to itself",
		"x:y?password={{pw}&noop=on": "is not closed",
	} {
		if _, err := component.ParseURI(text, properties); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestAnyPasswordArrivesUnchangedAndIsNeverPrinted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "s3cr3t" + rapid.StringMatching(`[a-z&=?#%+@:/()$ ]{0,20}`).Draw(t, "secret")
		uri, err := component.ParseURI("sftp://ops:{{pw}}@host/in?a=RAW({{pw}})&b={{pw}}", component.Properties{"pw": secret})
		if want := "sftp|ops|" + secret + "|host/in|a=" + secret + "|b=" + secret; err != nil || spell(uri) != want {
			t.Fatalf("got %s, %v", spell(uri), err)
		}
		if printed := fmt.Sprintf("%v %+v %#v %s", uri, uri, uri, &component.Endpoint{URI: uri}); strings.Contains(printed, "s3cr3t") {
			t.Fatalf("printed as %s", printed)
		}
	})
}

func FuzzParseURI(f *testing.F) {
	for _, seed := range []string{"sftp://u:p@h:22/d?a=RAW({{pw}})&b=%20", "{{uri}}?{{options}}", "x:{{a:{{b}}}}", "x:y?a=RAW{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if uri, err := component.ParseURI(text, properties); err == nil && uri.Scheme == "" {
			t.Errorf("%q has no scheme and no error", text)
		}
	})
}
