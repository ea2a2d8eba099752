package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestTheThreeStages(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "run", ".").CombinedOutput()
	stages := strings.Split(strings.TrimSpace(string(output)), "\n\n")
	if err != nil || len(stages) != 3 {
		t.Fatalf("%v:\n%s", err, output)
	}

	const redelivery, gaveUp = `level=WARN msg="Step failed and will be redelivered"`, "Gave up on message.txt"
	for i, want := range []map[string]int{
		{redelivery: 0, "processor runs after attempt 1.": 1, gaveUp: 1, "Input handled": 1, "Calls: 1. There is no output file.": 1},
		{redelivery: 5, "wait=5ms": 5, "processor runs after attempt 6.": 1, gaveUp: 1, "Calls: 6. There is no output file.": 1},
		{redelivery: 1, gaveUp: 0, "Input completed": 1, `Calls: 2. The output file holds "test1".`: 1},
	} {
		for text, times := range want {
			if got := strings.Count(stages[i], text); got != times {
				t.Errorf("%q stands %d times, want %d, in:\n%s", text, got, times, stages[i])
			}
		}
	}
}
