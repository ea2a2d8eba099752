package activemq

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/Azure/go-amqp"
	"pgregory.net/rapid"
)

func TestOnlyCharsAreReplaced(t *testing.T) {
	lookalikes := rapid.SliceOfN(rapid.SampledFrom([]byte{typeChar, 0, 0x53}), 0, 400)
	value := rapid.OneOf(lookalikes.AsAny(), rapid.Just[any](int32(0x73737373)), rapid.Just[any](uint8(typeChar)), rapid.Just[any]([]int8{typeChar}),
		rapid.Just[any](int64(typeChar)<<40), rapid.Just[any](amqp.UUID{15: typeChar}), rapid.Just[any](map[string]any{"s": "sss"}), rapid.Bool().AsAny())
	rapid.Check(t, func(t *rapid.T) {
		const mark = int32(0x1f4b6)
		values := append(rapid.SliceOfN(value, 0, 8).Draw(t, "values"), mark, "s")
		want, err := (&amqp.Message{Properties: &amqp.MessageProperties{MessageID: "s"}, Value: values}).MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		got := bytes.Replace(want, []byte{typeInt, 0, 1, 0xf4, 0xb6}, []byte{typeChar, 0, 1, 0xf4, 0xb6}, 1)
		if bytes.Equal(got, want) {
			t.Fatal("the message holds no char")
		}
		if got = charsAsInts(got); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}

type recording struct {
	net.Conn
	data io.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.data.Read(p) }

func FuzzAWireTakesAnyBytes(f *testing.F) {
	f.Add([]byte("AMQP\x00\x01\x00\x00\x00\x00\x00\x13\x02\x00\x00\x00\x00\x53\x14\xc0\x01\x00\x73\x00\x00\x00\x41"))
	f.Add([]byte("\x00\x00\x00\x10\x02\x00\x00\x00\x00\x53\x14\xd0\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, _ := io.ReadAll(&wire{Conn: recording{data: bytes.NewReader(data)}})
		if !bytes.Contains(data, transferFrame) && !bytes.HasPrefix(data, got) {
			t.Fatalf("%x became %x", data, got)
		}
	})
}

func FuzzAMessageIsDecodedOrKeptWhole(f *testing.F) {
	f.Add([]byte("\x00\x53\x77\x74\x00\x00\x00\x01"))                         // a decimal
	f.Add([]byte("\x00\x53\x77\xc1\x09\x02\x00\x53\x01\xc0\x02\x01\x40\x40")) // a key that holds a list
	f.Add([]byte("\x00\x53\x77\xb1\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		d := deliveryOf(&amqp.Message{Data: [][]byte{data[:len(data)/2], data[len(data)/2:]}})
		if d.Err != nil && !bytes.Equal(d.Body, data) {
			t.Fatalf("%x became %x", data, d.Body)
		}
	})
}
