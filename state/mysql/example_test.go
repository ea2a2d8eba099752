package mysql_test

import (
	"log"
	"os"

	"github.com/caravan/caravan/state/mysql"
)

func ExampleOpen() {
	store, err := mysql.Open("caravan:" + os.Getenv("PASSWORD") + "@tcp(db.example.com:3306)/payments?tls=true")
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
}
