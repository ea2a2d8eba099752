// Launch runs a command, and writes its wall time, its CPU time and its peak
// resident size to a file: launch FILE COMMAND...
//
// Linux starts a process's peak at that of the process that started it. This one
// takes about 2 MiB, where the harness may take hundreds.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"time"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: launch FILE COMMAND...")
	}
	cmd := exec.Command(os.Args[2], os.Args[3:]...) //nolint:gosec // running it is the job
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, dieWithParent()
	runtime.LockOSThread() // the parent is this thread

	began := time.Now()
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	ended := cmd.ProcessState
	usage := fmt.Appendln(nil, time.Since(began).Seconds(), (ended.UserTime() + ended.SystemTime()).Seconds(), peakKiB(ended))
	if err := os.WriteFile(os.Args[1], usage, 0o600); err != nil { //nolint:gosec // the harness names it
		log.Fatal(err)
	}
}
