//go:build !linux

package main

import (
	"os"
	"syscall"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

// peakKiB is measured only on Linux.
func peakKiB(*os.ProcessState) int64 { return 0 }
