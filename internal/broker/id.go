package broker

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"
)

// HeaderID carries [Message.ID] where a broker has no place of its own for it, and
// HeaderSeal its seal. Neither is ever among the headers of an exchange or of an
// outgoing message.
const (
	HeaderID   = "CaravanMessageId"
	HeaderSeal = HeaderID + "Seal"
)

// maxIDLength keeps an id from growing with each hop, and within AMQP's 255 bytes.
const maxIDLength = 128

// sealLength is the most that [AppendSeal] adds.
const sealLength = 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// AppendSeal adds a checksum that ties an id to the message that it was sent with.
// Other programs copy headers onto new messages, and a destination would drop all
// but one of those as repeats. So an id is trusted only while its seal fits.
func AppendSeal(to, key, body []byte) []byte {
	sum := crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, body)
	return strconv.AppendUint(append(to, "1."...), uint64(sum), 16) // after its version
}

// SealFits reports whether a seal was made for this key and body.
func SealFits(seal string, key, body []byte) bool {
	var room [sealLength]byte
	return seal == string(AppendSeal(room[:0], key, body))
}

// Distrust adds a hash of the content to an id that its sender may have given to other messages too.
func (d *Delivery) Distrust() {
	if d.ID != "" {
		d.ID = strings.ToValidUTF8(d.ID, "?") + "-" + d.fingerprint()[:16]
	}
}

// fingerprint is the same at each delivery of a message.
func (d *Delivery) fingerprint() string {
	hash := sha256.New()
	for _, h := range slices.Concat(d.Headers, d.Metadata) {
		if at, ok := h.Value.(time.Time); ok {
			h.Value = at.UTC()
		}
		if !isMetadata(h.Name) && !isScheduling(h.Name) {
			hash.Write(fmt.Appendf(nil, "%q%q", h.Name, fmt.Sprint(h.Value)))
		}
	}
	hash.Write(d.Body)
	return hex.EncodeToString(hash.Sum(nil)[:20])
}

func shortID(id string) string {
	if len(id) <= maxIDLength {
		return id
	}
	return digest([]byte(id))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:20])
}
