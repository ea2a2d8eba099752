package pgp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/spooling"
)

// ErrSignature is in the error for a message that is intact, but lacks a good
// signature by a signer whose key is valid now.
var ErrSignature = errors.New("the signature is refused")

// A Decoder is a [caravan.Unmarshaler] that decrypts, verifies or does both.
type Decoder struct {
	secret  *Keys // nil if it does not decrypt
	signers *Keys // nil if it does not verify
	limits  spooling.Limits
	keys    lender
}

// A DecodeOption changes a [Decoder].
type DecodeOption func(*Decoder)

// SignedBy refuses a message unless one of these keys signed it. Given again, it adds keys.
func SignedBy(signers Keys) DecodeOption {
	return func(d *Decoder) { d.signers = added(d.signers, signers) }
}

// MaxSize sets how many bytes a message's content may have. The default is 16 GiB.
func MaxSize(bytes int64) DecodeOption { return func(d *Decoder) { d.limits.MaxSize = bytes } }

// MaxRatio sets how many times a message may expand, once it is past 64 MiB. The default is 500.
func MaxRatio(times int64) DecodeOption { return func(d *Decoder) { d.limits.MaxRatio = times } }

// Decrypt returns a Decoder for messages that are encrypted to one of the secret
// keys. Anyone can write such a message: to know who did, add [SignedBy].
func Decrypt(secret Keys, options ...DecodeOption) *Decoder {
	return newDecoder(&Decoder{secret: &secret}, options)
}

// Verify returns a Decoder for messages that are signed by one of the keys, and not encrypted.
func Verify(signers Keys, options ...DecodeOption) *Decoder {
	return newDecoder(&Decoder{signers: &signers}, options)
}

func newDecoder(d *Decoder, options []DecodeOption) *Decoder {
	d.limits = spooling.DefaultLimits()
	for _, option := range options {
		option(d)
	}
	d.keys.load = func() (*keyring, error) { return loadKeyring(d.secret, "decrypt with", d.signers, "verify with") }
	return d
}

// Validate reads the keys, and reports those that cannot do their job.
func (d *Decoder) Validate() error {
	return errors.Join(d.limits.Validate(), d.keys.lend(func(ring *keyring) error {
		for _, key := range ring.ours {
			if !slices.ContainsFunc(key.DecryptionKeys(0, time.Time{}, nil), hasSecret) {
				return fmt.Errorf("the key %s has no secret part that can decrypt", idOf(key))
			}
		}
		var faults []error
		for _, key := range ring.theirs {
			_, err := signingKey(key, 0)
			if err == nil {
				return nil // the others may be from before a change of keys
			}
			faults = append(faults, err)
		}
		return errors.Join(faults...)
	}))
}

// Unmarshal replaces the message by its content. It returns only once the
// integrity check and the signature have passed, and keeps nothing if they fail.
func (d *Decoder) Unmarshal(ctx context.Context, ex *caravan.Exchange) error {
	return spooling.Decode(ctx, ex, d.limits, func(w io.Writer, r io.Reader) error {
		return d.keys.lend(func(ring *keyring) error {
			return unarmored(r, func(packets io.Reader) error { return ring.decode(w, packets) })
		})
	})
}

func (ring *keyring) decode(w io.Writer, packets io.Reader) error {
	// Theirs go first: the library looks for a signer only in the first key that matches.
	message, err := openpgp.ReadMessage(packets, slices.Concat(ring.theirs, ring.ours), nil, nil)
	switch {
	case err != nil:
		return ring.explain(err)
	case len(ring.ours) > 0 && !message.IsEncrypted:
		return errors.New("the message is not encrypted")
	}
	if _, err := io.Copy(w, message.UnverifiedBody); err != nil {
		return ring.explain(err)
	}
	if len(ring.theirs) == 0 {
		return nil
	}
	if err := ring.verify(message.SignatureCandidates); err != nil {
		return fmt.Errorf("%w: %w", ErrSignature, err)
	}
	return nil
}

func (ring *keyring) explain(err error) error {
	if _, ok := errors.AsType[spooling.LimitError](err); ok {
		return err
	}
	if unsupported, ok := errors.AsType[pgperrors.UnsupportedError](err); ok {
		return fmt.Errorf("the message is refused: %s", string(unsupported))
	}
	switch {
	case !errors.Is(err, pgperrors.ErrKeyIncorrect):
		return fmt.Errorf("the message is damaged, cut short or followed by something else: %w", err)
	case len(ring.ours) == 0:
		return errors.New("the message is encrypted; read it with pgp.Decrypt")
	}
	ids := make([]string, len(ring.ours))
	for i, key := range ring.ours {
		ids[i] = idOf(key)
	}
	return fmt.Errorf("the message is not encrypted to any of the keys %v, or is damaged", ids)
}

// verify looks for one good signature. The library's own verdict will not do: it
// accepts our keys as signers too, and judges a key at the time that the
// signature claims, which whoever holds an expired key can choose.
func (ring *keyring) verify(signatures []*openpgp.SignatureCandidate) error {
	if len(signatures) == 0 {
		return errors.New("the message is not signed")
	}
	fault := fmt.Errorf("it is by the key %016X, which is not among the signers", signatures[0].IssuerKeyId)
	for _, signature := range signatures {
		signer := signature.SignedByEntity
		if !slices.Contains(ring.theirs, signer) {
			continue
		}
		if _, fault = signingKey(signer, signature.IssuerKeyId); fault != nil {
			continue
		}
		if signature.SignatureError == nil && signature.SignedBy != nil {
			return nil
		}
		fault = fmt.Errorf("it names the key %s, but is not good: %w", idOf(signer), signature.SignatureError)
	}
	return fault
}
