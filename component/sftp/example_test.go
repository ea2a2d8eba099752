package sftp_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"

	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/component/sftp"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/sftptest"
	"github.com/caravan/caravan/route"
	"github.com/caravan/caravan/state/memory"
)

// startBank stands in for a real server.
func startBank() (bank *sftptest.Server, dir string, stop func()) {
	dir, err := os.MkdirTemp("", "bank")
	if err != nil {
		log.Fatal(err)
	}
	if bank, err = sftptest.Start(dir, sftptest.Config{User: "ops", Password: "p@ss&word"}); err != nil {
		log.Fatal(err)
	}
	return bank, dir, func() {
		_ = bank.Close()
		_ = os.RemoveAll(dir)
	}
}

// Upload a file to a server whose key is pinned, and try again while it is unreachable.
func Example() {
	bank, dir, stop := startBank()
	defer stop()
	state := memory.New()
	defer func() { _ = state.Close() }()
	bankHostKey := bank.HostKey()

	engine := route.NewEngine(state,
		route.WithComponents(sftp.New(sftp.WithHostKey(bankHostKey)), direct.New()),
		route.WithProperties(map[string]string{"bank.host": bank.Addr(), "bank.password": "p@ss&word"}),
		route.WithLogger(slog.New(slog.DiscardHandler)))

	engine.Bind("patient", errorhandler.RedeliveryPolicy{MaximumRedeliveries: 5, BackOffMultiplier: 2})
	engine.Add(
		route.OnException(errorhandler.Is(sftp.ErrConnection)).RedeliveryPolicyRef("patient"),
		route.From("direct:pay").To("sftp://ops@{{bank.host}}/inbound?password=RAW({{bank.password}})&fileName=pay.ach"),
	)

	err := engine.Send(context.Background(), "direct:pay", "one payment")
	content, _ := os.ReadFile(dir + "/inbound/pay.ach")
	fmt.Println(string(content), err)
	// Output: one payment <nil>
}

// Connect through a dialer of your own, such as a proxy's.
func ExampleWithDialer() {
	bank, _, stop := startBank()
	defer stop()
	state := memory.New()
	defer func() { _ = state.Close() }()
	proxy := new(net.Dialer)

	engine := route.NewEngine(state,
		route.WithComponents(sftp.New(sftp.WithDialer(proxy.DialContext))),
		route.WithLogger(slog.New(slog.DiscardHandler)))

	fmt.Println(engine.Send(context.Background(), "sftp://ops@"+bank.Addr()+"?password=RAW(p@ss&word)&hostKey="+bank.HostKey(), "one payment"))
	// Output: <nil>
}
