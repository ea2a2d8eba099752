package pgp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/pgp"
)

// The files in testdata are GnuPG's; see make.sh there.
const (
	content    = "one\ntwo\nthree\n"
	passphrase = "open sesame"
)

var (
	ourSecret  = pgp.KeyFile("testdata/us.secret.asc").WithPassphrase(passphrase)
	bankSecret = pgp.KeyFile("testdata/bank.secret.pgp")
	fromBank   = pgp.Decrypt(ourSecret, pgp.SignedBy(public("bank")))
)

func public(name string) pgp.Keys { return pgp.KeyFile("testdata/" + name + ".pub.asc") }

func fixture(name string) string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func apply(step caravan.Processor, body string) (string, error) {
	ex := caravan.NewExchange(body)
	ex.SetHeader(caravan.HeaderFileName, "pay.pgp")
	if err := step(context.Background(), ex); err != nil {
		if ex.Body() != body {
			panic("a failed step has changed the body")
		}
		return "", err
	}
	raw, err := caravan.BodyAs[[]byte](ex)
	return string(raw), err
}

func TestMessagesOfGnuPGAreRead(t *testing.T) {
	check := func(what string, d *pgp.Decoder, message string) {
		t.Helper()
		if got, err := apply(d.Unmarshal, message); got != content || errors.Join(err, d.Validate()) != nil {
			t.Errorf("%s gave %q and %v", what, got, errors.Join(err, d.Validate()))
		}
	}
	for _, name := range []string{"signed.pgp", "signed.asc", "uncompressed.pgp", "bzip2.pgp", "hidden-recipient.pgp", "two-signers.pgp"} {
		check(name, fromBank, fixture(name))
	}
	check("armor from Windows", fromBank, "\ufeff"+strings.ReplaceAll(fixture("signed.asc"), "\n", "\r\n")+"\r\n\x1a")
	check("no signers asked for", pgp.Decrypt(ourSecret), fixture("unsigned.pgp"))
	check("any signer", pgp.Decrypt(ourSecret), fixture("by-stranger.pgp"))
	check("a binary key", pgp.Verify(pgp.KeyFile("testdata/bank.pub.pgp")), fixture("only-signed.pgp"))
	check("only subkeys", pgp.Decrypt(pgp.KeyFile("testdata/us.subkeys.asc").WithPassphrase(passphrase)), fixture("signed.pgp"))
	joined := pgp.KeyBytes([]byte(fixture("expired.pub.asc") + fixture("bank.pub.asc")))
	check("old and new keys", pgp.Decrypt(bankSecret.And(ourSecret), pgp.SignedBy(joined)), fixture("signed.pgp"))
}

func TestOnlyAGoodSignatureByAValidSignerPasses(t *testing.T) {
	d := pgp.Decrypt(ourSecret, pgp.SignedBy(public("bank").And(public("expired"))), pgp.SignedBy(public("revoked").And(public("oldsubkey"))))
	for name, want := range map[string]string{
		"unsigned.pgp":     "not signed",
		"by-stranger.pgp":  "not among the signers",
		"by-us.pgp":        "not among the signers",
		"by-expired.pgp":   "key expired", // though it was valid when it signed
		"by-revoked.pgp":   "revoked",
		"by-oldsubkey.pgp": "signing key is expired",
		"sha1.pgp":         "SHA-1",
	} {
		if _, err := apply(d.Unmarshal, fixture(name)); !errors.Is(err, pgp.ErrSignature) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", name, err, want)
		}
	}
	altered := strings.Replace(fixture("only-signed.pgp"), "two", "ten", 1)
	if _, err := apply(pgp.Verify(public("bank")).Unmarshal, altered); !errors.Is(err, pgp.ErrSignature) {
		t.Errorf("altered content gave %v", err)
	}
}

func TestOtherFaultsNameTheFileAndTheCause(t *testing.T) {
	anySigner, text := pgp.Decrypt(ourSecret), fixture("signed.asc")
	for _, test := range []struct {
		d          *pgp.Decoder
		body, want string
	}{
		{anySigner, "", "not an OpenPGP message"},
		{anySigner, content, "not an OpenPGP message"},
		{anySigner, fixture("no-integrity.pgp"), "not integrity protected"},
		{anySigner, fixture("to-stranger.pgp"), "not encrypted to any of the keys"},
		{fromBank, fixture("only-signed.pgp"), "the message is not encrypted"},
		{fromBank, fixture("clear-signed.asc"), "clear-signed"},
		{fromBank, text + text, "followed by something else"},
		{fromBank, strings.TrimSpace(text) + text, "followed by something else"},
		{fromBank, fixture("signed.pgp") + fixture("signed.pgp"), "followed by something else"},
		{anySigner, fixture("unsigned.pgp") + fixture("unsigned.pgp"), "followed by something else"},
		{fromBank, "-----BEGIN PGP MESSAGE-----\nComment: " + strings.Repeat("x", 1<<20), "armor is damaged"},
		{pgp.Verify(public("bank")), text, "pgp.Decrypt"},
		{pgp.Decrypt(ourSecret, pgp.MaxSize(5)), text, "more than 5 bytes"},
	} {
		_, err := apply(test.d.Unmarshal, test.body)
		if message := fmt.Sprint(err); !strings.HasPrefix(message, "pay.pgp: ") || !strings.Contains(message, test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestNoCutOrChangedBitGivesOtherContent(t *testing.T) {
	for name, d := range map[string]*pgp.Decoder{"unsigned.pgp": pgp.Decrypt(ourSecret), "uncompressed.pgp": fromBank} {
		good := fixture(name)
		for i := range len(good) {
			if _, err := apply(d.Unmarshal, good[:i]); err == nil {
				t.Errorf("%s cut at %d passed", name, i)
			}
			changed := []byte(good)
			changed[i] ^= 1
			if got, err := apply(d.Unmarshal, string(changed)); err == nil && got != content {
				t.Errorf("%s changed at %d gave %q", name, i, got)
			}
		}
	}
}

func TestBadKeysAreFoundBeforeTheStartAndNoSecretIsShown(t *testing.T) {
	locked := pgp.KeyFile("testdata/us.secret.asc")
	for want, format := range map[string]interface{ Validate() error }{
		"missing.asc":                  pgp.Decrypt(pgp.KeyFile("missing.asc")),
		"holds no OpenPGP key":         pgp.Decrypt(pgp.KeyBytes([]byte(passphrase))),
		"cannot read its keys":         pgp.Encrypt(pgp.KeyBytes([]byte(fixture("bank.pub.pgp")[:400]))),
		"use KeyBytes":                 pgp.Decrypt(pgp.KeyFile(fixture("us.secret.asc"))),
		"a secret one is needed":       pgp.Decrypt(public("us")),
		"give its passphrase":          pgp.Decrypt(locked),
		"does not unlock":              pgp.Sign(locked.WithPassphrase(passphrase + "!")),
		"no key was given to verify":   pgp.Decrypt(ourSecret, pgp.SignedBy(pgp.Keys{})),
		"no key was given to encrypt":  pgp.Encrypt(pgp.Keys{}, pgp.SignWith(ourSecret)),
		"given twice":                  pgp.Verify(public("bank").And(bankSecret)),
		"is not valid: openpgp: key e": pgp.Verify(public("expired")),
		"revoked":                      pgp.Encrypt(public("bank").And(public("revoked"))),
		"weak":                         pgp.Encrypt(public("weak")),
		"no secret part that can sign": pgp.Sign(pgp.KeyFile("testdata/us.subkeys.asc").WithPassphrase(passphrase)),
		"MaxRatio":                     pgp.Decrypt(ourSecret, pgp.MaxRatio(0)),
	} {
		message := fmt.Sprint(format.Validate())
		if !strings.Contains(message, want) {
			t.Errorf("got %s, want %s", message, want)
		}
		if shown := fmt.Sprintf("%s %+v %#v", message, format, ourSecret); strings.Contains(shown, passphrase) || strings.Contains(shown, "PRIVATE KEY") {
			t.Errorf("a secret is in %s", shown)
		}
	}
}

func TestAKeyThatExpiresWhileTheEngineRunsStopsWorking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, d := pgp.Encrypt(public("expired")), pgp.Decrypt(ourSecret, pgp.SignedBy(public("expired")))
		for _, year := range []int{2020, 2021} {
			time.Sleep(time.Until(time.Date(year, time.July, 1, 0, 0, 0, 0, time.UTC)))
			_, written := apply(e.Marshal, content)
			_, read := apply(d.Unmarshal, fixture("by-expired.pgp"))
			if valid := year == 2020; (written == nil) != valid || (read == nil) != valid {
				t.Errorf("in %d: %v, and %v", year, written, read)
			}
		}
	})
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	toBoth := public("bank").And(public("us"))
	fromUs, signedByUs := pgp.Decrypt(ourSecret, pgp.SignedBy(public("us"))), pgp.Verify(public("us"))
	pairs := []struct {
		e       *pgp.Encoder
		d       *pgp.Decoder
		armored bool
	}{
		{pgp.Encrypt(toBoth), pgp.Decrypt(bankSecret), false},
		{pgp.Encrypt(toBoth, pgp.SignWith(ourSecret), pgp.Armor()), fromUs, true},
		{pgp.Sign(ourSecret), signedByUs, false},
		{pgp.Sign(ourSecret, pgp.Armor()), signedByUs, true},
	}
	rapid.Check(t, func(t *rapid.T) {
		pair, want := pairs[rapid.IntRange(0, len(pairs)-1).Draw(t, "pair")], string(rapid.SliceOf(rapid.Byte()).Draw(t, "content"))
		message, written := apply(pair.e.Marshal, want)
		got, read := apply(pair.d.Unmarshal, message)
		if err := errors.Join(written, read); err != nil || got != want || strings.HasPrefix(message, "-----BEGIN") != pair.armored {
			t.Fatalf("got %q and %v", got, err)
		}
	})
}

func TestOneDecoderServesManyMessagesAtOnce(t *testing.T) {
	d := pgp.Decrypt(ourSecret, pgp.SignedBy(public("bank")))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if got, err := apply(d.Unmarshal, fixture("signed.asc")); got != content {
				t.Errorf("got %q and %v", got, err)
			}
		})
	}
	group.Wait()
}

func FuzzNothingButTheSignedContentPasses(f *testing.F) {
	for _, name := range []string{"signed.pgp", "signed.asc", "only-signed.pgp"} {
		f.Add(fixture(name))
	}
	verify := pgp.Verify(public("bank"))
	f.Fuzz(func(t *testing.T, message string) {
		for _, d := range []*pgp.Decoder{fromBank, verify} {
			if got, err := apply(d.Unmarshal, message); err == nil && got != content {
				t.Errorf("got %q", got)
			}
		}
	})
}

func BenchmarkSignedAndEncrypted(b *testing.B) {
	var text strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&text, "622%09d%-82d\n", i*7919, i)
	}
	toUs := pgp.Encrypt(public("us"), pgp.SignWith(bankSecret))
	message, _ := apply(toUs.Marshal, text.String())
	run := func(step caravan.Processor, body string) func(*testing.B) {
		return func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				if err := step(b.Context(), caravan.NewExchange(body)); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("Marshal", run(toUs.Marshal, text.String()))
	b.Run("Unmarshal", run(fromBank.Unmarshal, message))
}
