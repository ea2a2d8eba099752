// Sftp-ach ingests ACH files from an SFTP server: it picks each up once it is
// whole, drops duplicates, posts every entry to a ledger with bounded retries,
// quarantines bad records, archives the file and reports the counts.
//
// With no arguments it plays this through against a server of its own. For a
// real one, see -help.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component/bean"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/component/sftp"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/examples/internal/demo"
	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/sqlite"
)

func routes() []route.Definition {
	return []route.Definition{
		route.OnException(errorhandler.As[*ach.RecordError]()).
			Handled(true).
			To("sftp://{{bank.sftp.user}}@{{bank.sftp.host}}/{{bank.sftp.quarantine}}?password=RAW({{bank.sftp.password}})").
			Log("Quarantined a record of ${header.CamelFileName}: ${exception.message}"),

		route.OnException(errorhandler.Is(errLedgerUnavailable)).
			RedeliveryPolicyRef("patient"),

		route.From("sftp://{{bank.sftp.user}}@{{bank.sftp.host}}/{{bank.sftp.inbox}}?password=RAW({{bank.sftp.password}})"+
			"&readLock=idempotent-changed&idempotentRepository=#fileIdempotentRepo&move=.done&moveFailed=.error"+
			"&readLockCheckInterval={{?bank.sftp.quiet}}").
			RouteID("ach-inbound").
			IdempotentConsumer(route.FileNameAndHash(), route.Do().To("direct:processAch"),
				route.Repository("#fileIdempotentRepo")),

		route.From("direct:processAch").
			RouteID("ach-entries").
			Split(ach.Entries(), route.Do().To("bean:achPostingService")),
	}
}

func main() {
	log.SetFlags(0)
	if err := run(parseFlags()); err != nil {
		log.Fatal(err)
	}
}

func run(job settings) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if job.host == "" {
		return demo.InScratchFolder(func() error { return playDemo(ctx, job) })
	}
	return ingest(ctx, job)
}

func ingest(ctx context.Context, job settings) (err error) {
	state, err := sqlite.Open(job.stateFile)
	if err != nil {
		return err
	}
	defer state.Close()

	ledger, err := openLedger(job.ledgerFile, job.outage)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ledger.Close()) }()

	engine := route.NewEngine(state,
		route.WithComponents(sftp.New(job.hostKeys()...), direct.New(), bean.New()),
		route.WithProperties(job.properties()),
		route.WithLogger(demo.Logger(os.Stdout)))

	engine.Bind("fileIdempotentRepo", state.Repository("ach-files"))
	engine.Bind("achPostingService", caravan.Handle(ledger.Post))
	engine.Bind("patient", errorhandler.RedeliveryPolicy{
		MaximumRedeliveries: 8, RedeliveryDelay: 250 * time.Millisecond, BackOffMultiplier: 2,
		RetryAttemptedLogLevel: slog.LevelWarn,
	})
	engine.Add(routes()...)

	if job.release != "" {
		if err := engine.Release(ctx, "ach-inbound", job.release); err != nil {
			return err
		}
	}
	if job.watch {
		err = engine.Run(ctx)
	} else {
		_, err = engine.RunOnce(ctx)
	}
	fmt.Printf("\n%v\nledger: %v\n", engine.Counts(), ledger)
	return err
}
