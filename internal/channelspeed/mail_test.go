package channelspeed

import (
	"net"
	"net/netip"
	"testing"

	"github.com/wneessen/go-mail"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/smtp"
	"github.com/caravan/caravan/internal/mailserver"
)

// BenchmarkMail makes a connection for each mail, on both sides.
func BenchmarkMail(b *testing.B) {
	const from, to = "app@ours.test", "ops@ours.test"
	sizes := []int{10 * kib, 100 * kib}
	send := func(b *testing.B, open func(address string) func() error) {
		server, err := mailserver.Start(mailserver.Settings{})
		must(b, err)
		defer server.Close()
		once := open(server.Address)
		if share(b, 1, func(int) error { return once() }); len(server.Mails()) != b.N {
			b.Errorf("%d of %d mails arrived", len(server.Mails()), b.N)
		}
	}
	atSizes(b, "go-mail", sizes, func(b *testing.B, body []byte) {
		send(b, func(address string) func() error {
			host, _, _ := net.SplitHostPort(address)
			client, err := mail.NewClient(host, mail.WithPort(int(netip.MustParseAddrPort(address).Port())),
				mail.WithTLSPolicy(mail.NoTLS), mail.WithoutNoop(), mail.WithoutRset())
			must(b, err)
			return func() error {
				m := mail.NewMsg()
				_, _ = m.From(from), m.To(to) // without them the send fails
				m.SetBodyString(mail.TypeTextPlain, string(body))
				return client.DialAndSendWithContext(b.Context(), m)
			}
		})
	})
	atSizes(b, "smtp", sizes, func(b *testing.B, body []byte) {
		engine := newEngine(b, inMemory(b), []component.Component{smtp.New()})
		send(b, func(address string) func() error {
			return func() error { return engine.Send(b.Context(), "smtp://"+address+"?from="+from+"&to="+to, body) }
		})
	})
}
