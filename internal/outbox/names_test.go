package outbox

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/filesys"
)

func TestANameComesFromTheOverruleThenTheOptionThenTheHeaderThenTheID(t *testing.T) {
	for _, policy := range []string{"fileExist=Fail", "fileExist=Append"} {
		d := newDesk(t)
		ex := message(newTurn(nil), "header", "x")
		ex.SetHeader(caravan.HeaderOverruleFileName, "overrule")
		withOption, plain := d.producer(policy+"&fileName=option-${file:name}"), d.producer(policy)
		must(t, errors.Join(withOption(t.Context(), ex), withOption(t.Context(), ex), plain(t.Context(), ex)))
		ex.SetHeader(caravan.HeaderFileName, nil)
		must(t, deliver(t.Context(), plain, ex))
		d.wantFiles(files{"overrule": "x", "option-header": "x", "header": "x", "input": "x"})
		if got := ex.Header(caravan.HeaderFileNameProduced); got != d.folder.Dir+"/input" {
			t.Errorf("the produced name is %v", got)
		}
	}
}

func TestANameIsDataAndKeepsItsDirectoriesUnlessFlattened(t *testing.T) {
	d := newDesk(t)
	must(t, d.send("fileName=${file:name}", "a/./b//${body}", "1"))
	must(t, d.send("flatten=true", `../c\d.txt`, "2"))
	d.wantFiles(files{"a/b/${body}": "1", "d.txt": "2"})
}

func TestABadNameIsAClearErrorAndTouchesNothing(t *testing.T) {
	for name, want := range map[string]string{
		"../x":                     "leave the directory",
		"a/../../x":                "leave the directory",
		".. /x":                    "leave the directory",
		"..":                       "leave the directory",
		"/x":                       "absolute",
		"C:/x":                     "absolute",
		"./c:x":                    "absolute",
		`..\x`:                     "backslash",
		"a\x00":                    "NUL",
		"a/":                       "names no file",
		strings.Repeat("n", 256):   "255 bytes",
		strings.Repeat("n/", 3000): "4096 bytes",
	} {
		d := newDesk(t)
		for _, query := range []string{"", "fileName=${file:name}", "fileExist=Append"} {
			wantError(t, d.send(query, name, "x"), "file:out", want)
		}
		if calls := d.faults.taken(); calls != nil {
			t.Errorf("%q led to %v", name, calls)
		}
	}
	wantError(t, newDesk(t).send("fileName=${header.unset}", "a", "x"), "fileName gives no file name")
}

func FuzzNoNameLeavesTheFolder(f *testing.F) {
	for _, seed := range []string{"a/b.txt", "a/b:c", ":x", "../x", "é" + strings.Repeat("x", 250)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		for _, query := range []string{"tempPrefix=x", "tempFileName=${file:name.noext}&doneFileName=${file:name}.ok", "fileExist=Move&moveExisting=."} {
			watch := &faults{around: func(_, touched string, call func() error) error {
				if !strings.HasPrefix(path.Clean(touched)+"/", "out/") {
					t.Fatalf("%s: %q led to %q", query, name, touched)
				}
				return call()
			}}
			process, err := build(filesys.Folder{FS: faultyFS{newDisk(), watch}, Dir: "out", Remote: true}, nil, query)
			must(t, err)
			for _, body := range []string{"1", "2"} {
				_ = deliver(t.Context(), process, failed(message(caravan.NewUnit(caravan.Input{}), name, body)))
			}
		}
	})
}

// parts splits an input of the given name into records 9 and 10, which are alike.
func parts(name string) []*caravan.Exchange {
	split := message(newTurn(nil), name, nil).Parts("input-lines")
	return []*caravan.Exchange{
		split.Exchange(caravan.Part{Body: "x"}, 8, false),
		split.Exchange(caravan.Part{Body: "x"}, 9, true),
	}
}

func TestPartsThatInheritANameGetMarksThatSortAndLast(t *testing.T) {
	d := newDesk(t)
	for _, part := range slices.Concat(parts("sub/pay.ach"), parts("sub/pay.ach")) {
		must(t, deliver(t.Context(), d.producer(""), part))
	}
	got := strings.Join(slices.Sorted(maps.Keys(d.files())), " ")
	if !regexp.MustCompile(`^sub/pay-00000009-\w{12}\.ach sub/pay-00000010-\w{12}\.ach$`).MatchString(got) {
		t.Errorf("got %s", got)
	}
}

func TestPartsGetNoMarkWithAppendOrANameThatTheRouteSets(t *testing.T) {
	d := newDesk(t)
	for _, part := range parts("pay.ach") {
		must(t, deliver(t.Context(), d.producer("fileExist=Append"), failed(part.Copy())))
		must(t, deliver(t.Context(), d.producer("fileName=${exchangeProperty.CamelSplitIndex}"), part))
		part.SetHeader(caravan.HeaderFileName, "own")
		must(t, deliver(t.Context(), d.producer(""), part))
	}
	d.wantFiles(files{"pay.ach": "xx", "8": "x", "9": "x", "own": "x"})
}

func TestTheLongestNameStillGetsItsMarkTempNameAndReason(t *testing.T) {
	name := strings.Repeat("é", 125) + "x.ach"
	for _, query := range []string{"", "tempPrefix=tmp_", "tempFileName=${file:name}.part"} {
		d := newDesk(t)
		must(t, d.send(query, name, "x"))
		for _, ex := range append(parts(name), message(newTurn(nil), name, "other")) {
			must(t, deliver(t.Context(), d.producer(query), failed(ex)))
		}
		got := slices.Collect(maps.Keys(d.files()))
		if len(got) != 7 || slices.ContainsFunc(got, func(n string) bool { return !utf8.ValidString(n) || !strings.Contains(n, ".ach") }) {
			t.Errorf("%s: got %q", query, got)
		}
	}
}

func TestWithoutAutoCreateAMissingDirectoryIsAnError(t *testing.T) {
	for _, policy := range []string{"Override", "Append"} {
		err := newDesk(t).send("autoCreate=false&fileExist="+policy, "a", "x")
		if wantError(t, err, "autoCreate=false"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	}
}

func TestWithinKeepsSharesAndAbsoluteNames(t *testing.T) {
	for _, c := range [][3]string{
		{".", "a", "a"}, {"/", "a", "/a"}, {"//host/share", "a", "//host/share/a"},
		{"out", "/old/a", "/old/a"}, {"out", "D:/old", "D:/old"}, {"out", "d:x", "out/d:x"},
	} {
		if got := within(c[0], c[1]); got != c[2] {
			t.Errorf("within(%q, %q) = %q", c[0], c[1], got)
		}
	}
}
