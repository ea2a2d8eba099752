package simple_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/caravan/caravan"
)

func TestAnOrderedRecordIsReadByNameAndARowRefusesAMisspeltOne(t *testing.T) {
	keys, _ := caravan.NewKeys("Amount", "due date", "payee")
	row := caravan.NewExchange(keys.Row([]any{json.Number("12.50"), "today", caravan.Fields{}.With("name", "Ann")}))
	wantValues(t, row, map[string]any{
		"${body.amount}":     json.Number("12.50"),
		"${body[due date]}":  "today",
		"${body.payee.name}": "Ann",
		"${body.payee.iban}": nil,
		"to ${body.payee}":   `to {"name":"Ann"}`,
	})
	if _, err := evaluate(t, "${body.amuont}", row); err == nil || !strings.Contains(err.Error(), `"Amount"`) {
		t.Errorf("got %v", err)
	}
}
