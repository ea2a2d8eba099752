package zip_test

import (
	"github.com/caravan/caravan/format/zip"
	"github.com/caravan/caravan/route"
)

func ExampleEntries() {
	route.From("file:inbox?move=.done&moveFailed=.error").
		Split(zip.Entries(), route.Do().
			Log("Reading ${header.CamelFileName}").
			Split(route.Lines(), route.Do().To("bean:ledger")))
}
