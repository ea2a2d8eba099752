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
	// Appends should be the same for all producers of a component. If it is nil,
	// the producer takes no account of others that append to its files.
	Appends *Appends

	fileName      caravan.Expression
	fileExist     policy
	moveExisting  caravan.Expression
	appendChars   string
	flatten       bool
	tempPrefix    string
	tempFileName  caravan.Expression
	doneFileName  string
	charset       encoding.Encoding
	autoCreate    bool
	allowNullBody bool
	writeDirectly bool
	forceWrites   bool
	verifySize    bool
	inDoubt       doubtPolicy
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
	keepBoth        policy = "KeepBoth"
)

// A doubtPolicy is a value of inDoubt.
type doubtPolicy string

const (
	failInDoubt doubtPolicy = "Fail"
	resend      doubtPolicy = "Resend"
	assumeSent  doubtPolicy = "AssumeSent"
)

// Declare returns the options, bound to o.
func (o *Options) Declare() []component.Option {
	return []component.Option{
		component.Expression(&o.fileName, "fileName", "",
			"The file's name, which may hold subdirectories. Without it: the header `CamelFileName`, or else the message id."),
		component.Choice(&o.fileExist, "fileExist", failIfDifferent,
			"What to do when the name is taken. `FailIfDifferent` accepts a file with the same bytes and fails on any other. "+
				"`Override` and `TryRename` replace the file. `Append` adds to it. `Fail` always fails. "+
				"`Ignore` keeps the file and drops the message. `Move` first moves the file to `moveExisting`. "+
				"`KeepBoth` gives the new file a name with a mark.",
			failIfDifferent, override, appendTo, fail, ignore, move, tryRename, keepBoth),
		component.Expression(&o.moveExisting, "moveExisting", "",
			"Where `fileExist=Move` puts the old file: a directory beside it, such as `old`, or a whole path from the endpoint's directory, "+
				"such as `old/${date:now:yyyyMMdd}-${file:onlyname}`. If that name is taken too, both files are kept."),
		component.Parsed(&o.appendChars, "appendChars", "text", "",
			"Text to write after each body, such as a line end. `\\n`, `\\r`, `\\t` and `\\\\` are escapes.", unescape),
		component.Bool(&o.flatten, "flatten", "false", "Drop the directories from the name."),
		component.Text(&o.tempPrefix, "tempPrefix", "",
			"What goes before the name while the file is written, such as `tmp_`, or `../work/` for another directory on the same disk. "+
				"Without this or `tempFileName`, the temporary name is `.caravan-MARK.tmp`."),
		component.Expression(&o.tempFileName, "tempFileName", "",
			"The name while the file is written, from the file's own directory, such as `${file:name}.part`. Each send adds a mark of its own."),
		component.Bool(&o.writeDirectly, "writeDirectly", "false",
			"Write under the final name, for a target that bans renames or takes each file when it is closed. A reader can then see a partial file."),
		component.Choice(&o.inDoubt, "inDoubt", failInDoubt,
			"What to do when nothing can tell whether the target has taken a file: fail until somebody has asked its owner, "+
				"risk sending it twice, or risk not sending it.", failInDoubt, resend, assumeSent),
		component.Bool(&o.forceWrites, "forceWrites", "true",
			"Sync files and directories, where the system can. Without it, a power cut can lose a file that counts as sent."),
		component.Bool(&o.verifySize, "verifySize", "false", "Ask for the temporary file's size before renaming it, and fail unless all bytes are there."),
		component.Parsed(&o.doneFileName, "doneFileName", "text", "",
			"An empty file to make beside the file once that is whole: a fixed name, or one made with `${file:name}` or `${file:name.noext}`.",
			parseDoneFileName),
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
	forbid(o.writeDirectly && hasTempName, "writeDirectly=true makes no temporary file, so it takes neither tempPrefix nor tempFileName")
	forbid(o.writeDirectly && o.fileExist == move, "fileExist=Move renames the old file, and writeDirectly=true is for targets that ban renames")
	forbid(o.verifySize && (o.writeDirectly || o.fileExist == appendTo),
		"verifySize checks the temporary file, and there is none with writeDirectly=true or fileExist=Append")
	forbid(o.fileExist == move && o.moveExisting == nil, "fileExist=Move needs moveExisting")
	forbid(o.fileExist != move && o.moveExisting != nil, "moveExisting needs fileExist=Move, not %s", o.fileExist)
	forbid(o.fileExist == appendTo && o.charset != nil && writesByteOrderMark(o.charset),
		"with fileExist=Append, this charset would put a byte-order mark before every message: use UTF-16BE or UTF-16LE")
	return errors.Join(mistakes...)
}
