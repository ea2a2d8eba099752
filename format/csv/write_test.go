package csv_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/csv"
)

func TestEveryKindOfBodyIsWritten(t *testing.T) {
	day, seven := time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC), 7
	ann := payment{1, "Ann", "12.50"}
	for _, test := range []struct {
		format caravan.Marshaler
		body   any
		want   string
	}{
		{csv.New(), ann, "1,Ann,12.50\n"},
		{csv.New(csv.AlwaysHeader(), csv.CRLF()), &ann, "ID,Name,Amount\r\n1,Ann,12.50\r\n"},
		{csv.New(csv.NoHeader()), []*payment{&ann}, "1,Ann,12.50\n"},
		{csv.New(csv.Columns("amount", "id")), []payment{ann}, "amount,id\n12.50,1\n"},
		{csv.New(csv.Separator(';'), csv.DecimalMark(',')), []any{cents{"a.b", -5}, record("key", "1.5", "value", 1.5)}, "Key;Value\na.b;-0,05\n1.5;1,5\n"},
		{csv.Of[payment](), []payment{}, "ID,Name,Amount\n"},
		{csv.New(), []caravan.Fields{}, ""},
		{csv.New(), dayFirst{"k", day}, "k,01/02/2026\n"},
		{csv.New(), []map[string]any{{"b": 1, "a": nil}, {"a": true}}, "a,b\n,1\ntrue,\n"},
		{csv.New(), []any{record("z", 1, "a", 2), record("a", 3, "z", 4)}, "z,a\n1,2\n4,3\n"},
		{csv.New(), []map[string]int{{"a": 1, "A": 2}, {"A": 3}}, "A,a\n2,1\n3,\n"},
		{csv.New(), record("t", day, "p", &seven, "f", 1e21, "l", []any{"<", 1}), "2026-02-01T00:00:00Z,7,1000000000000000000000,\"[\"\"<\"\",1]\"\n"},
		{csv.New(), [][]string{{"a", " b"}, {"c\nd", "e;f"}}, "a,\" b\"\n\"c\nd\",\"e;f\"\n"},
		{csv.New(), []string{""}, "\"\"\n"},
	} {
		if got, err := write(t, test.format, test.body); got != test.want || err != nil {
			t.Errorf("%v gave %q, %v", test.body, got, err)
		}
	}
}

func TestTextDoesNotBecomeAFormulaAndSignedNumbersStay(t *testing.T) {
	for cell, guarded := range map[string]bool{
		"=1+1": true, "@SUM(A1)": true, "+cmd": true, "-2+3": true, "-1+cmd|' /C calc'!A0": true, "\t=1": true, "\r=1": true,
		"  =1": true, "＝1": true, "-A1": true, "--1": true, "-$A$1": true, "-1\n=2": true, "-E1": true,
		"-12.50": false, "+7": false, "-1,234.56": false, "-1 234,5": false, "-.5": false, "-1.5e-7": false, "-5%": false,
		"-$5.00": false, "+44 20 7946 0000": false, "-": false, "a=b": false, "'x": false,
	} {
		plain, _ := write(t, csv.New(csv.NoFormulaGuard()), []any{record(cell, cell)})
		got, err := write(t, csv.New(), []any{record(cell, cell)})
		if strings.Contains(plain, "'"+cell) || strings.Count(plain, cell) != 2 || err != nil {
			t.Errorf("unguarded, %q gave %q, %v", cell, plain, err)
		}
		if guarded && strings.Count(got, "'"+cell) != 2 || !guarded && got != plain {
			t.Errorf("%q gave %q", cell, got)
		}
	}
	if got, _ := write(t, csv.New(), record("a", -1, "b", -1.5, "c", json.Number("-1E+5"))); got != "-1,-1.5,-1E+5\n" {
		t.Errorf("numbers gave %q", got)
	}
}

func TestARecordThatDoesNotFitFailsTheWholeBody(t *testing.T) {
	damaged := exchange("a,b\n1,2\n3\n4,5\n")
	if err := csv.New().Unmarshal(t.Context(), damaged); err != nil {
		t.Fatal(err)
	}
	for want, body := range map[string]any{
		`record 3, column 2 ("b"): the number of columns is 1`: damaged.Body(),
		`record 2: its field 2 has no column`:                  []any{record("a", 1), record("a", 1, "secret", 2)},
		`record 2, column 1 ("a"): the record has no such`:     []any{record("a", 1), payment{}},
		`record 1, column 1 ("a"): the text is not UTF-8`:      []any{record("a", "secret\xff")},
		`record 1, column 1 ("a"): it is not a finite`:         []any{record("a", math.Inf(-1))},
		`record 2: there is no value`:                          []any{record("a", 1), nil},
		`record 2: the number of columns is 1, not 2`:          [][]string{{"a", "b"}, {"c"}},
		`record 1: a record is caravan.Fields, map[string]s`:   []int{1},
	} {
		_, err := write(t, csv.New(), body)
		if _, ok := errors.AsType[*csv.RecordError](err); !ok || !strings.HasPrefix(err.Error(), "pay.csv, "+want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := write(t, csv.New(), []byte(clean)); err == nil || !strings.Contains(err.Error(), "unmarshal it first") {
		t.Errorf("bytes gave %v", err)
	}
}

func TestObjectsWrittenOneByOneNeedNamedColumns(t *testing.T) {
	part := exchange(nil).Parts("split").Exchange(caravan.Part{Body: record("b", 2, "a", 1)}, 0, true)
	if err := csv.New().Marshal(t.Context(), part); err == nil || !strings.Contains(err.Error(), "csv.Columns") {
		t.Errorf("got %v", err)
	}
	if err := csv.New(csv.Columns("a", "c", "b")).Marshal(t.Context(), part); err != nil || part.Body() != "1,,2\n" {
		t.Errorf("got %q, %v", part.Body(), err)
	}
}
