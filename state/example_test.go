package state_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/caravan/caravan/idempotent"
	"github.com/caravan/caravan/state"
	"github.com/caravan/caravan/state/memory"
	"github.com/caravan/caravan/state/sqlite"
)

func ExampleWithLease() {
	folder, err := os.MkdirTemp("", "caravan")
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(folder, "caravan.db")

	store, err := sqlite.Open(path, state.WithLease(time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.Durable(), store.Close(), os.RemoveAll(folder))
	// Output: true <nil> <nil>
}

func ExampleState_Repository() {
	store := memory.New()
	post := func(context.Context) error {
		fmt.Println("posted")
		return nil
	}

	payments := store.Repository("payments", state.Retention(90*24*time.Hour))

	postOnce := func(ctx context.Context, id string) error {
		claim, err := payments.Claim(ctx, idempotent.Key{Kind: idempotent.Message, Value: id})
		if err != nil {
			return err // ErrDuplicate, ErrBusy, or the state cannot be reached
		}
		if err := post(claim.Context()); err != nil {
			return errors.Join(err, claim.Release(ctx))
		}
		return claim.Confirm(ctx)
	}

	fmt.Println(postOnce(context.Background(), "42"))
	fmt.Println(postOnce(context.Background(), "42"))
	// Output:
	// posted
	// <nil>
	// the key is already confirmed
}
