//go:build unix

package main

import (
	"os"
	"syscall"
	"testing"
	"time"
)

func TestItCopiesAFileThatAppearsAndStopsWhenInterrupted(t *testing.T) {
	t.Chdir(t.TempDir())
	ended := make(chan error)
	go func() { ended <- run() }()

	await(t, "inbox")
	if err := os.WriteFile("inbox/a.txt", []byte("hello"), 0o644); err != nil {
		t.Fatal(err)
	}
	await(t, "inbox/.done/a.txt")
	if copied, err := os.ReadFile("outbox/a.txt"); string(copied) != "HELLO" {
		t.Errorf("the copy holds %q: %v", copied, err)
	}

	if err := syscall.Kill(os.Getpid(), syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func await(t *testing.T, path string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			return
		}
	}
	t.Fatalf("%s did not appear", path)
}
