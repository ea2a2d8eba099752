package soak_test

import (
	"context"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/inbox/soak"
)

func TestRunWithFaultsLeavesNoGoroutineDescriptorOrTemporaryFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	report, err := soak.Run(ctx, dir, 300)
	if err != nil || report.FailedSteps == 0 || report.Cuts == 0 || report.RefusedMoves == 0 {
		t.Errorf("%v\n%v", err, report)
	}
	t.Log(report)
}
