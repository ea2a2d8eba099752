package link

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"
)

func TestAPollEverySecondStopsShortOfALockout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, began := NewGuard(), time.Now()
		var logins []time.Duration
		var err error
		for time.Since(began) < 6*time.Hour {
			err = guard.try(t.Context(), secretsID{1}, func() error {
				logins = append(logins, time.Since(began))
				return ErrLoginRefused
			})
			time.Sleep(time.Second)
		}
		if want := []time.Duration{0, 5 * time.Minute, 65 * time.Minute}; !slices.Equal(logins, want) {
			t.Errorf("logins at %v, want %v", logins, want)
		}
		if !errors.Is(err, ErrLoginRefused) || !strings.Contains(err.Error(), "until the secret changes") {
			t.Errorf("got %v", err)
		}
		if err := guard.try(t.Context(), secretsID{2}, func() error { return nil }); err != nil {
			t.Errorf("a new secret: %v", err)
		}
	})
}

func TestNetworkFaultsAreNotHeldAgainstASecret(t *testing.T) {
	guard := NewGuard()
	for range 10 {
		for _, outcome := range []error{ErrConnection, errors.Join(errUnanswered, ErrConnection), nil} {
			if err := guard.try(t.Context(), secretsID{}, func() error { return outcome }); !errors.Is(err, outcome) {
				t.Fatalf("got %v, want %v", err, outcome)
			}
		}
	}
}

func TestThePasswordAnswersOnlyTheFirstHiddenPrompt(t *testing.T) {
	l := &login{secrets: secrets{password: "secret"}, tried: []string{KeyboardInteractive}}
	for _, round := range []struct {
		prompts []string
		echoed  []bool
		want    []string
	}{
		{},
		{prompts: []string{"Name:"}, echoed: []bool{true}},
		{prompts: []string{"Password:", "Code:"}, echoed: []bool{false, false}},
		{prompts: []string{"Password:"}, echoed: []bool{false}, want: []string{"secret"}},
		{prompts: []string{"New password:"}, echoed: []bool{false}},
	} {
		got, err := l.answer("", "", round.prompts, round.echoed)
		if !slices.Equal(got, round.want) || (err == nil) != (len(got) == len(round.prompts)) {
			t.Errorf("%q: got %q, %v", round.prompts, got, err)
		}
	}
	if err := l.refusal(Account{}); !strings.Contains(err.Error(), "may have expired") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTimeSpentWaitingIsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m meter
		for _, step := range []struct {
			name string
			do   func()
			want time.Duration // a second later
		}{
			{"idle", func() {}, 0},
			{"asked", func() { m.asked() }, time.Second},
			{"asked again", func() { m.asked() }, 2 * time.Second},
			{"part of an answer", func() { m.arrived(1) }, time.Second},
			{"all answered", func() { m.answered(); m.answered() }, 0},
		} {
			step.do()
			time.Sleep(time.Second)
			if got := m.read().stalled; got != step.want {
				t.Errorf("%s: stalled for %v, want %v", step.name, got, step.want)
			}
		}
	})
}

func TestOnlyBulkOnAnotherChannelExcusesAStall(t *testing.T) {
	stuck, busy := reading{owed: 1, idle: time.Hour, stalled: time.Hour}, reading{owed: 1}
	for name, c := range map[string]struct {
		got  reading
		want time.Duration
	}{
		"the first, behind a lane":        {stuck.with([]reading{busy}), 0},
		"a lane, behind another":          {busy.with([]reading{stuck, busy}), 0},
		"a lane, while the first is busy": {busy.with([]reading{stuck}), time.Hour},
		"the first, beside an idle lane":  {stuck.with([]reading{{idle: 2 * time.Hour}}), time.Hour},
	} {
		if c.got.stalled != c.want {
			t.Errorf("%s: stalled for %v", name, c.got.stalled)
		}
	}
}

func FuzzAPinIsAlwaysAWholeFingerprint(f *testing.F) {
	key := "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + strings.Repeat("A", 43)
	for _, seed := range []string{key, "bank " + key + " comment", "@revoked " + key, "SHA256:" + strings.Repeat("+", 42) + "A=," + key, ","} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pins, err := ParsePins(text)
		if err != nil {
			return
		}
		trusted, err := Trust{Pins: pins}.load("bank:22")
		if err != nil || trusted.file != "" || len(trusted.fingerprints) != strings.Count(text, ",")+1 {
			t.Fatalf("%q gives %+v, %v", text, trusted, err)
		}
		for _, fingerprint := range trusted.fingerprints {
			if len(fingerprint) != len("SHA256:")+43 {
				t.Errorf("%q gives %q", text, fingerprint)
			}
		}
	})
}

func TestAESGCMIsPreferred(t *testing.T) {
	if sound, _ := Algorithms(); sound.Ciphers[0] != ssh.CipherAES128GCM {
		t.Errorf("the order is %v", sound.Ciphers)
	}
}
