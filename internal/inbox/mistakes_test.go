package inbox_test

import (
	"fmt"
	"testing"

	"github.com/caravan/caravan/route"
)

func TestMistakesAreFoundAtStartWithoutTouchingAnything(t *testing.T) {
	for options, mention := range map[string]string{
		"noop=true&delete=true":                        "choose one",
		"noop=true&move=done":                          "choose one",
		"noop=true&preMove=work":                       "choose one",
		"delete=true&move=done":                        "choose one",
		"idempotent=false&readLock=idempotent":         "contradicts",
		"readLock=none&readLockCheckInterval=2s":       "no quiet period",
		"readLock=fileLock":                            "known: changed",
		"minDepth=2":                                   "needs recursive=true",
		"antInclude=sub/*.csv":                         "needs recursive=true",
		"fileName=sub/a":                               "needs recursive=true",
		"fileName=.a":                                  "never taken",
		"fileName=${nothing}":                          "option fileName",
		"recursive=true&minDepth=3&maxDepth=2":         "greater than maxDepth",
		"include=*.csv":                                "use antInclude",
		"includeExt=*.csv":                             "use antInclude",
		"antInclude=a,,b":                              "empty item",
		"sortBy=file:modifed":                          `did you mean "file:modified"`,
		"move=":                                        "empty",
		"move=.":                                       "taken again",
		"moveFailed=/in/":                              "taken again",
		"preMove=work&move=..":                         "taken again",
		"move=${file:nam}":                             "option move",
		"preMove=../in":                                "being read",
		"preMove=${date:now:yyyyMMdd}/${file:name}":    "fixed directory",
		"doneFileName=${file:name}":                    "must add something",
		"doneFileName=${header.x}.done":                "no other function",
		"doneFileName=sub/ready":                       "no directory",
		"autoCreate=true&allowMissingDirectory=true":   "choose one",
		"strictOrder=true&concurrency=2":               "one file at a time",
		"strictOrder=true&moveFailed=e":                "out of the line",
		"checkSize=false&emptyFileWait=1s":             "would do nothing",
		"readOnce=true":                                "needs localWorkDirectory",
		"localWorkDirectory=w":                         "without readOnce=true",
		"readOnce=true&localWorkDirectory=w&noop=true": "cannot go with noop",
		"idempotentRepository=#key":                    "key",
	} {
		t.Run(options, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.wantMention(fmt.Sprint(w.whole(options).Check()), mention)
				w.want("calls", w.takeCalls(), map[string]int{})
			})
		})
	}
}

func TestTwoRoutesOnOneFolder(t *testing.T) {
	for _, c := range []struct {
		first, second string
		mistake       string
		taken         []string
	}{
		{"noop=true", "noop=true", "consumerGroup", nil},
		{"noop=true&includeExt=csv", "noop=true", "consumerGroup", nil},
		{"noop=true&includeExt=csv,xml", "noop=true&antInclude=*.xml", "consumerGroup", nil},
		{"noop=true&consumerGroup=audit", "", "moves or deletes", nil},
		{"consumerGroup=audit", "", "same group", nil},
		{"noop=true&includeExt=csv", "noop=true&includeExt=xml", "", []string{"csv", "xml"}},
		{"noop=true&includeExt=csv", "excludeExt=csv", "", []string{"csv", "xml"}},
		{"noop=true", "recursive=true&minDepth=2", "", []string{"csv", "xml"}},
		{"noop=true", "noop=true&consumerGroup=audit", "", []string{"csv", "csv", "xml", "xml"}},
		{"", "delete=true", "", []string{"csv", "xml"}},
	} {
		t.Run(c.first+" and "+c.second, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.put("a.csv", "csv", "a.xml", "xml")
				e := w.engine(from(c.first).Process(w.take), from(c.second).Process(w.take))
				if c.mistake != "" {
					w.onceFails(e, c.mistake)
				} else {
					w.once(e)
				}
				w.want("messages", sorted(w.bodies()), c.taken)
			})
		})
	}
}

func FuzzOptions(f *testing.F) {
	for _, seed := range []string{
		"sortBy=reverse:ignoreCase:${file:name};file:size", "doneFileName=x${file:name.noext}.y", "antInclude=**/[a{*,?\\&recursive=true",
		"move=${file:parent}/../a/${file:name}&preMove=//w", "fileName=a${file:name}(&include=a|(b)", "move=a",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, options string) {
		inWorld(t, func(w *world) {
			w.put("a", "a", "sub/b.c", "b")
			e := w.engine(route.From("folder:/in?" + options + "&delete=false").Process(w.take))
			_, _ = e.RunOnce(w.t.Context())
			kept := map[string]int{}
			for _, content := range w.files() {
				kept[content]++
			}
			w.want("copies of each file", []int{kept["a"], kept["b"]}, []int{1, 1})
		})
	})
}
