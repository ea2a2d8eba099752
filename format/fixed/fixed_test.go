package fixed_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/caravan/caravan/format/fixed"
)

func mustEqual(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func mustFail(t *testing.T, err error, message string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v, want an error with %q", err, message)
	}
}

type one[V any] struct{ V V }

// only returns the layout of a record that is one column.
func only[V any](column fixed.Column, options ...fixed.Option) *fixed.Layout[one[V]] {
	column.Field = "V"
	return fixed.MustLayout[one[V]](append(options, fixed.Columns(column))...)
}

func reads[V any](t *testing.T, column fixed.Column, record string, want V) {
	t.Helper()
	column.Length = len([]rune(record))
	got, err := only[V](column).Decode(record)
	mustEqual(t, []any{got.V, err}, []any{want, nil})
}

func bothWays[V any](t *testing.T, column fixed.Column, record string, value V) {
	t.Helper()
	reads(t, column, record, value)
	column.Length = len([]rune(record))
	got, err := only[V](column).Encode(one[V]{value})
	mustEqual(t, []any{got, err}, []any{record, nil})
}

// cannotRead also checks that the error does not quote the record.
func cannotRead[V any](t *testing.T, column fixed.Column, record, message string) {
	t.Helper()
	column.Length = len([]rune(record))
	_, err := only[V](column).Decode(record)
	mustFail(t, err, fmt.Sprintf("record, columns 1-%d: V %s", column.Length, message))
	if content := strings.TrimSpace(record); content != "" && strings.Contains(fmt.Sprint(err), content) {
		t.Errorf("%q quotes the record", err)
	}
}

func cannotWrite[V any](t *testing.T, column fixed.Column, value V, message string) {
	t.Helper()
	_, err := only[V](column).Encode(one[V]{value})
	mustFail(t, err, fmt.Sprintf("record, columns 1-%d: V %s", column.Length, message))
}

func TestTextIsAlignedPaddedAndTrimmed(t *testing.T) {
	bothWays(t, fixed.Column{}, "Zoé  ", "Zoé")
	bothWays(t, fixed.Column{}, "   ", "")
	bothWays(t, fixed.Column{Align: fixed.Right}, "  a b", "a b")
	bothWays(t, fixed.Column{Align: fixed.Right, Pad: '0'}, "00120", "120")
	bothWays(t, fixed.Column{Pad: '*'}, "*a**", "*a")
	bothWays(t, fixed.Column{NoTrim: true}, " a ", " a ")
	bothWays(t, fixed.Column{NoTrim: true}, "  ", "  ")
	bothWays(t, fixed.Column{Pad: '*'}, "  ", (*string)(nil))
	reads(t, fixed.Column{}, " a \u00a0", "a")
	cannotRead[string](t, fixed.Column{Required: true}, "  ", "is blank")
	cannotRead[string](t, fixed.Column{}, "Zo\xe9", "is not UTF-8")
	cannotWrite(t, fixed.Column{Length: 2, Required: true}, " ", "is blank")
	cannotWrite(t, fixed.Column{Length: 2}, "\xe9", "is not UTF-8")
}

func TestIntegersKeepEveryDigit(t *testing.T) {
	bothWays(t, fixed.Column{}, "00120", 120)
	bothWays(t, fixed.Column{}, "000", 0)
	bothWays(t, fixed.Column{}, "-0012", -12)
	bothWays(t, fixed.Column{Pad: ' '}, "  -12", -12)
	bothWays(t, fixed.Column{Pad: '*'}, "**0", 0)
	bothWays(t, fixed.Column{Align: fixed.Left}, "120  ", 120)
	bothWays(t, fixed.Column{}, "-9223372036854775808", int64(-1<<63))
	bothWays(t, fixed.Column{}, "18446744073709551615", uint64(1<<64-1))
	bothWays(t, fixed.Column{}, "   ", (*int)(nil))
	bothWays(t, fixed.Column{}, "000", new(0))
	reads(t, fixed.Column{}, " +12", 12)

	for _, record := range []string{"12O", "1 2", "12 ", "1.5", "1,500", "1_0", "--1", "12-", "0x1", "١٢"} {
		cannotRead[int](t, fixed.Column{}, record, "is not a number")
	}
	cannotRead[int](t, fixed.Column{}, "   ", "is blank")
	cannotRead[int8](t, fixed.Column{}, "128", "is out of the range of int8")
	cannotRead[uint](t, fixed.Column{}, "-07", "is out of the range of uint")
}

func TestDecimalsAreNeverRounded(t *testing.T) {
	implied, written := fixed.Column{Decimals: 2}, fixed.Column{Decimals: 2, Point: true}
	bothWays(t, implied, "0012345", 12345)
	bothWays(t, implied, "0012345", "123.45")
	bothWays(t, implied, "-000005", "-0.05")
	bothWays(t, implied, "99", "0.99")
	bothWays(t, implied, "900719925474099301", "9007199254740993.01")
	bothWays(t, written, "0123.45", 12345)
	bothWays(t, written, "-000.05", -5)
	bothWays(t, written, "0123.40", "123.40")

	implied.Length = 6
	for value, want := range map[string]string{"12": "001200", "1.5": "000150", "1.2300": "000123", ".5": "000050"} {
		got, err := only[string](implied).Encode(one[string]{value})
		mustEqual(t, []any{got, err}, []any{want, nil})
	}
	cannotWrite(t, implied, "1.234", "has more than 2 decimals")
	cannotWrite(t, implied, "1e3", "is not a number")
	cannotRead[int](t, written, "12345", "is not a number with a point and 2 decimals")
	cannotRead[int](t, written, "123.4", "is not a number with a point and 2 decimals")
}

func TestDatesFollowTheirPattern(t *testing.T) {
	date := fixed.Column{Pattern: "060102"}
	bothWays(t, date, "260116", time.Date(2026, 1, 16, 0, 0, 0, 0, time.UTC))
	bothWays(t, date, "      ", time.Time{})
	reads(t, date, "000000", (*time.Time)(nil))
	reads(t, fixed.Column{Pattern: "1504", Required: true}, "0000", time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC))
	cannotRead[time.Time](t, date, "260230", "is not a date or time of the pattern 060102")
	date.Length = 6
	cannotWrite(t, date, time.Date(1950, 1, 1, 0, 0, 0, 0, time.UTC), "has a year that the pattern 060102 cannot hold")
}

type writeOnly struct{ err error }

func (w writeOnly) MarshalText() ([]byte, error) { return []byte("a\nb"), w.err }

func TestTypesReadAndWriteThemselvesButTheirMessagesAreHidden(t *testing.T) {
	bothWays(t, fixed.Column{}, "192.0.2.1  ", netip.MustParseAddr("192.0.2.1"))
	cannotRead[netip.Addr](t, fixed.Column{}, "secret", "is not a valid netip.Addr")
	cannotRead[writeOnly](t, fixed.Column{}, "secret", "cannot be read")
	cannotWrite(t, fixed.Column{Length: 5}, writeOnly{}, "holds a line break")

	cause := errors.New("secret")
	_, err := only[writeOnly](fixed.Column{Length: 5}).Encode(one[writeOnly]{writeOnly{cause}})
	if !errors.Is(err, cause) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestValueIsNeverCutAndCannotForgeARecord(t *testing.T) {
	three := fixed.Column{Length: 3}
	cannotWrite(t, three, "abcd", "needs 4 characters and has room for 3")
	cannotWrite(t, three, 1000, "needs 4 characters")
	cannotWrite(t, three, -100, "needs 4 characters")
	for _, breaker := range "\n\r\x00\x1a\u0085\u2028\u2029\ufeff" {
		cannotWrite(t, three, "a"+string(breaker), "holds a line break or another control character")
	}
	_, err := only[string](three, fixed.CountBytes()).Encode(one[string]{"Zoé"})
	mustFail(t, err, "needs 4 bytes and has room for 3")
}

type row struct {
	Name  string `fixed:"length=5"`
	Cents int64  `fixed:"length=4"`
	Note  string `fixed:"length=3"`
}

func TestRecordOfTheWrongLengthIsRefusedUnlessAnOptionAllowsIt(t *testing.T) {
	missing, trailing, inBytes := fixed.IgnoreMissingChars(), fixed.IgnoreTrailingChars(), fixed.CountBytes()
	for _, test := range []struct {
		record  string
		option  fixed.Option
		message string
	}{
		{"Zoé  0012a  ", fixed.Length(0), ""},
		{"Zoé 0012a  ", inBytes, ""},
		{"Zoé  0012a", missing, ""},
		{"Zoé  0012a  more", trailing, ""},
		{"Zoé  0012a  ..", fixed.Length(14), ""},
		{"Zoé  0012a", trailing, "record has 10 characters, not 12; if lines lose their trailing blanks, use fixed.IgnoreMissingChars"},
		{"Zoé  0012a   ", missing, "has 13 characters, not 12; if lines are padded"},
		{"Zoé 0012a  ", trailing, "try fixed.CountBytes"},
		{"Zoé  0012a  ", inBytes, "try without fixed.CountBytes"},
		{"Zoeeé012a  ", inBytes, "columns 1-5: Name is not UTF-8"},
		{"Zoé  001", missing, "columns 6-9: Cents is cut short"},
		{"Zoé", missing, "columns 6-9: Cents is blank"},
	} {
		got, err := fixed.MustLayout[row](test.option).Decode(test.record)
		if test.message == "" {
			mustEqual(t, []any{got, err}, []any{row{"Zoé", 12, "a"}, nil})
		} else {
			mustFail(t, err, test.message)
			mustEqual(t, got, row{})
		}
	}
}
