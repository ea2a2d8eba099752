// Package rig holds what the benchmarks share.
package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

// PeakKiB returns the peak resident size, or 0 on a system other than Linux.
func PeakKiB() (peak int) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	_, _ = fmt.Sscan(string(rest), &peak)
	return peak
}

// Median sorts the samples, and returns the one in the middle.
func Median[T ~int64 | ~float64](samples []T) T {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

// Self returns a command that runs this program again.
func Self(args ...string) (*exec.Cmd, error) {
	self, err := os.Executable()
	child := exec.Command(self, args...) //nolint:gosec // this very program
	child.Stderr = os.Stderr
	return child, err
}
