package component_test

import (
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan/component"
)

type options struct {
	delay    time.Duration
	noop     bool
	workers  int
	lock     string
	password string
}

func decode(t *testing.T, query string) (options, error) {
	t.Helper()
	uri, err := component.ParseURI("x:y?"+query, nil)
	if err != nil {
		t.Fatal(err)
	}
	var o options
	err = (&component.Endpoint{URI: uri}).Decode(
		component.Duration(&o.delay, "delay", "500", ""),
		component.Bool(&o.noop, "noop", "false", ""),
		component.Int(&o.workers, "workers", "1", 1, 8, ""),
		component.Choice(&o.lock, "readLock", "changed", "", "none", "changed", "markerFile"),
		component.Secret(&o.password, "password", ""))
	return o, err
}

func TestOptionsComeFromTheURIOrTheirDefaults(t *testing.T) {
	for query, want := range map[string]options{
		"": {delay: 500 * time.Millisecond, workers: 1, lock: "changed"},
		"delay=1h30m&noop=TRUE&workers=8&readLock=markerfile&password=p": {90 * time.Minute, true, 8, "markerFile", "p"},
	} {
		if got, err := decode(t, query); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", query, got, err)
		}
	}
}

func TestEveryBadOptionIsNamedButNoPieceOfASecret(t *testing.T) {
	_, err := decode(t, "delay=1.5s&noop=yes&workers=9&readLock=chaged&dealy=1&password=first&s3cr3t=rest")
	for _, want := range []string{
		"option delay=1.5s: a duration is", "option noop=yes: no such value; known: false, true", "from 1 to 8",
		`did you mean "changed"?`, `unknown option "dealy"; did you mean "delay"?`, "an unknown option follows a secret",
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("want %q and no secret in:\n%v", want, err)
		}
	}
}

func TestDurationsAreCamels(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "250": 250 * time.Millisecond, "5ms": 5 * time.Millisecond, "5m": 5 * time.Minute,
		"1d2h3m4s5ms": 26*time.Hour + 3*time.Minute + 4005*time.Millisecond,
	} {
		if got, err := component.ParseDuration(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5S", "1.5s", "-1", "1s1m", "1s5", "999999999d", "99999999999999999999"} {
		if got, err := component.ParseDuration(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
