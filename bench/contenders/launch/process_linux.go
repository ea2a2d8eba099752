package main

import (
	"os"
	"syscall"
)

func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// peakKiB is that of the largest among a process and the children that it waited for.
func peakKiB(ended *os.ProcessState) int64 { return int64(ended.SysUsage().(*syscall.Rusage).Maxrss) } //nolint:unconvert // it has 32 bits on some
