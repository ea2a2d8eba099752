package filesystest

import (
	"fmt"
	"io/fs"
)

var movingCases = []testCase{
	{"RenameMovesAFileAndKeepsItsTime", renames},
	{"RenameNeverReplaces", renameNeverReplaces},
	{"RenamesToOneNameHaveOneWinner", renamesToOneName},
	{"RenamesOfOneFileHaveOneWinner", renamesOfOneFile},
	{"ReplaceWorksWithAndWithoutATarget", replaces},
	{"AFailedReplaceKeepsTheTarget", failedReplaceKeepsTarget},
	{"AMoveToAMissingDirectoryIsErrNotExist", moveToMissingDirectory},
	{"AMoveOntoADirectoryChangesNothing", moveOntoDirectory},
}

func renames(f *fixture) {
	f.write("a", "content")
	before := f.list(".")[0]
	f.mkdir("sub")
	f.must(f.fs.Rename(f.ctx, f.path("a"), f.path("sub/b")))
	f.wantNames(".", "sub")
	f.wantContent("sub/b", "content")
	if after := f.list("sub")[0]; !after.Modified.Equal(before.Modified) {
		f.Errorf("the time changed from %v to %v", before.Modified, after.Modified)
	}
}

func renameNeverReplaces(f *fixture) {
	f.write("new", "new")
	f.write("taken", "old")
	f.wantError("Rename", f.fs.Rename(f.ctx, f.path("new"), f.path("taken")), fs.ErrExist, "taken")
	f.wantContent("new", "new")
	f.wantContent("taken", "old")
}

func renamesToOneName(f *fixture) {
	for i := range rivals {
		f.write(fmt.Sprint(i), fmt.Sprint(i))
	}
	errs := race(func(i int) error { return f.fs.Rename(f.ctx, f.path(fmt.Sprint(i)), f.path("final")) })
	winner := f.winner(errs, fs.ErrExist)
	f.wantContent("final", fmt.Sprint(winner))
	for i := range rivals {
		if i != winner {
			f.wantContent(fmt.Sprint(i), fmt.Sprint(i))
		}
	}
}

func renamesOfOneFile(f *fixture) {
	f.write("a", "content")
	errs := race(func(i int) error { return f.fs.Rename(f.ctx, f.path("a"), f.path(fmt.Sprint(i))) })
	f.wantNames(".", fmt.Sprint(f.winner(errs, fs.ErrNotExist)))
}

func replaces(f *fixture) {
	for _, content := range []string{"a long first version", "second"} {
		f.write("temp", content)
		f.must(f.fs.Replace(f.ctx, f.path("temp"), f.path("final")))
		f.wantNames(".", "final")
		f.wantContent("final", content)
	}
}

func failedReplaceKeepsTarget(f *fixture) {
	f.write("final", "old")
	f.wantError("Replace", f.fs.Replace(f.ctx, f.path("gone"), f.path("final")), fs.ErrNotExist, "gone")
	f.wantContent("final", "old")
}

func moveToMissingDirectory(f *fixture) {
	f.write("a", "content")
	f.wantError("Rename", f.fs.Rename(f.ctx, f.path("a"), f.path("gone/a")), fs.ErrNotExist, "gone")
	f.wantError("Replace", f.fs.Replace(f.ctx, f.path("a"), f.path("gone/a")), fs.ErrNotExist, "gone")
	f.wantContent("a", "content")
}

func moveOntoDirectory(f *fixture) {
	f.write("a", "content")
	f.mkdir("sub")
	f.wantError("Rename", f.fs.Rename(f.ctx, f.path("a"), f.path("sub")), fs.ErrExist, "sub")
	if f.fs.Replace(f.ctx, f.path("a"), f.path("sub")) == nil {
		f.Error("Replace puts a file in the place of a directory")
	}
	f.wantContent("a", "content")
	f.wantNames("sub")
}
