//go:build unix

package main

import "golang.org/x/sys/unix"

// hasOtherNames is true between the two calls of a rename by link and unlink.
func hasOtherNames(path string) bool {
	var status unix.Stat_t
	return unix.Stat(path, &status) == nil && status.Nlink > 1
}
