package postgres_test

import (
	"database/sql"
	"log"
	"os"

	"github.com/caravan/caravan/state/postgres"
)

func ExampleOpen() {
	store, err := postgres.Open(os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
}

func ExampleNew() {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	store, err := postgres.New(db)
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
}
