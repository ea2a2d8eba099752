package pgp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/spooling"
)

// An Encoder is a [caravan.Marshaler] that encrypts, signs or does both.
type Encoder struct {
	recipients *Keys // nil if it does not encrypt
	secret     *Keys // nil if it does not sign
	armor      bool
	keys       lender
}

// An EncodeOption changes an [Encoder].
type EncodeOption func(*Encoder)

// SignWith signs with each of the secret keys. Given again, it adds keys.
func SignWith(secret Keys) EncodeOption {
	return func(e *Encoder) { e.secret = added(e.secret, secret) }
}

// Armor writes the message as text, as gpg --armor does.
func Armor() EncodeOption { return func(e *Encoder) { e.armor = true } }

// Encrypt returns an Encoder whose messages each of the recipients can read.
func Encrypt(recipients Keys, options ...EncodeOption) *Encoder {
	return newEncoder(&Encoder{recipients: &recipients}, options)
}

// Sign returns an Encoder whose messages are signed, and not encrypted.
func Sign(secret Keys, options ...EncodeOption) *Encoder {
	return newEncoder(&Encoder{secret: &secret}, options)
}

func newEncoder(e *Encoder, options []EncodeOption) *Encoder {
	for _, option := range options {
		option(e)
	}
	e.keys.load = func() (*keyring, error) { return loadKeyring(e.secret, "sign with", e.recipients, "encrypt to") }
	return e
}

// Validate reads the keys, and reports those that cannot do their job.
func (e *Encoder) Validate() error { return e.keys.lend((*keyring).canEncode) }

// Marshal replaces the body by a message, whose bytes differ each time.
func (e *Encoder) Marshal(ctx context.Context, ex *caravan.Exchange) error {
	return spooling.Encode(ctx, ex, func(w io.Writer, r io.Reader) error {
		return e.keys.lend(func(ring *keyring) error {
			if e.armor {
				return armored(w, func(packets io.Writer) error { return ring.encode(packets, r) })
			}
			return ring.encode(w, r)
		})
	})
}

func (ring *keyring) canEncode() error {
	var faults []error
	for _, key := range ring.ours {
		part, err := signingKey(key, 0)
		if err == nil && !hasSecret(part) {
			err = fmt.Errorf("the key %s has no secret part that can sign", idOf(key))
		}
		faults = append(faults, err)
	}
	for _, key := range ring.theirs {
		if _, err := key.EncryptionKeyWithError(time.Now(), nil); err != nil {
			faults = append(faults, fmt.Errorf("cannot encrypt to the key %s: %w", idOf(key), err))
		}
	}
	return errors.Join(faults...)
}

func (ring *keyring) encode(w io.Writer, content io.Reader) error {
	if err := ring.canEncode(); err != nil { // a key may have expired since the start
		return err
	}
	message, err := ring.startMessage(w)
	if err != nil {
		return err
	}
	if _, err := io.Copy(message, content); err != nil {
		return err
	}
	return message.Close()
}

func (ring *keyring) startMessage(w io.Writer) (io.WriteCloser, error) {
	// Each is used only if every key's preferences allow it.
	config := &packet.Config{DefaultCipher: packet.CipherAES256, DefaultCompressionAlgo: packet.CompressionZIP}
	if len(ring.theirs) == 0 {
		return openpgp.SignWithParams(w, ring.ours, &openpgp.SignParams{Config: config})
	}
	return openpgp.EncryptWithParams(w, ring.theirs, nil, &openpgp.EncryptParams{Signers: ring.ours, Config: config})
}
