package gzip_test

import (
	"github.com/caravan/caravan/format/gzip"
	"github.com/caravan/caravan/route"
)

func Example() {
	route.From("file:inbox?move=.done&moveFailed=.error").
		Unmarshal(gzip.New()).
		Split(route.Lines(), route.Do().To("bean:ledger"))
}
