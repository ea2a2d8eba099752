package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/caravan/caravan/bench/internal/job"
)

// files is as safe as Caravan: a group's copies are synced, named and their
// folder synced before its sources move.
func files(j job.Job) (int64, error) {
	entries, err := os.ReadDir(j.From)
	if err != nil {
		return 0, err
	}
	for group := range slices.Chunk(slices.DeleteFunc(entries, os.DirEntry.IsDir), 256) {
		each := func(do func(name string) error) error {
			return job.Share(len(group), 16, func(i int) error { return do(group[i].Name()) })
		}
		err := each(func(name string) error { return copyDurably(filepath.Join(j.From, name), j.To, name) })
		if err = errors.Join(err, syncFolder(j.To)); err != nil {
			return 0, err
		}
		if err := each(j.ArchiveFile); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func copyDurably(source, folder, name string) error {
	content, readErr := os.ReadFile(source)
	out, err := os.Create(filepath.Join(folder, "."+name))
	if err = errors.Join(readErr, err); err != nil {
		return err
	}
	_, err = out.Write(content)
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil {
		return err
	}
	return os.Rename(out.Name(), filepath.Join(folder, name))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// queue appends the messages that wait to a log, syncs it, and then consumes them
// and lets their senders go on.
func queue(j job.Job) (total int64, _ error) {
	noise, noiseErr := j.Noise()
	log, err := os.Create(filepath.Join(j.Dir, "queue.log"))
	if err = errors.Join(noiseErr, err); err != nil {
		return 0, err
	}
	type send struct {
		message []byte
		stored  chan error
	}
	sends := make(chan send, job.Senders)
	go func() {
		defer close(sends)
		err = job.Share(j.Count, job.Senders, func(number int) error {
			s := send{noise.Message(number), make(chan error, 1)}
			sends <- s
			return <-s.stored
		})
	}()
	var data []byte
	for first := range sends {
		group := []send{first}
		for data = append(data[:0], first.message...); len(sends) > 0; {
			group = append(group, <-sends)
			data = append(data, group[len(group)-1].message...)
		}
		_, writeErr := log.Write(data)
		writeErr = errors.Join(writeErr, log.Sync())
		for _, s := range group {
			total += job.Checksum(s.message)
			s.stored <- writeErr
		}
	}
	return total, errors.Join(err, log.Close())
}
