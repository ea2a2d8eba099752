package file

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
)

// folderOf returns the folder that a URI names. With an error it returns a
// stand-in, against which the options can still be checked.
func folderOf(uri component.URI) (filesys.Folder, error) {
	folder := filesys.Folder{FS: filesys.Local{}, Dir: ".", AbsoluteDir: "."}
	switch {
	case uri.User != "" || uri.Password != "":
		return folder, errors.New("a file endpoint has no user; for a directory with @ in its name, leave out the //")
	case uri.Path == "":
		return folder, errors.New("the directory is missing; write file:. for the working directory")
	case strings.Contains(uri.Path, "${"):
		return folder, errors.New("the directory cannot hold ${..}; put the part that varies in the fileName option")
	}

	const onWindows = runtime.GOOS == "windows"
	dir := cleanDir(uri.Path, onWindows)
	absolute, err := absolutePath(dir)
	if err != nil {
		return folder, fmt.Errorf("find the directory %s: %w", dir, err)
	}
	folder.Dir, folder.AbsoluteDir = dir, cleanDir(absolute, onWindows)
	folder.Address = "file:" + folder.AbsoluteDir
	return folder, nil
}

// absolutePath gives the working directory one name, whatever link led to it. The
// state knows a folder by its path, and under a second would run its files again.
func absolutePath(dir string) (string, error) {
	if filepath.IsAbs(dir) || runtime.GOOS == "windows" {
		return filepath.Abs(dir)
	}
	working, err := syscall.Getwd() // os.Getwd prefers $PWD
	return filepath.Join(working, dir), err
}

var drivePattern = regexp.MustCompile(`^/?([A-Za-z]:)(.*)$`)

// cleanDir returns a directory in one spelling, with forward slashes.
func cleanDir(dir string, onWindows bool) string {
	if !onWindows {
		return path.Clean(dir)
	}
	dir = strings.ReplaceAll(dir, `\`, "/")
	if match := drivePattern.FindStringSubmatch(dir); match != nil {
		return strings.ToUpper(match[1]) + path.Clean(match[2])
	}
	if strings.HasPrefix(dir, "//") { // a share
		return "/" + path.Clean(dir)
	}
	return path.Clean(dir)
}
