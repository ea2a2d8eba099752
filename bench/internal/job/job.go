// Package job is what the harness and a contender's program say to each other.
// It links little, since it counts towards each contender's memory.
package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"
)

// The files in a job's folder, and the variable that asks for a CPU profile.
const (
	File            = "job.json"
	ResultFile      = "result.json"
	ProfileVariable = "BENCH_CPUPROFILE"
)

// Archive is the folder, inside an input folder, to which finished files go.
const Archive = ".camel"

// A Job is one piece of work, in a folder of its own.
type Job struct {
	Dir      string
	Count    int    // of lines, files, messages or MiB
	From, To string // folders, topics or queues

	// The server, if there is one.
	Addr, User, Password    string
	KeyFile, KnownHostsFile string
	Database                string
	BrokerClassPath         string
}

// DatabaseURL returns the job's PostgreSQL database.
func (j Job) DatabaseURL() string {
	return "postgres://" + j.User + ":" + j.Password + "@" + j.Addr + "/" + j.Database + "?sslmode=disable"
}

// A Result is what a contender says of its job.
type Result struct {
	Seconds   float64
	Total     int64 // what it computed, where the work leaves no other output
	BrokerKiB int64 // the peak resident size of a broker that it started
}

// Timed runs the part of a job that counts.
func Timed(work func() error) (Result, error) {
	began := time.Now()
	err := work()
	return Result{Seconds: time.Since(began).Seconds()}, err
}

// A Task does one kind of job.
type Task func(context.Context, Job) (Result, error)

// Main is a contender's whole program. Its arguments are a task's name and a job's folder.
func Main(tasks map[string]Task) {
	if len(os.Args) != 3 || tasks[os.Args[1]] == nil {
		log.Fatal("the harness runs this program, with a task's name and a job's folder")
	}
	if err := run(tasks[os.Args[1]], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(task Task, dir string) error {
	var j Job
	if err := Read(filepath.Join(dir, File), &j); err != nil {
		return err
	}
	if path := os.Getenv(ProfileVariable); path != "" {
		out, err := os.Create(path) //nolint:gosec // where the user wants it
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(out); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	result, err := task(context.Background(), j)
	if err != nil {
		return err
	}
	return Write(filepath.Join(dir, ResultFile), result)
}

// Read reads a job or a result.
func Read(path string, value any) error {
	text, err := os.ReadFile(path) //nolint:gosec // the harness names it
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Write writes a job or a result.
func Write(path string, value any) error {
	text, err := json.Marshal(value)
	return errors.Join(err, os.WriteFile(path, text, 0o600)) //nolint:gosec // the harness names it
}
