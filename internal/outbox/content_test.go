package outbox

import (
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"github.com/caravan/caravan/internal/filesys"
)

type latin1 struct{ stream }

func (latin1) Charset() encoding.Encoding { return charmap.ISO8859_1 }

var bothWays = []string{"fileExist=Override&", "fileExist=Append&"}

func TestTheBodyIsWrittenAsTheOptionsSay(t *testing.T) {
	cafe := latin1{func() io.Reader { return strings.NewReader("caf\xe9") }}
	for _, c := range []struct {
		query string
		body  any
		want  string
	}{
		{"", "", ""},
		{"", []byte("\xef\xbb\xbf\xff"), "\xef\xbb\xbf\xff"},
		{"", 42, "42"},
		{"", cafe, "caf\xe9"},
		{"charset=UTF-8", cafe, "café"},
		{"charset=windows-1252", "\uFEFF€", "\x80"},
		{"charset=ISO-8859-1", []byte("é"), "\xe9"},
		{"charset=ISO-8859-1", strings.Repeat("é", 2*chunk), strings.Repeat("\xe9", 2*chunk)},
		{`charset=IBM037&appendChars=\n`, "A", "\xc1\x25"},
		{`charset=UTF-16LE&appendChars=;`, "A", "A\x00;\x00"},
		{`appendChars=\t\\n\r\n`, "a", "a\t\\n\r\n"},
		{`appendChars=%0A`, strings.Repeat("x", chunk), strings.Repeat("x", chunk) + "\n"},
		{"allowNullBody=true&appendChars=;", nil, ""},
	} {
		for _, policy := range bothWays {
			d := newDesk(t)
			must(t, d.send(policy+c.query, "a", c.body))
			d.wantFiles(files{"a": c.want})
		}
	}
}

func TestABodyThatCannotBeWrittenLeavesNoTraceAndIsNotQuoted(t *testing.T) {
	for _, c := range []struct {
		query string
		body  any
		want  string
	}{
		{"", nil, "allowNullBody"},
		{"", struct{ secret int }{}, "cannot use"},
		{"charset=ISO-8859-1", "secret\n€", "line 2 of the body has a character"},
		{"charset=US-ASCII", strings.Repeat("secret\n", 100_000) + "é", "line 100001 of the body"},
		{"charset=UTF-8", "secret\xe9 ", "line 1 of the body is not UTF-8"},
	} {
		for _, policy := range bothWays {
			d := newDesk(t)
			err := d.send(policy+c.query, "a", c.body)
			if wantError(t, err, c.want); strings.Contains(err.Error(), "secret\n") {
				t.Errorf("the error quotes the body: %v", err)
			}
			d.wantFiles(files{})
		}
	}
}

func TestContradictionsAreMistakesAtTheStart(t *testing.T) {
	for query, want := range map[string]string{
		"fileExist=Move":                     "needs moveExisting",
		"moveExisting=old":                   "needs fileExist=Move",
		"fileExist=Append&tempPrefix=.":      "writes in place",
		"fileExist=Append&tempFileName=x":    "writes in place",
		"tempPrefix=.&tempFileName=x":        "keep one",
		"fileExist=Append&charset=UTF-16":    "byte-order mark",
		"charset=US-ASCII&appendChars=é":     "appendChars",
		"fileExist=Overide":                  `did you mean "Override"`,
		"doneFileName=${file:name}":          "the file itself",
		"doneFileName=${header.x}":           "only functions",
		"doneFileName=sub/${file:name}.done": "no directory",
	} {
		_, err := build(filesys.Folder{}, nil, query)
		wantError(t, err, want)
	}
}
