package pgp_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/pgp"
	"github.com/caravan/caravan/route"
)

func Example() {
	ours := pgp.KeyFile("keys/us.secret.asc").WithPassphrase(passphrase)
	bank := pgp.KeyFile("keys/bank.pub.asc")

	route.From("file:inbox?move=.done&moveFailed=.error").
		Unmarshal(pgp.Decrypt(ours, pgp.SignedBy(bank))).
		Split(route.Lines(), route.Do().To("bean:ledger"))

	route.From("file:payments?move=.done").
		Marshal(pgp.Encrypt(bank, pgp.SignWith(ours), pgp.Armor())).
		To("file:outbox?fileName=${file:name}.asc")
}

func ExampleSignedBy() {
	ours := pgp.KeyFile("testdata/us.secret.asc").WithPassphrase(passphrase)
	decoder := pgp.Decrypt(ours, pgp.SignedBy(pgp.KeyFile("testdata/bank.pub.asc")))

	err := decoder.Unmarshal(context.Background(), caravan.NewExchange(fixture("unsigned.pgp")))
	fmt.Println(errors.Is(err, pgp.ErrSignature), err)
	// Output: true the body: the signature is refused: the message is not signed
}
