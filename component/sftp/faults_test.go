package sftp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/route"
)

// pickUp returns an engine that copies the files at uri to a new server, and the directory of that.
func pickUp(t *testing.T, uri string, steps ...caravan.Processor) (*route.Engine, string) {
	engine, out, copying := newEngine(t), newBank(t, sftptest.Config{}), route.From(uri+"&readLock=none")
	for _, step := range steps {
		copying = copying.Process(step)
	}
	engine.Add(copying.To(out.uri("")))
	return engine, out.dir
}

func runOnce(t *testing.T, engine *route.Engine) error {
	_, err := engine.RunOnce(t.Context())
	return err
}

func TestASourceIsRemovedOnlyAfterAWholeCopyThoughReadsAreShortAndCut(t *testing.T) {
	t.Parallel()
	var self later
	var cutting atomic.Bool
	b := newBank(t, sftptest.Config{MaxRead: 16 << 10, Before: func(request sftptest.Request) error {
		if cutting.Load() && request.Op == sftptest.Read && request.Offset >= 512<<10 {
			self.Load().Cut()
		}
		return nil
	}})
	self.Store(b)
	whole := map[string]string{"a": noise(1 << 20)}
	b.put(t, "a", whole["a"])
	engine, out := pickUp(t, b.uri("&delete=true"))

	cutting.Store(true)
	wantError(t, runOnce(t, engine), ErrConnection)
	wantFiles(t, b.dir, whole)
	wantFiles(t, out, map[string]string{})
	cutting.Store(false)
	check(t, runOnce(t, engine))
	wantFiles(t, b.dir, map[string]string{})
	wantFiles(t, out, whole)
}

func TestASizeThatDiffersFromTheListingIsAnErrorUnlessTheCheckIsOff(t *testing.T) {
	t.Parallel()
	for _, lie := range []func(*sftptest.Listed){sftptest.Mainframe, func(file *sftptest.Listed) { file.Size += 1000 }} {
		b, whole := newBank(t, sftptest.Config{Lie: lie}), map[string]string{"a": noise(100_000)}
		b.put(t, "a", whole["a"])
		engine, _ := pickUp(t, b.uri("&delete=true"))
		wantError(t, runOnce(t, engine), nil, "is listed with", "checkSize=false")
		wantFiles(t, b.dir, whole)

		engine, out := pickUp(t, b.uri("&delete=true&checkSize=false"))
		check(t, runOnce(t, engine))
		wantFiles(t, out, whole)
	}
}

func TestAMailboxFileOutlivesAFailureOfItsRoute(t *testing.T) {
	t.Parallel()
	b, whole := newBank(t, sftptest.Config{Mailbox: true}), map[string]string{"a": noise(300_000)}
	b.put(t, "a", whole["a"])
	var failed atomic.Bool
	engine, out := pickUp(t, b.uri("&readOnce=true&localWorkDirectory="+t.TempDir()), func(context.Context, *caravan.Exchange) error {
		if !failed.Swap(true) {
			return errors.New("not now")
		}
		return nil
	})
	wantError(t, runOnce(t, engine), nil, "not now")
	wantFiles(t, b.dir, map[string]string{})
	check(t, runOnce(t, engine))
	wantFiles(t, out, whole)
}

func TestARouteStopsWhileItsDownloadIsStalled(t *testing.T) {
	t.Parallel()
	hang := newTrap(sftptest.Read)
	defer hang.open()
	b := newBank(t, sftptest.Config{Before: hang.hold})
	b.put(t, "a", "x")
	engine, _ := pickUp(t, b.uri("&soTimeout=1h&delete=true"))
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-hang.sprung; cancel() }()
	check(t, engine.Run(ctx))
	wantFiles(t, b.dir, map[string]string{"a": "x"})
}

func TestHealthReportsARefusedLoginWithoutLoggingIn(t *testing.T) {
	t.Parallel()
	b := newBank(t, sftptest.Config{})
	engine, _ := pickUp(t, b.loggingIn("&password=expired-one"))
	engine.Health()
	wantCount(t, "connections before the first poll", b.Connections(), 0)
	for range 6 {
		wantError(t, runOnce(t, engine), ErrLoginRefused)
		if health := fmt.Sprint(engine.Health()); !strings.Contains(health, "login refused") {
			t.Errorf("the health is %s", health)
		}
	}
	wantCount(t, "connections", b.Connections(), 1)
}

func TestADeadLetterHoldsNoSecretOfEitherHost(t *testing.T) {
	t.Parallel()
	b, dead, engine := newBank(t, sftptest.Config{}), newBank(t, sftptest.Config{}), newEngine(t)
	engine.Add(
		route.OnException(errorhandler.Is(ErrLoginRefused)).Handled(true).To(dead.uri("")),
		route.From("direct:pay").To(b.loggingIn("&password=RAW(p@ss+w%rd#&)/x)"+newGate(t, b.uri(""), nil).jump())),
	)
	check(t, send(t, engine, "direct:pay", "payment"))
	if why := contents(t, dead.dir)["a.txt.reason"]; !strings.Contains(why, "login refused") || strings.Contains(why, "p@ss") || strings.Contains(why, gatePassword) {
		t.Errorf("the reason is %q", why)
	}
}
