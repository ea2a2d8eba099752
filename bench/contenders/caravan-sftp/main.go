// Caravan-sftp is Caravan between a local folder and an SFTP server.
package main

import (
	"context"

	"github.com/caravan/caravan/bench/internal/engine"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/component/sftp"
	"github.com/caravan/caravan/route"
)

func main() {
	job.Main(map[string]job.Task{"fetch": fetch("&readLock=none"), "fetch-locked": fetch(""), "upload": upload})
}

func fetch(options string) job.Task {
	return func(ctx context.Context, j job.Job) (job.Result, error) {
		return transfer(ctx, j, remote(j, j.From)+options, "file:"+j.To)
	}
}

func upload(ctx context.Context, j job.Job) (job.Result, error) {
	return transfer(ctx, j, "file:"+j.From+"?readLock=none", remote(j, j.To))
}

func remote(j job.Job, folder string) string {
	return "sftp://" + j.User + "@" + j.Addr + "/" + folder + "?privateKeyFile=" + j.KeyFile + "&knownHostsFile=" + j.KnownHostsFile
}

func transfer(ctx context.Context, j job.Job, from, to string) (job.Result, error) {
	return engine.Once(ctx, j, []component.Component{file.New(), sftp.New()}, route.From(from).To(to))
}
