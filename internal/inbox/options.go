package inbox

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/internal/charset"
)

const (
	defaultArchive = ".camel"
	deepestFolder  = 32 // also ends a loop of links
	mostConcurrent = 1024
)

// Options are the settings of a consumer, as [Options.Declare] reads them from a URI.
type Options struct {
	// NewWatcher, if it is set, lets changes in the folder bring a poll forward.
	NewWatcher func() Watcher

	delay, initialDelay time.Duration
	autoCreate          bool
	allowMissing        bool

	noop, delete              bool
	move, moveFailed, preMove string

	selection

	sortBy       []sortKey
	strictOrder  bool
	maxMessages  int
	concurrency  int
	doneFileName *doneName
	charset      encoding.Encoding

	readLock    readLock
	quietPeriod time.Duration
	emptyFile   emptyPolicy
	emptyWait   time.Duration

	checkSize     bool
	readOnce      bool
	workDirectory string

	idempotent    string // "true", "false", or "" if the URI does not say
	idempotentKey caravan.Expression
	repository    idempotent.Repository
	group         string
}

// A selection is the options that say which files to take.
type selection struct {
	include, exclude       *regexp.Regexp
	includeExt, excludeExt []string
	antInclude, antExclude []string
	fileName               string
	recursive              bool
	minDepth, maxDepth     int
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
		component.Bool(&o.autoCreate, "autoCreate", autoCreate, "Create the directory, with a warning, if it is missing and has never been seen. Otherwise a missing directory fails the poll."),
		component.Bool(&o.allowMissing, "allowMissingDirectory", "false", "Treat a missing directory as an empty one, and do not create it."),

		component.Parsed(&o.move, "move", "path", defaultArchive, "Where a finished file goes: a directory, absolute or relative to the file's own, or with `${..}` the whole target path. A name that is taken gets a suffix.", notEmpty),
		component.Bool(&o.delete, "delete", "false", "Delete a finished file instead of moving it."),
		component.Bool(&o.noop, "noop", "false", "Leave a finished file where it is, and remember it by name and content."),
		component.Parsed(&o.moveFailed, "moveFailed", "path", "", "Where a failed file goes, written like `move`, with `NAME.reason` beside it. Without it, the file stays and is tried again with backoff.", notEmpty),
		component.Parsed(&o.preMove, "preMove", "path", "", "A directory that a file is moved to before the route runs. A file that a crash or a failure leaves there is picked up again. A relative `move` or `moveFailed` directory then starts from there.", notEmpty),

		component.Parsed(&o.include, "include", "regex", "", "Take only files whose whole name, without its directory, matches. Ignores case.", parseNamePattern),
		component.Parsed(&o.exclude, "exclude", "regex", "", "Leave files whose whole name, without its directory, matches. Ignores case, and wins over every include.", parseNamePattern),
		component.Parsed(&o.includeExt, "includeExt", "list", "", "Take only files with one of these extensions, such as `ach,csv`. Ignores case.", parseExtensions),
		component.Parsed(&o.excludeExt, "excludeExt", "list", "", "Leave files with one of these extensions. Ignores case.", parseExtensions),
		component.Parsed(&o.antInclude, "antInclude", "list", "", "Take only files whose relative path matches one of these Ant patterns, such as `**/*.ach`.", parseGlobs),
		component.Parsed(&o.antExclude, "antExclude", "list", "", "Leave files whose relative path matches one of these Ant patterns.", parseGlobs),
		component.Parsed(&o.fileName, "fileName", "Simple", "", "Take only files of this name. It is evaluated at each poll, so it can hold a date.", notEmpty),
		component.Bool(&o.recursive, "recursive", "false", "Look in subdirectories too, except hidden ones and those that files are moved to."),
		component.Int(&o.minDepth, "minDepth", "1", 0, deepestFolder, "With `recursive`, the least depth at which files are taken. The directory itself is 1."),
		component.Int(&o.maxDepth, "maxDepth", "", 1, deepestFolder, fmt.Sprintf("With `recursive`, the greatest depth at which files are taken. Without it, directories deeper than %d are reported as a fault.", deepestFolder)),

		component.Parsed(&o.sortBy, "sortBy", "keys", "file:name", "The order of files: keys such as `file:name`, `file:modified` or `file:size`, joined by `;`, each optionally after `reverse:` and `ignoreCase:`. The name breaks ties.", parseSortKeys),
		component.Bool(&o.strictOrder, "strictOrder", "false", "Make files wait for an earlier one that has failed, is held, is claimed by another instance or is not ready. Health names that file."),
		component.Int(&o.maxMessages, "maxMessagesPerPoll", "0", 0, math.MaxInt, "The most files that one poll delivers, counted after sorting; 0 is no limit. Files that are done, held or backing off do not count."),
		component.Int(&o.concurrency, "concurrency", "1", 1, mostConcurrent, "How many files may be in the route's steps at once. Above 1, they no longer keep their order."),
		component.Parsed(&o.doneFileName, "doneFileName", "name", "", "Take a file only once this file is beside it: a fixed name, or one made with `${file:name}` or `${file:name.noext}`. It is removed after its files have gone.", parseDoneName),
		charset.Option(&o.charset, "How the files' text is encoded, for steps that read it as text. The bytes themselves are never changed."),

		component.Choice(&o.readLock, "readLock", lockChanged, "What must hold before a file is read. All but `none` wait for the quiet period; `markerFile` and `rename` add their check; the `idempotent` ones also drop duplicates.",
			lockNone, lockChanged, lockMarkerFile, lockRename, lockIdempotent, lockIdempotentChanged, lockIdempotentRename),
		component.Duration(&o.quietPeriod, "readLockCheckInterval", quietPeriod, "The quiet period: how long a file's size and time must stay the same. All files wait it out together."),
		component.Choice(&o.emptyFile, "emptyFile", emptyDeliver, "What becomes of a file that stays empty: it reaches the route, is put away without, or fails.", emptyDeliver, emptySkip, emptyFail),
		component.Duration(&o.emptyWait, "emptyFileWait", "", fmt.Sprintf("How long an empty file is given to fill. By default it is %d quiet periods, or one with `doneFileName`.", emptyWaits)),

		component.Bool(&o.checkSize, "checkSize", "true", "Fail a file whose bytes are not as many as listed. `false` reads to the real end, for a server that lists zero or an estimate."),
		component.Bool(&o.readOnce, "readOnce", "false", "For a mailbox that allows one download: copy each file to `localWorkDirectory`, remove it from the source if it is still there, and work on the copy. `move` and `moveFailed` are then local."),
		component.Parsed(&o.workDirectory, "localWorkDirectory", "path", "", "Where `readOnce` keeps its copies, in a subdirectory for this source. It must survive a restart.", notEmpty),

		component.Choice(&o.idempotent, "idempotent", "", "`true` skips a file whose key has been processed before, also after it was moved or deleted. `false` with `noop` delivers every file at every poll.", "true", "false"),
		component.Expression(&o.idempotentKey, "idempotentKey", "", "What makes two files the same, such as `${header.CamelFileChecksum}`. By default it is the folder, the name and the content. Setting it turns `idempotent` on."),
		component.Ref(&o.repository, "idempotentRepository", "Where keys are kept; by default in the engine's state. Setting it turns `idempotent` on."),
		component.Text(&o.group, "consumerGroup", "", "Routes on one folder share its files, each file going to one of them. A route in another group keeps records of its own, so with `noop` each group sees every file."),
	}
}

func notEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

func parseNamePattern(text string) (*regexp.Regexp, error) {
	if _, err := notEmpty(text); err != nil {
		return nil, err
	}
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

// notSpecialInAnt escapes what only doublestar reads as a pattern, which also
// makes every pattern valid.
var notSpecialInAnt = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

func parseGlobs(text string) ([]string, error) {
	items, err := parseList(text)
	for i, item := range items {
		if strings.HasPrefix(item, "/") {
			return nil, errors.New("a pattern is relative to the directory, so it cannot start with /")
		}
		items[i] = notSpecialInAnt.Replace(item)
	}
	return items, err
}

// dropsDuplicates reports whether a key decides if a file has been seen.
func (o *Options) dropsDuplicates() bool {
	return o.idempotent != "false" &&
		(o.idempotent == "true" || o.noop || o.idempotentKey != nil || o.repository != nil || o.readLock.idempotent())
}

// repeats reports whether every file is delivered at every poll.
func (o *Options) repeats() bool { return o.noop && o.idempotent == "false" }

// remembers reports whether finished files stay and are passed over.
func (o *Options) remembers() bool { return o.noop && !o.repeats() }

// quiet returns how long a file must stay the same before it is read.
func (o *Options) quiet() time.Duration {
	if o.readLock == lockNone {
		return 0
	}
	return o.quietPeriod
}

// contradictions returns the mistakes that no option makes alone.
func (o *Options) contradictions(uri component.URI) error {
	given := func(name string) bool {
		_, isGiven := uri.Parameter(name)
		return isGiven
	}
	rules := []struct {
		broken  bool
		mistake string
	}{
		{o.noop && o.delete, "noop=true leaves a file and delete=true deletes it; choose one"},
		{o.noop && given("move"), "noop=true leaves a file and move moves it; choose one"},
		{o.noop && o.preMove != "", "noop=true leaves a file and preMove moves it; choose one"},
		{o.delete && given("move"), "delete=true deletes a file and move moves it; choose one"},
		{o.idempotent == "false" && (o.idempotentKey != nil || o.repository != nil || o.readLock.idempotent()),
			"idempotent=false contradicts idempotentKey, idempotentRepository and the idempotent read locks"},
		{o.readLock == lockNone && given("readLockCheckInterval"), "readLock=none has no quiet period, so readLockCheckInterval would do nothing"},
		{!o.recursive && (o.minDepth > 1 || o.maxDepth > 1), "a minDepth or maxDepth above 1 needs recursive=true"},
		{o.allowMissing && o.autoCreate && given("autoCreate"), "autoCreate=true makes a missing directory and allowMissingDirectory=true leaves it missing; choose one"},
		{o.strictOrder && o.concurrency > 1, "strictOrder=true takes one file at a time, so concurrency cannot be above 1"},
		{o.strictOrder && o.moveFailed != "", "strictOrder=true makes files wait for one that failed, and moveFailed takes that one out of the line; choose one"},
		{!o.checkSize && o.emptyWait > 0, "with checkSize=false no listing shows a file to be empty, so emptyFileWait would do nothing"},
		{o.readOnce && o.workDirectory == "", "readOnce=true needs localWorkDirectory, on a disk that survives a restart: the copy there may be the only one"},
		{!o.readOnce && o.workDirectory != "", "localWorkDirectory does nothing without readOnce=true; other downloads go to the system's temporary directory"},
		{o.readOnce && (o.noop || o.preMove != "" || o.doneFileName != nil || o.readLock == lockMarkerFile || o.readLock.renames()),
			"readOnce=true takes a file away in one read, so it cannot go with noop, preMove, doneFileName, or a read lock that marks or renames"},
		{o.maxDepth > 0 && o.minDepth > o.maxDepth, "minDepth is greater than maxDepth"},
		{!o.recursive && strings.Contains(literalParts(o.fileName), "/"), "a fileName in a subdirectory needs recursive=true"},
		{!o.recursive && len(o.antInclude) > 0 && !slices.ContainsFunc(o.antInclude, matchesAtTop),
			"antInclude names only files in subdirectories, which needs recursive=true"},
	}
	var mistakes []error
	for _, rule := range rules {
		if rule.broken {
			mistakes = append(mistakes, errors.New(rule.mistake))
		}
	}
	return errors.Join(mistakes...)
}

func matchesAtTop(glob string) bool {
	return !strings.Contains(strings.TrimSuffix(strings.ReplaceAll(glob, "**/", ""), "/**"), "/")
}

var functionPattern = regexp.MustCompile(`\$\{[^}]*\}`)

// literalParts returns a Simple template without its functions.
func literalParts(template string) string { return functionPattern.ReplaceAllString(template, "") }
