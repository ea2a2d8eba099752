package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/caravan/caravan/component/sftp"
)

const passwordVariable = "SFTP_PASSWORD"

type settings struct {
	host, user, password  string
	inbox, quarantine     string
	hostKey, knownHosts   string
	release               string
	quiet                 string
	stateFile, ledgerFile string
	watch                 bool
	outage                int
}

func parseFlags() settings {
	s := settings{password: os.Getenv(passwordVariable)}
	flag.StringVar(&s.host, "host", "", "the real server, as `host:port`")
	flag.StringVar(&s.user, "user", "", "the login `name`; its password comes from $"+passwordVariable)
	flag.StringVar(&s.inbox, "inbox", "outbound/ach", "the `folder` to read, under the login directory unless it starts with /")
	flag.StringVar(&s.quarantine, "quarantine", "quarantine", "the `folder` for bad records")
	flag.StringVar(&s.hostKey, "host-key", "", "the server's `fingerprint`, as SHA256:...")
	flag.StringVar(&s.knownHosts, "known-hosts", "", "a `file` of host keys (default ~/.ssh/known_hosts)")
	flag.StringVar(&s.quiet, "quiet", "", "the `duration` for which a file must stay unchanged (default 5s)")
	flag.StringVar(&s.stateFile, "state", "caravan.db", "the SQLite `file` that remembers files and progress")
	flag.StringVar(&s.ledgerFile, "ledger", "ledger.tsv", "the `file` that entries are posted to")
	flag.StringVar(&s.release, "release", "", "first let the held `file` of this name run")
	flag.BoolVar(&s.watch, "watch", false, "keep polling until interrupted")
	flag.Parse()

	if flag.NArg() > 0 || s.host == "" && flag.NFlag() > 0 {
		fmt.Fprintln(os.Stderr, "Give no arguments for the demonstration, or -host, -user and any other flags for a real server.")
		flag.Usage()
		os.Exit(2)
	}
	return s
}

func (s settings) properties() map[string]string {
	properties := map[string]string{
		"bank.sftp.host":       s.host,
		"bank.sftp.user":       s.user,
		"bank.sftp.password":   s.password,
		"bank.sftp.inbox":      s.inbox,
		"bank.sftp.quarantine": s.quarantine,
	}
	if s.quiet != "" {
		properties["bank.sftp.quiet"] = s.quiet
	}
	return properties
}

func (s settings) hostKeys() []sftp.Option {
	var options []sftp.Option
	if s.hostKey != "" {
		options = append(options, sftp.WithHostKey(s.hostKey))
	}
	if s.knownHosts != "" {
		options = append(options, sftp.WithKnownHostsFile(s.knownHosts))
	}
	return options
}
