package inbox

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/idempotent"
)

const (
	defaultArchive = ".camel"
	deepestFolder  = 32 // also ends a loop of links
	mostConcurrent = 1024
)

// Options are the settings of a consumer, as [Options.Declare] reads them from a URI.
type Options struct {
	delay, initialDelay time.Duration
	autoCreate          bool

	noop, delete              bool
	move, moveFailed, preMove string

	include, exclude       *regexp.Regexp
	includeExt, excludeExt []string
	antInclude, antExclude []string
	fileName               caravan.Expression
	recursive              bool
	minDepth, maxDepth     int

	sortBy       []sortKey
	maxMessages  int
	concurrency  int
	doneFileName string
	charset      encoding.Encoding

	readLock    readLock
	quietPeriod time.Duration

	idempotent    string // "true", "false", or "" if the URI does not say
	idempotentKey caravan.Expression
	repository    idempotent.Repository
	group         string
}

type readLock string

const (
	lockNone              readLock = "none"
	lockChanged           readLock = "changed"
	lockMarkerFile        readLock = "markerFile"
	lockRename            readLock = "rename"
	lockIdempotent        readLock = "idempotent"
	lockIdempotentChanged readLock = "idempotent-changed"
	lockIdempotentRename  readLock = "idempotent-rename"
)

func (l readLock) renames() bool { return l == lockRename || l == lockIdempotentRename }

func (l readLock) idempotent() bool { return strings.HasPrefix(string(l), string(lockIdempotent)) }

// Declare returns the options of a consumer, which decode into o.
func (o *Options) Declare(remote bool) []component.Option {
	quietPeriod, autoCreate := "1s", "true"
	if remote {
		quietPeriod, autoCreate = "5s", "false"
	}
	return []component.Option{
		component.Duration(&o.delay, "delay", "500ms", "The pause between the end of one poll and the start of the next."),
		component.Duration(&o.initialDelay, "initialDelay", "0", "The pause before the first poll. RunOnce does not make it."),
		component.Bool(&o.autoCreate, "autoCreate", autoCreate, "Create the directory if it is missing. Otherwise a missing directory fails the poll."),

		component.Text(&o.move, "move", defaultArchive, "Where a finished file goes: a directory, relative to the file's own or absolute, or with `${..}` the whole target path. A name that is taken gets a suffix."),
		component.Bool(&o.delete, "delete", "false", "Delete a finished file instead of moving it."),
		component.Bool(&o.noop, "noop", "false", "Leave a finished file where it is, and remember it by name and content."),
		component.Text(&o.moveFailed, "moveFailed", "", "Where a failed file goes, written like `move`, with `NAME.reason` beside it. Without it, the file stays and is tried again with backoff."),
		component.Text(&o.preMove, "preMove", "", "Where a file goes before the route runs, written like `move`. A file that a crash or a failure leaves there is picked up again."),

		component.Parsed(&o.include, "include", "regex", "", "Take only files whose whole name, without its directory, matches. Ignores case.", parseNamePattern),
		component.Parsed(&o.exclude, "exclude", "regex", "", "Leave files whose whole name, without its directory, matches. Ignores case, and wins over every include.", parseNamePattern),
		component.Parsed(&o.includeExt, "includeExt", "list", "", "Take only files with one of these extensions, such as `ach,csv`. Ignores case.", parseExtensions),
		component.Parsed(&o.excludeExt, "excludeExt", "list", "", "Leave files with one of these extensions. Ignores case.", parseExtensions),
		component.Parsed(&o.antInclude, "antInclude", "list", "", "Take only files whose relative path matches one of these Ant patterns, such as `**/*.ach`.", parseGlobs),
		component.Parsed(&o.antExclude, "antExclude", "list", "", "Leave files whose relative path matches one of these Ant patterns.", parseGlobs),
		component.Expression(&o.fileName, "fileName", "", "Take only the file of this relative name. It is evaluated at each poll, so it can hold a date."),
		component.Bool(&o.recursive, "recursive", "false", "Look in subdirectories too, except hidden ones and those that files are moved to."),
		component.Int(&o.minDepth, "minDepth", "1", 0, deepestFolder, "With `recursive`, the least depth at which files are taken. The directory itself is 1."),
		component.Int(&o.maxDepth, "maxDepth", "", 1, deepestFolder, fmt.Sprintf("With `recursive`, the greatest depth at which files are taken. Without it, directories deeper than %d are reported as a fault.", deepestFolder)),

		component.Parsed(&o.sortBy, "sortBy", "keys", "file:name", "The order of files: keys such as `file:name`, `file:modified` or `file:size`, joined by `;`, each optionally after `reverse:` and `ignoreCase:`. The name breaks ties.", parseSortKeys),
		component.Int(&o.maxMessages, "maxMessagesPerPoll", "0", 0, math.MaxInt, "The most files that one poll delivers, counted after sorting; 0 is no limit. Files that are done, held or backing off do not count."),
		component.Int(&o.concurrency, "concurrency", "1", 1, mostConcurrent, "How many files may be in the route's steps at once. Above 1, they no longer keep their order."),
		component.Text(&o.doneFileName, "doneFileName", "", "Take a file only once this file is beside it: a fixed name, or one made with `${file:name}` or `${file:name.noext}`. It is removed after its files have gone."),

		component.Choice(&o.readLock, "readLock", lockChanged, "What must hold before a file is read. All but `none` wait for the quiet period; `markerFile` and `rename` add their check; the `idempotent` ones also drop duplicates.",
			lockNone, lockChanged, lockMarkerFile, lockRename, lockIdempotent, lockIdempotentChanged, lockIdempotentRename),
		component.Duration(&o.quietPeriod, "readLockCheckInterval", quietPeriod, "The quiet period: how long a file's size and time must stay the same. All files wait it out together."),

		component.Choice(&o.idempotent, "idempotent", "", "`true` skips a file whose key has been processed before, also after it was moved or deleted. `false` with `noop` delivers every file at every poll.", "true", "false"),
		component.Expression(&o.idempotentKey, "idempotentKey", "", "What makes two files the same, such as `${header.CamelFileChecksum}`. By default it is the folder, the name and the content. Setting it turns `idempotent` on."),
		component.Ref(&o.repository, "idempotentRepository", "Where keys are kept; by default in the engine's state. Setting it turns `idempotent` on."),
		component.Text(&o.group, "consumerGroup", "", "Routes on one folder share its files, each file going to one of them. A route in another group keeps records of its own, so with `noop` each group sees every file."),
	}
}

func parseNamePattern(text string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(text); err != nil {
		return nil, fmt.Errorf("%w; for a pattern such as *.csv, use antInclude or antExclude", err)
	}
	return regexp.Compile(`(?is)^(?:` + text + `)$`)
}

func parseList(text string) ([]string, error) {
	items := strings.Split(text, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	if slices.Contains(items, "") {
		return nil, errors.New("the list has an empty item")
	}
	return items, nil
}

// parseExtensions returns each extension in lower case, with its dot.
func parseExtensions(text string) ([]string, error) {
	items, err := parseList(strings.ToLower(text))
	for i, item := range items {
		if strings.ContainsAny(item, "*?/") {
			return nil, errors.New("an extension is plain text, such as csv; for a pattern, use antInclude or antExclude")
		}
		items[i] = "." + strings.TrimPrefix(item, ".")
	}
	return items, err
}

// notSpecialInAnt escapes what only doublestar reads as a pattern.
var notSpecialInAnt = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

func parseGlobs(text string) ([]string, error) {
	items, err := parseList(text)
	for i, item := range items {
		if strings.HasPrefix(item, "/") {
			return nil, errors.New("a pattern is relative to the directory, so it cannot start with /")
		}
		if items[i] = notSpecialInAnt.Replace(item); !doublestar.ValidatePattern(items[i]) {
			return nil, doublestar.ErrBadPattern
		}
	}
	return items, err
}
