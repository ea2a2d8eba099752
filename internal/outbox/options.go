package outbox

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/charset"
)

// Options are a producer's URI options. They are set by decoding an endpoint
// with [Options.Declare].
type Options struct {
	fileName      caravan.Expression
	fileExist     policy
	moveExisting  caravan.Expression
	appendChars   string
	flatten       bool
	tempPrefix    string
	tempFileName  caravan.Expression
	doneFileName  caravan.Expression
	charset       encoding.Encoding
	autoCreate    bool
	allowNullBody bool
}

// A policy is a value of fileExist.
type policy string

const (
	failIfDifferent policy = "FailIfDifferent"
	override        policy = "Override"
	appendTo        policy = "Append"
	fail            policy = "Fail"
	ignore          policy = "Ignore"
	move            policy = "Move"
	tryRename       policy = "TryRename"
)

// Declare returns the options, bound to o.
func (o *Options) Declare() []component.Option {
	return []component.Option{
		component.Expression(&o.fileName, "fileName", "",
			"The file's name, which may hold subdirectories. Without it: the header CamelFileName, or else the message id."),
		component.Choice(&o.fileExist, "fileExist", failIfDifferent,
			"What to do when the name is taken. FailIfDifferent accepts a file with the same bytes and fails on any other. "+
				"Override and TryRename replace the file in one step. Append adds to it. Fail always fails. "+
				"Ignore keeps the file and drops the message. Move first moves the file to moveExisting.",
			failIfDifferent, override, appendTo, fail, ignore, move, tryRename),
		component.Expression(&o.moveExisting, "moveExisting", "",
			"Where fileExist=Move puts the old file, from the endpoint's directory: a directory, or a whole path in which ${file:name} "+
				"is the name being written. If that is taken too, both files are kept."),
		component.Parsed(&o.appendChars, "appendChars", "text", "",
			`Text to write after each body, such as a line end. \n, \r, \t and \\ are escapes.`, unescape),
		component.Bool(&o.flatten, "flatten", "false", "Drop the subdirectories from the name."),
		component.Text(&o.tempPrefix, "tempPrefix", "",
			"How the temporary name starts, in place of a dot. It may lead to another directory on the same file system, such as ../work/."),
		component.Expression(&o.tempFileName, "tempFileName", "",
			"The temporary name, from the file's directory, such as ${file:onlyname}.part. A mark for the send is added before its extension."),
		component.Expression(&o.doneFileName, "doneFileName", "",
			"An empty file to make beside the file once that is whole, such as ${file:name}.done."),
		charset.Option(&o.charset,
			"Write the body as text in this charset, and fail on a character that it lacks. Without it, bytes are written unchanged."),
		component.Bool(&o.autoCreate, "autoCreate", "true", "Make missing directories."),
		component.Bool(&o.allowNullBody, "allowNullBody", "false", "Write an empty file for a message with no body, instead of failing."),
	}
}

var escapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t")

func unescape(text string) (string, error) { return escapes.Replace(text), nil }

// contradictions returns every pair of options that cannot both be obeyed.
func (o *Options) contradictions() error {
	var mistakes []error
	forbid := func(wrong bool, format string, args ...any) {
		if wrong {
			mistakes = append(mistakes, fmt.Errorf(format, args...))
		}
	}
	hasTempName := o.tempPrefix != "" || o.tempFileName != nil
	forbid(o.tempPrefix != "" && o.tempFileName != nil, "tempPrefix and tempFileName both name the temporary file: keep one")
	forbid(o.fileExist == appendTo && hasTempName, "fileExist=Append writes in place, so it takes neither tempPrefix nor tempFileName")
	forbid(o.fileExist == move && o.moveExisting == nil, "fileExist=Move needs moveExisting")
	forbid(o.fileExist != move && o.moveExisting != nil, "moveExisting needs fileExist=Move, not %s", o.fileExist)
	return errors.Join(mistakes...)
}
