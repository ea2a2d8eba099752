//go:build !linux

package filesys

import "os"

// startWriteBack does nothing. A sync is no substitute: mounted object stores take it for the file's end.
func startWriteBack(*os.File) error { return nil }
