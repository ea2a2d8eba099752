package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/caravan/caravan/bench/internal/job"
)

const filesInFlight = 256

func overSFTP(transfer func(*sftp.Client, job.Job) error) work {
	return func(_ context.Context, j job.Job) error {
		key, readErr := os.ReadFile(j.KeyFile)
		signer, keyErr := ssh.ParsePrivateKey(key)
		knownHosts, err := knownhosts.New(j.KnownHostsFile)
		if err = errors.Join(readErr, keyErr, err); err != nil {
			return err
		}
		conn, err := ssh.Dial("tcp", j.Addr, &ssh.ClientConfig{
			User: j.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
			HostKeyCallback: knownHosts, HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
		})
		if err != nil {
			return err
		}
		client, err := sftp.NewClient(conn, sftp.UseConcurrentWrites(true))
		if err == nil {
			err = transfer(client, j)
		}
		return errors.Join(err, conn.Close())
	}
}

func fetch(client *sftp.Client, j job.Job) error {
	listed, err := client.ReadDir(j.From)
	if err != nil {
		return err
	}
	listed = slices.DeleteFunc(listed, os.FileInfo.IsDir)
	return job.Share(len(listed), filesInFlight, func(i int) error {
		name := listed[i].Name()
		in, inErr := client.Open(path.Join(j.From, name))
		out, err := os.Create(filepath.Join(j.To, name))
		if err = errors.Join(inErr, err); err != nil {
			return err
		}
		if size := listed[i].Size(); size <= 32<<10 {
			_, err = io.CopyN(out, in, size) // one request, with none to find the end
		} else {
			_, err = in.WriteTo(out)
		}
		if err = errors.Join(err, out.Close(), in.Close()); err != nil {
			return err
		}
		return client.Rename(in.Name(), path.Join(j.From, job.Archive, name))
	})
}

func upload(client *sftp.Client, j job.Job) error {
	in, inErr := os.Open(filepath.Join(j.From, job.FileName(0)))
	out, err := client.Create(path.Join(j.To, job.FileName(0)))
	if err = errors.Join(inErr, err); err != nil {
		return err
	}
	_, err = out.ReadFrom(in)
	return errors.Join(err, out.Close(), in.Close(), j.ArchiveFile(job.FileName(0)))
}
