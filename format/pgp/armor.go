package pgp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
)

const (
	armorStart = "-----BEGIN PGP "
	armorEnd   = "-----END PGP MESSAGE-----"

	maxArmorMargin = 64 << 10 // bytes before an armored message's data, and after it
)

// isBinary goes by the first bit, which is set in every packet, and in a byte-order mark.
func isBinary(start []byte) bool {
	return len(start) > 0 && start[0]&0x80 != 0 && !bytes.HasPrefix(start, []byte("\ufeff"))
}

// unarmored calls read with the packets of the message in r, armored or not.
func unarmored(r io.Reader, read func(packets io.Reader) error) error {
	margin := &io.LimitedReader{R: r, N: maxArmorMargin} // the library keeps headers of any size
	in := bufio.NewReaderSize(margin, maxArmorMargin/2)
	start, _ := in.Peek(in.Size())
	if isBinary(start) {
		margin.N = math.MaxInt64
		return read(in)
	}

	begin := bytes.Index(start, []byte(armorStart))
	if begin < 0 {
		return errors.New("it is not an OpenPGP message")
	}
	_, _ = in.Discard(begin)
	block, err := armor.Decode(in) // which takes no more from a bufio.Reader than it needs
	if err != nil {
		return errors.New("its armor is damaged")
	}
	if block.Type != openpgp.MessageType {
		return errors.New("it is not a PGP MESSAGE; keys, detached signatures and clear-signed text are not supported")
	}
	margin.N = math.MaxInt64
	if err := read(block.Body); err != nil {
		return err
	}

	// The library stops at the end of one block, so a second would be lost.
	const padding = " \t\r\n\x00\x1a"
	rest, err := io.ReadAll(io.LimitReader(in, maxArmorMargin))
	if text := bytes.Trim(rest, padding); len(rest) == maxArmorMargin || len(text) > 0 && string(text) != armorEnd {
		return errors.New("the armored message is followed by something else, or its last line is damaged")
	}
	return err
}

// armored calls write with a writer whose bytes reach w in armor.
func armored(w io.Writer, write func(packets io.Writer) error) error {
	block, err := armor.Encode(w, openpgp.MessageType, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(write(block), block.Close()); err != nil {
		return err
	}
	_, err = io.WriteString(w, "\n")
	return err
}
