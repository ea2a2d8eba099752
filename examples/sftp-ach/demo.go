package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/caravan/caravan/examples/internal/demo"
	"github.com/caravan/caravan/internal/achtest"
	"github.com/caravan/caravan/internal/sftptest"
)

// playDemo runs the job twice against a server in this process.
func playDemo(ctx context.Context, job settings) error {
	const bank = "bank"
	inbox := filepath.Join(bank, job.inbox)
	if err := os.MkdirAll(inbox, 0o755); err != nil {
		return err
	}
	job.user, job.password = "ops", rand.Text()
	server, err := sftptest.Start(bank, sftptest.Config{User: job.user, Password: job.password})
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }()
	job.host, job.hostKey, job.quiet, job.outage = server.Addr(), server.HostKey(), "200ms", 2

	sample, _ := achtest.Bytes(achtest.Spec{Seed: 1, Entries: 12, Unreadable: []int{6}})
	for _, story := range []string{
		"The bank uploads payroll.ach: 12 entries, one with letters in its amount. The ledger is briefly down.",
		"\nThe bank uploads the same file again.",
	} {
		fmt.Print(story, "\n\n")
		if err := os.WriteFile(filepath.Join(inbox, "payroll.ach"), sample, 0o644); err != nil {
			return err
		}
		if err := ingest(ctx, job); err != nil {
			return err
		}
	}

	fmt.Println("\nThe server now holds:")
	return demo.PrintFiles(bank)
}
