package csv_test

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/csv"
)

type one[V any] struct {
	Key   string
	Value V
}

type cents struct {
	Key   string
	Value int64 `csv:",decimals=2"`
}

type dayFirst struct {
	Key   string
	Value time.Time `csv:",pattern=02/01/2006"`
}

type checked struct {
	Key   string
	Value string `csv:",number"`
}

func TestCellsAreConvertedExactlyOrRefused(t *testing.T) {
	comma, point := csv.DecimalMark(','), csv.DecimalMark('.')
	for _, test := range []struct {
		format     caravan.Splitter
		cell, want string
	}{
		{csv.Of[one[int]](), " +010 ", "{k 10}"},
		{csv.Of[one[int]](), "12.0", "{k 12}"},
		{csv.Of[one[int]](point), "1.000", "not a plain whole number"},
		{csv.Of[one[int]](), "1,000", "not a plain number"},
		{csv.Of[one[int]](), "1.23E+11", "exponent"},
		{csv.Of[one[int]](), "0x10", "not a plain number"},
		{csv.Of[one[int]](), "", "it is empty"},
		{csv.Of[one[*int]](), "", "{k <nil>}"},
		{csv.Of[one[int8]](), "128", "out of the range of int8"},
		{csv.Of[one[uint]](), "-1", "out of the range of uint"},
		{csv.Of[one[float64]](), "1.234", "decimals or thousands"},
		{csv.Of[one[float64]](), "0.234", "{k 0.234}"},
		{csv.Of[one[float64]](point), "1.234", "{k 1.234}"},
		{csv.Of[one[float64]](comma), "1.234", "not a plain number"},
		{csv.Of[one[float64]](comma), "1,234", "{k 1.234}"},
		{csv.Of[one[float64]](), "NaN", "not a plain number"},
		{csv.Of[one[float64]](), "1e999", "out of the range"},
		{csv.Of[one[json.Number]](), "-12345678901234567890.10", "{k -12345678901234567890.10}"},
		{csv.Of[checked](comma), "12,50", "{k 12.50}"},
		{csv.Of[cents](), "-.5", "{k -50}"},
		{csv.Of[cents](point), "12.505", "more than 2 decimals"},
		{csv.Of[one[bool]](), "TRUE", "{k true}"},
		{csv.Of[one[bool]](), "maybe", "none of true"},
		{csv.Of[one[string]](), " 007 ", "{k  007 }"},
		{csv.Of[one[time.Time]](), "2026-02-01", "{k 2026-02-01 00:00:00 +0000 UTC}"},
		{csv.Of[one[time.Time]](), "01/02/2026", "pattern="},
		{csv.Of[dayFirst](), "01/02/2026", "{k 2026-02-01 00:00:00 +0000 UTC}"},
		{csv.Of[dayFirst](), "01/13/2026", "not a time of the form 02/01/2006"},
		{csv.Of[one[*big.Int]](), "12345678901234567890123", "{k 12345678901234567890123}"},
		{csv.Of[one[netip.Addr]](), "secret", "not a valid netip.Addr"},
	} {
		parts, err := split(t, test.format, "sep=;\nkey;value\nk;"+test.cell)
		if err != nil || len(parts) != 1 {
			t.Fatalf("%q gave %v, %v", test.cell, parts, err)
		}
		got := read(t, test.format, "sep=;\nkey;value\nk;"+test.cell)
		if number, ok := parts[0].Body.(one[*big.Int]); ok {
			got = "{k " + number.Value.String() + "}"
		}
		placed := strings.HasPrefix(got, `pay.csv, record 3, column 2 ("value"): `) && (test.cell == "" || !strings.Contains(got, test.cell))
		if !strings.Contains(got, test.want) || parts[0].Err != nil && !placed {
			t.Errorf("%q as %T gave %s", test.cell, test.format, got)
		}
	}
}

type base struct{ ID int }

type account struct {
	base
	AccountNumber string
	Limit         int      `csv:"upper limit,optional"`
	Notes         []string `csv:"-"`
}

func TestAStructTakesItsColumnsByName(t *testing.T) {
	for body, want := range map[string]string{
		"other,Account_Number,id,UPPER LIMIT\nx,A,1,5\nx,B,2,\n": "{{1} A 5 []}\n{{2} B 0 []}",
		"id,account number\n1,A\n":                               "{{1} A 0 []}",
		"id,upper limit\n1,5\n":                                  `FAILED pay.csv, line 1: the header has no column "AccountNumber"`,
		"id,AcountNumber\n1,5\n":                                 `FAILED pay.csv, line 1: the header has no column "AccountNumber"; column 2 has a similar name`,
		"id,account number,account_number\n1,A,B\n":              `FAILED pay.csv, line 1: there is more than one column for "AccountNumber"`,
	} {
		if got := read(t, csv.Of[account](), body); got != want {
			t.Errorf("%q gave %s", body, got)
		}
	}
	if got := read(t, csv.Of[account](csv.NoHeader()), "1,A,5\n"); got != "{{1} A 5 []}" {
		t.Errorf("without a header: %s", got)
	}
}

func TestMistakesInTypesAndOptionsAreFoundBeforeAnyFile(t *testing.T) {
	type misspelt struct {
		A int `csv:"a,optinal"`
	}
	type twice struct {
		A int
		B int `csv:"a"`
	}
	type rounded struct {
		A float64 `csv:"a,decimals=2"`
	}
	for want, format := range map[string]interface {
		caravan.Splitter
		Validate() error
	}{
		"not int":                 csv.Of[int](),
		"cannot hold a []int":     csv.Of[one[[]int]](),
		`"optional"`:              csv.Of[misspelt](),
		"two fields":              csv.Of[twice](),
		"needs an integer":        csv.Of[rounded](),
		"no exported field":       csv.Of[struct{}](),
		"cannot be the separator": csv.New(csv.Separator('"')),
		"twice":                   csv.New(csv.Columns("a", "A")),
		"decimal mark":            csv.New(csv.DecimalMark('x')),
		"does not apply":          csv.Of[payment](csv.Numbers("id")),
	} {
		if err := format.Validate(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(read(t, format, clean), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
