// Package services gives tests the real servers that scripts/services has started.
package services

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// stateDir is where scripts/services keeps a folder for each service.
const stateDir = "/var/lib/caravan-services"

// formatVersion is that of the service.json files which this package reads.
const formatVersion = 1

var errNotRunning = errors.New("it is not running")

// need reads a service's description. Without the service it skips the test, or
// fails it where the CI variable is set.
func need(t testing.TB, name string, description any) {
	t.Helper()
	needFrom(t, name, describe, description)
}

func needFrom(t testing.TB, name string, read func(dir string, description any) error, description any) {
	t.Helper()
	err := read(filepath.Join(stateDir, name), description)
	if errors.Is(err, errNotRunning) && os.Getenv("CI") == "" {
		t.Skipf("this test needs %s, and %v: run `sudo scripts/services start`", name, err)
	}
	if err != nil {
		t.Fatalf("this test needs %s, and %v: run `sudo scripts/services start`", name, err)
	}
}

// Find reads the description of a running server, for a program that is not a test.
func Find(name string, description any) error { return find(name, describe, description) }

// FindInstalled is [Find] for a service that is only installed, and has no process.
func FindInstalled(name string, description any) error {
	return find(name, readDescription, description)
}

func find(name string, read func(dir string, description any) error, description any) error {
	if err := read(filepath.Join(stateDir, name), description); err != nil {
		return fmt.Errorf("this needs %s, and %w: run `sudo scripts/services start %[1]s`", name, err)
	}
	return nil
}

func describe(dir string, description any) error {
	if !isRunning(dir) {
		return errNotRunning
	}
	return readDescription(dir, description)
}

func readDescription(dir string, description any) error {
	text, err := os.ReadFile(filepath.Join(dir, "service.json"))
	if err != nil {
		return errNotRunning
	}
	var format struct{ Version int }
	if err := json.Unmarshal(text, &format); err != nil {
		return fmt.Errorf("its description in %s is damaged: %w", dir, err)
	}
	if format.Version != formatVersion {
		return fmt.Errorf("it was started by another version of the script (format %d, not %d) and must be stopped first", format.Version, formatVersion)
	}
	return json.Unmarshal(text, description)
}

// isRunning asks for a process whose command line names dir. A process id alone
// proves nothing: after a kill, another program may have it.
func isRunning(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, "pid"))
	pid, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	if err != nil {
		return false
	}
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && bytes.Contains(command, []byte(dir+"/"))
}
