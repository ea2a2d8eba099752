package activemq

import (
	"bytes"
	"fmt"

	"github.com/Azure/go-amqp"
)

// From the AMQP 1.0 standard, part 1.6.
const (
	typeInt  = 0x71
	typeChar = 0x73 // as wide as an int
)

// decodeMessage fills in a message of which a [wire] has left only pieces. After an error it
// has the sections that came before the fault, and all its bytes as its body.
func decodeMessage(message *amqp.Message) error {
	var encoded []byte
	if len(message.Data) == 1 {
		encoded = message.Data[0]
	} else {
		encoded = bytes.Join(message.Data, nil)
	}
	if unmarshal(message, encoded) == nil {
		return nil
	}
	// The library has no char, which a JMS MapMessage or StreamMessage may hold.
	if err := unmarshal(message, charsAsInts(encoded)); err != nil {
		message.Data, message.Sequence, message.Value = [][]byte{encoded}, nil, nil
		return fmt.Errorf("the message cannot be decoded, so its body is all of it as AMQP 1.0: %w", err)
	}
	return nil
}

func unmarshal(message *amqp.Message, encoded []byte) (err error) {
	defer func() {
		if fault := recover(); fault != nil { // as at a map whose key holds a list
			err = fmt.Errorf("%v", fault)
		}
	}()
	message.Data, message.Sequence, message.Value = nil, nil, nil
	return message.UnmarshalBinary(encoded)
}

// By the high four bits of a type code: how many bytes follow it, or how many say how many do.
var (
	fixedWidths  = [16]int64{0x5: 1, 0x6: 2, 0x7: 4, 0x8: 8, 0x9: 16, 0xc: 2, 0xd: 8}
	lengthWidths = [16]int{0xa: 1, 0xb: 4, 0xe: 1, 0xf: 4}
)

// charsAsInts steps into lists and maps, and so needs no stack.
func charsAsInts(encoded []byte) []byte {
	changed := bytes.Clone(encoded)
	for rest := changed; len(rest) > 0; {
		if rest[0] == typeChar {
			rest[0] = typeInt
		}
		skip, width := fixedWidths[rest[0]>>4], min(lengthWidths[rest[0]>>4], len(rest)-1)
		for _, digit := range rest[1 : 1+width] {
			skip = skip<<8 | int64(digit)
		}
		rest = rest[min(1+int64(width)+skip, int64(len(rest))):]
	}
	return changed
}
