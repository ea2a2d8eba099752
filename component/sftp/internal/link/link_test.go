package link

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"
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

func TestPacketsAreCountedHoweverTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stream []byte
		var starts, ends []int
		for _, size := range rapid.SliceOf(rapid.IntRange(0, 600)).Draw(t, "sizes") {
			starts = append(starts, len(stream))
			stream = append(binary.BigEndian.AppendUint32(stream, uint32(size)), slices.Repeat([]byte{0xff}, size)...) //nolint:gosec // at most 600
			ends = append(ends, len(stream)-1)
		}
		var f framing
		for at, begun, ended := 0, 0, 0; at < len(stream); {
			n := rapid.IntRange(1, len(stream)-at).Draw(t, "piece")
			b, e := f.scan(stream[at : at+n])
			at, begun, ended = at+n, begun+b, ended+e
			wantBegun, _ := slices.BinarySearch(starts, at)
			wantEnded, _ := slices.BinarySearch(ends, at)
			if begun != wantBegun || ended != wantEnded {
				t.Fatalf("after %d bytes: %d begun and %d ended, want %d and %d", at, begun, ended, wantBegun, wantEnded)
			}
		}
	})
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
			{"asked", func() { m.asked(1) }, time.Second},
			{"asked again", func() { m.asked(1) }, 2 * time.Second},
			{"part of an answer", func() { m.heard(0) }, time.Second},
			{"all answered", func() { m.heard(2) }, 0},
		} {
			step.do()
			time.Sleep(time.Second)
			if got := m.read().stalled; got != step.want {
				t.Errorf("%s: stalled for %v, want %v", step.name, got, step.want)
			}
		}
	})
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
