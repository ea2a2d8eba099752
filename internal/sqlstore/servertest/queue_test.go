package servertest

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan/retry"
	"github.com/caravan/caravan/retry/retrytest"
)

var largeBody = strings.Repeat("0123456", 50_000)

func (d database) enqueue(store retry.Store, key retry.Key) {
	d.Helper()
	added, err := store.Add(d.Context(), retry.Message{Key: key, Stream: strings.NewReader(largeBody), AckID: key.Queue + "\xff'\\", Expires: time.Now().Add(time.Hour)})
	if check(d, err); !added {
		d.Fatal("the message was taken for a repeat")
	}
}

// takeOnly wants an entry that has seen no crash, with its body.
func (d database) takeOnly(store retry.Store, key retry.Key) []retry.Outcome {
	d.Helper()
	batch, err := store.Take(d.Context(), retry.Demand{Queue: key.Queue, Limit: 10, Lease: time.Hour})
	if check(d, err); len(batch.Deliveries) != 1 || batch.Deliveries[0].Key != key || batch.Deliveries[0].Crashes != 0 {
		d.Fatalf("took %+v", batch)
	}
	body, err := store.Body(d.Context(), key)
	check(d, err)
	data, err := io.ReadAll(body)
	if check(d, errors.Join(err, body.Close())); string(data) != largeBody {
		d.Fatalf("the body has %d bytes", len(data))
	}
	return []retry.Outcome{{Key: key, Token: batch.Token, Status: retry.Done}}
}

func (d database) wantNoBodies() {
	d.Helper()
	for _, table := range []string{"caravan_contents", "caravan_chunks", "caravan_loose_blobs", "caravan_batches", "caravan_acks"} {
		if rows := d.count(table); rows > 0 {
			d.Errorf("%s has %d rows", table, rows)
		}
	}
}

func TestQueuesWorkWhateverTheDSNSays(t *testing.T) {
	onEachServer(t, func(d database) {
		for i, settings := range d.oddSettings {
			store, key := d.closedAfter(d.open(d.dsn+settings)).Retries(), retry.Key{Queue: "é\\" + strconv.Itoa(i), ID: "\xff'\\"}
			d.enqueue(store, key)
			outcomes := d.takeOnly(store, key)
			if page, err := store.List(d.Context(), retry.Filter{Queue: key.Queue, IDPrefix: "\xff"}); len(page.Entries) != 1 {
				d.Errorf("with %s, listed %+v with error %v", settings, page, err)
			}
			if lost, err := store.Settle(d.Context(), outcomes); len(lost) > 0 || err != nil {
				d.Errorf("with %s, lost %v with error %v", settings, lost, err)
			}
			_, err := store.Acknowledge(d.Context(), key.Queue, -time.Second)
			check(d, err)
			if pruned, err := store.Prune(d.Context(), key.Queue, 0); pruned != 1 || err != nil {
				d.Errorf("with %s, pruned %d with error %v", settings, pruned, err)
			}
		}
		d.wantNoBodies()
	})
}

func TestAnUnansweredCommitNeitherLosesNorDoublesAnEntry(t *testing.T) {
	onEachServer(t, func(d database) {
		s, next := d.onFaultyLink()
		store := s.Retries()
		for _, arrives := range []bool{false, true} {
			key, fault := retry.Key{Queue: strconv.FormatBool(arrives), ID: "a"}, &commitFault{arrives: arrives}
			next.Store(fault)
			d.enqueue(store, key)
			next.Store(fault)
			outcomes := d.takeOnly(store, key)
			next.Store(fault)
			_, err := store.Settle(d.Context(), outcomes)
			check(d, err)

			next.Store(fault)
			if added, err := store.Add(d.Context(), retry.Message{Key: retry.Key{Queue: key.Queue, ID: "b"}, Status: retry.Parked}); !added || err != nil {
				d.Fatalf("added: %v, with error %v", added, err)
			}
			check(d, store.Resolve(d.Context(), retry.Key{Queue: key.Queue, ID: "b"}))
			if e, err := store.Get(d.Context(), key); e.Status != retry.Done || e.Attempts != 1 || next.Load() != nil {
				d.Errorf("got %+v with error %v", e, err)
			}
			if pruned, err := store.Prune(d.Context(), key.Queue, 0); pruned != 2 || err != nil {
				d.Errorf("pruned %d with error %v", pruned, err)
			}
		}
		d.wantNoBodies()
		if queues := d.count("caravan_queues"); queues > 0 {
			d.Errorf("%d queues still count entries", queues)
		}
	})
}

func BenchmarkQueue(b *testing.B) {
	for _, server := range servers {
		b.Run(server.name, func(b *testing.B) {
			retrytest.Throughput(b, database{b, server, server.newDSN(b)}.instance().Retries())
		})
	}
}
