package simple

import (
	"crypto/md5"  //nolint:gosec // partners' manifests name it
	"crypto/sha1" //nolint:gosec // likewise
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/suggest"
)

const defaultAlgorithm = "SHA-256"

// algorithms go by their Java names.
var algorithms = map[string]func(body any) (string, error){
	defaultAlgorithm: caravan.Checksum, // a file knows its own already

	"MD5":      digest(md5.New),
	"SHA-1":    digest(sha1.New),
	"SHA-224":  digest(sha256.New224),
	"SHA-384":  digest(sha512.New384),
	"SHA-512":  digest(sha512.New),
	"SHA3-256": digest(sha3.New256),
	"SHA3-384": digest(sha3.New384),
	"SHA3-512": digest(sha3.New512),
}

func digest[H hash.Hash](newHash func() H) func(any) (string, error) {
	return func(body any) (string, error) {
		r, err := caravan.Open(body)
		if err != nil {
			return "", err
		}
		defer r.Close()
		h := newHash()
		if _, err := io.Copy(h, r); err != nil {
			return "", err
		}
		return hex.EncodeToString(h.Sum(nil)), nil
	}
}

func (p *parser) hash() term {
	const usage = "hash(${body},SHA-256)"
	start := p.at + 1
	arguments := append(p.arguments(usage, 1, 2), constant(defaultAlgorithm))
	if p.err != nil {
		return constant(nil)
	}
	// As a key, the hash of the word "body" would make every message a duplicate.
	if arguments[0].isConstant && !strings.ContainsAny(p.text[start:p.at], `'"$`) {
		return p.fail(start, "hash takes a function or quoted text, as in %s", usage)
	}
	name, ok := arguments[1].constantText()
	if !ok {
		return p.fail(start, "the algorithm of hash: %w", errNotConstant)
	}
	sum := algorithms[strings.ToUpper(name)]
	if sum == nil {
		return p.fail(start, "unknown hash algorithm %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(algorithms))))
	}
	return arguments[0].then(func(value any) (any, error) {
		text, err := sum(value)
		if err != nil {
			return nil, fmt.Errorf("hash: %w", err)
		}
		return text, nil
	})
}
