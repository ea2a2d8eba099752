package services

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func writeState(t *testing.T, dir string, pid int, description string) {
	t.Helper()
	for name, text := range map[string]string{"pid": strconv.Itoa(pid) + "\n", "service.json": description} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// standIn starts a process whose command line names dir, and returns once it runs.
func standIn(t *testing.T, dir string) *exec.Cmd {
	t.Helper()
	server := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line", dir+"/config") //nolint:gosec // the folder is the test's own
	_, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return server
}

func TestAServiceIsFoundOnlyWhileItsOwnProcessLives(t *testing.T) {
	dir := t.TempDir()
	var found struct{ Port int }
	if err := describe(dir, &found); !errors.Is(err, errNotRunning) {
		t.Errorf("never started: %v", err)
	}

	server := standIn(t, dir)
	writeState(t, dir, server.Process.Pid, `{"version": 1, "port": 7}`)
	if err := describe(dir, &found); err != nil || found.Port != 7 {
		t.Errorf("running: %+v, %v", found, err)
	}

	_ = server.Process.Kill()
	_, _ = server.Process.Wait()
	if err := describe(dir, &found); !errors.Is(err, errNotRunning) {
		t.Errorf("killed: %v", err)
	}

	writeState(t, dir, os.Getpid(), `{"version": 1, "port": 7}`)
	if err := describe(dir, &found); !errors.Is(err, errNotRunning) {
		t.Errorf("its process id taken by another program: %v", err)
	}
}

func TestANewerDescriptionIsRefused(t *testing.T) {
	dir := t.TempDir()
	writeState(t, dir, standIn(t, dir).Process.Pid, `{"version": 2}`)
	if err := describe(dir, new(struct{})); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
