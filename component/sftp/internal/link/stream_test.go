package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"pgregory.net/rapid"
)

func packetOf(id uint32, body []byte) []byte {
	packet := append(binary.BigEndian.AppendUint32(nil, uint32(5+len(body))), 'T') //nolint:gosec // small
	return append(binary.BigEndian.AppendUint32(packet, id), body...)
}

type duplex struct {
	io.Reader
	io.Writer
}

func TestOurAnswersAreTakenOutOfTheClientsHoweverTheyArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var server bytes.Buffer
		var m meter
		arriving := rapid.SampledFrom([]io.Reader{&server, iotest.OneByteReader(&server), iotest.HalfReader(&server)}).Draw(t, "pieces")
		s := newStream(duplex{arriving, io.Discard}, &m, func(error) {})
		s.sent.Store(rapid.Uint32().Draw(t, "requests so far"))
		var forClient []byte
		ours := map[<-chan Answer][]byte{}
		for _, body := range rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "bodies") {
			if rapid.Bool().Draw(t, "ours") {
				ours[s.ask('Q', "")] = body
				server.Write(packetOf(s.sent.Load()+1<<31+s.asked, body))
				continue
			}
			packet := packetOf(s.sent.Load()+1, body)
			_, _ = s.Write(packet)
			server.Write(packet)
			forClient = append(forClient, packet...)
		}
		if got, err := io.ReadAll(s); err != nil || !bytes.Equal(got, forClient) || m.read().owed != 0 {
			t.Fatalf("the client got %x and %v, with %d answers owed", got, err, m.read().owed)
		}
		for answer, want := range ours {
			if got := <-answer; got.Type != 'T' || !bytes.Equal(got.Body, want) {
				t.Fatalf("got %v, want %x", got, want)
			}
		}
	})
}

func TestOurRequestNeverComesBetweenAHeaderAndItsData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent bytes.Buffer
		s, write := newStream(duplex{nil, &sent}, new(meter), nil), packetOf(1, []byte("data"))
		_, _ = s.Write(write[:headerSize])
		s.ask('T', "ab")
		_, _ = s.Write(write[headerSize:])
		synctest.Wait()
		if want := slices.Concat(packetOf(1<<31+1, []byte("\x00\x00\x00\x02ab")), write); !bytes.Equal(sent.Bytes(), want) {
			t.Errorf("sent %x, want %x", sent.Bytes(), want)
		}
	})
}

func TestAPacketOfAnImpossibleLengthEndsTheChannel(t *testing.T) {
	for _, answer := range []string{"Welcome to the bank!\n", "\x00\x00\x00\x01abcde"} {
		var cause error
		s := newStream(duplex{bytes.NewBufferString(answer), nil}, new(meter), func(err error) { cause = err })
		if _, err := io.ReadAll(s); !errors.Is(err, errGarbled) || !errors.Is(cause, errGarbled) {
			t.Errorf("%q gives %v, and ends the channel with %v", answer, err, cause)
		}
	}
}

func TestWritesAreJoinedWithinABoundAndAFailureFreesThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peer, to := io.Pipe()
		var cause, blocked error
		b := newBatcher(to, func(err error) { cause = err })
		for _, piece := range []string{"a", "b", "c"} {
			_ = b.add([]byte(piece))
			synctest.Wait()
		}
		for _, want := range []string{"a", "bc"} {
			got := make([]byte, 9)
			if n, _ := peer.Read(got); string(got[:n]) != want {
				t.Errorf("got %q, want %q", got[:n], want)
			}
		}

		added := 0
		go func() {
			for ; blocked == nil; added++ {
				blocked = b.add(make([]byte, batchSize))
			}
		}()
		synctest.Wait()
		_ = peer.Close()
		synctest.Wait()
		if added != 3 || !errors.Is(blocked, io.ErrClosedPipe) || !errors.Is(cause, io.ErrClosedPipe) {
			t.Errorf("write %d got %v, and the owner was told %v", added, blocked, cause)
		}
	})
}
