package csv_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/csv"
	"github.com/caravan/caravan/internal/shareddata"
)

func TestThePublicSuitePasses(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(shareddata.Path(t, "csv/csvs"), "*.csv"))
	if len(paths) < 11 {
		t.Fatalf("found %d cases", len(paths))
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".csv")
		expected := strings.ReplaceAll(string(shareddata.Read(t, "csv/json/"+name+".json")), `\r\n`, `\n`) // a quoted CRLF reads as LF
		var got, want []map[string]string
		if err := json.Unmarshal([]byte(expected), &want); err != nil {
			t.Fatal(err)
		}
		for row, err := range csv.Of[map[string]string]().All(t.Context(), shareddata.Read(t, "csv/csvs/"+name+".csv")) {
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
			got = append(got, row)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

const clean = "id,name,amount\n1,Zoë,12.50\n2,\"Ray, Bob\",-7\n"

type payment struct {
	ID     int
	Name   string
	Amount json.Number
}

type declared struct {
	caravan.Stream
	charset encoding.Encoding
}

func (d declared) Charset() encoding.Encoding { return d.charset }

func encoded(charset encoding.Encoding) stream {
	text, _ := charset.NewEncoder().String(clean)
	return func() io.Reader { return strings.NewReader(text) }
}

func TestWhatASpreadsheetSavesReadsAsTheCleanFile(t *testing.T) {
	named := csv.Columns("id", "name", "amount")
	for name, body := range map[string]any{
		"byte-order mark":     "\ufeff" + clean,
		"mark before a quote": "\ufeff\"id\"" + clean[2:],
		"UTF-16":              encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"Windows-1252":        declared{encoded(charmap.Windows1252), charmap.Windows1252},
		"EBCDIC":              declared{encoded(charmap.CodePage037), charmap.CodePage037},
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"no last line end":    strings.TrimSpace(clean),
		"Ctrl-Z":              clean + "\x1a",
		"empty rows":          "\n,,\n" + strings.ReplaceAll(clean, "\n", "\n\n,,\n,,,\n \n\"\",\"\",\"\"\n"),
		"empty columns":       strings.ReplaceAll(clean, "\n", ",,\n"),
		"spaces round names":  " id , name\t,amount\u00a0" + clean[14:],
		"sep line":            "\ufeffsep=;\r\nid;name;amount\r\n1;Zoë;12.50\r\n2;Ray, Bob;-7\r\n",
		"quoted sep line":     "\"sep=,\"\n" + clean,
		"another case":        "ID,Name,AMOUNT" + clean[14:],
	} {
		formats := []caravan.Splitter{csv.Of[payment](), csv.New(named), csv.Of[map[string]string](named)}
		if name != "another case" { // with no names to go by, a record keeps the file's
			formats = append(formats, csv.New(), csv.Of[map[string]any]())
		}
		for _, format := range formats {
			if got, want := read(t, format, body), read(t, format, clean); got != want || strings.Contains(want, "pay.csv") {
				t.Errorf("%s, as %T:\n%s\nwant\n%s", name, format, got, want)
			}
		}
	}
}

func TestAWrongSeparatorOrATitleIsNamedBeforeAnyRow(t *testing.T) {
	for body, cause := range map[string]string{
		"id;name;amount\n1;Ann;5\n":                            "separator seems to be ';'",
		"id;name;amount\n":                                     "separator seems to be ';'",
		"id\tname\tamount\n1\tAnn\t5\n":                        `separator seems to be '\t'`,
		"id|name|amount\n1|Ann|5\n":                            "separator seems to be '|'",
		"\"id\";\"name\";\"amount\"\n\"1\";\"Ann\";\"5\"\n":    "separator seems to be ';'",
		"id;name;amount, EUR\n1;Ann;12,50\n":                   "separator seems to be ';'",
		"Payments\nid;name;amount\n1;Ann;5\n":                  "title row",
		"Payments\n" + clean:                                   "title row",
		"Payments,,\n,,\n" + clean:                             "title row",
		"Payments,,\nMade today,,\n" + clean:                   "title row",
		"Bank,First\nBy,Ann\nFor,Bob\nPage,one\n" + clean:      "title row",
		"Payments,of,today\n" + clean:                          "title row",
		"Details,Values\nname,amount\nAnn,5\n":                 "title row",
		"Payees, March 2026\nname,city\nAnn,Oslo\nBob,Paris\n": "title row",
		"The \"best\" payments\n" + clean:                      "title row",
		"1,Ann,5\n2,Bob,6\n":                                   "header",
		"Ann,12.50\nBob,6\n":                                   "header",
		"i\x00d\x00,\x00n\x00":                                 "UTF-16",
		"id,name,amount,Name\n1,a,2,b\n":                       "line 1, column 4: the header has the name of column 2 again",
	} {
		for _, format := range []caravan.Splitter{csv.New(), csv.Of[map[string]string](), csv.Of[payment]()} {
			parts, err := split(t, format, body)
			_, isStruct := format.(*csv.Format[payment])
			named := err != nil && (strings.Contains(err.Error(), cause) || isStruct && strings.Contains(err.Error(), "has no column"))
			if fault, ok := errors.AsType[*csv.FileError](err); len(parts) > 0 || !ok || !named || fault.File != "pay.csv" {
				t.Errorf("%q as %T gave %v, %v", body, format, parts, err)
			}
		}
	}
}

func TestUnusualButSoundFilesAreRead(t *testing.T) {
	for _, test := range []struct {
		body, want string
		options    []csv.Option
	}{
		{"", "", nil},
		{"a,b\n", "", nil},
		{"a\nx;y\nz\n", `{"a":"x;y"} {"a":"z"}`, nil},
		{"a,b\nAnn,n/a\nBob,5\n", `{"a":"Ann","b":"n/a"} {"a":"Bob","b":"5"}`, nil},
		{"a,2025,2026\nAnn,1,2\n", `{"a":"Ann","2025":"1","2026":"2"}`, nil},
		{"a|b,c\nx|y,z\n", `{"a|b":"x|y","c":"z"}`, []csv.Option{csv.Separator(',')}},
		{"1,2\n3,4\n", `{"1":"3","2":"4"}`, []csv.Option{csv.SkipLines(0)}},
		{"The \"title\n\na,b\n1,2\n", `{"a":"1","b":"2"}`, []csv.Option{csv.SkipLines(2)}},
		{"sep=§\nTitle\na§b\n1§\"2\"\n", `{"a":"1","b":"2"}`, []csv.Option{csv.SkipLines(1)}},
		{"x,y\n", `{"1":"x","2":"y"}`, []csv.Option{csv.NoHeader()}},
		{"x,y\n", `{"a":"x","b":"y"}`, []csv.Option{csv.NoHeader(), csv.Columns("a", "b")}},
		{",b,c,A\n0,2,3,1\n", `{"a":"1","b":"2"}`, []csv.Option{csv.Columns("a", "b")}},
		{"a, b\n x , \"y,\nz\"\n", `{"a":"x","b":"y,\nz"}`, []csv.Option{csv.TrimSpace()}},
		{"a\tb\tc\n\"x\"\t\t z\n", `{"a":"x","b":"","c":"z"}`, []csv.Option{csv.TrimSpace(), csv.Separator('\t')}},
		{"a;b\n+007,50;\n", `{"a":7.50,"b":null}`, []csv.Option{csv.Separator(';'), csv.DecimalMark(','), csv.Numbers("a", "b")}},
	} {
		if got := strings.ReplaceAll(read(t, csv.New(test.options...), test.body), "\n", " "); got != test.want {
			t.Errorf("%q gave %s", test.body, got)
		}
	}
}

func TestABadRowFailsAloneWithItsTextAndLine(t *testing.T) {
	for text, want := range map[string]string{ //nolint:gosec // "secret" marks what no error may quote
		"2,secret":                          `, column 3 ("amount"): the number of columns is 2, not 3`,
		"2,secret,5,6":                      `, column 4: the number of columns is 4, not 3`,
		"2,\"sec\nret\"":                    `, column 3 ("amount"): the number of columns is 2`,
		`2,secret 5" pipe,5`:                `, column 2 ("name"): a quote is out of place`,
		`2,"secret "x" y",5`:                `, column 2 ("name"): a quote is out of place`,
		"2,secret\xe9,5":                    `, column 2 ("name"): the text is not UTF-8: set the endpoint's charset`,
		"\ufeffID,name,amount":              `: the row repeats the header`,
		strings.Repeat("x,", 16384):         `: there are more than 16384 columns`,
		strings.Repeat(`"x",`, 16384) + "y": `: there are more than 16384 columns`,
	} {
		parts, err := split(t, csv.New(), "id,name,amount\n\n1,\"A\nnn\",5\n"+text+"\n3,\"Cy\",5\n")
		if err != nil || len(parts) != 3 || parts[0].Err != nil || fmt.Sprint(parts[2].Body) != `{"id":"3","name":"Cy","amount":"5"}` {
			t.Fatalf("%.40q gave %d parts and %v", text, len(parts), err)
		}
		bad := parts[1]
		if _, ok := errors.AsType[*csv.RecordError](bad.Err); !ok || bad.Body != text || bad.Record != 5 ||
			!strings.HasPrefix(bad.Err.Error(), "pay.csv, record 5"+want) || strings.Contains(bad.Err.Error(), "secret") {
			t.Errorf("%.40q is record %d: %v", text, bad.Record, bad.Err)
		}
	}
}

func TestReadingEndsWhereNoLaterRowCanBeTrusted(t *testing.T) {
	const start = "a,b\n1,2\n"
	for _, test := range []struct {
		body any
		want string
	}{
		{start + "3,\"x\n4,5\n", "line 3, column 2: a quote is not closed before the end of the file"},
		{start + "3,\"x\n4,5\n6,\"y\"\n7,8\n", "line 3, column 2: a quote is not closed properly"},
		{start + "3\",\"x\n4,5\n\"\n", "line 3, column 1: a quote is not closed properly"},
		{endless(start+`3,"`, strings.Repeat("x", 500)+",5\n"), "line 3, column 2: a quote is not closed within 16 MiB"},
		{endless(start, "x"), "line 3: the line is longer than 16 MiB"},
	} {
		parts, err := split(t, csv.New(), test.body)
		if _, ok := errors.AsType[*csv.FileError](err); !ok || len(parts) != 1 || !strings.Contains(err.Error(), "pay.csv, "+test.want) {
			t.Errorf("got %v and %v, want %s", parts, err, test.want)
		}
	}
}

func TestAReadErrorIsNeverTheEndOfTheFile(t *testing.T) {
	dropped := fmt.Errorf("connection lost: %w", io.EOF)
	for _, rest := range []string{"", "3,4", "3,\"4\n"} {
		parts, err := split(t, csv.New(), stream(func() io.Reader {
			return io.MultiReader(strings.NewReader("a,b\n1,2\n"+rest), failing{dropped})
		}))
		if _, blamed := errors.AsType[*csv.FileError](err); len(parts) != 1 || !errors.Is(err, dropped) || blamed {
			t.Errorf("%q gave %v and %v", rest, parts, err)
		}
	}
}

func TestReadingStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := csv.New().Split(ctx, exchange(endless("a,b\n", "1,2\n")), func(caravan.Part) bool { cancel(); return true })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestRecordsAreLazyAndCanBeReadAgain(t *testing.T) {
	opened := 0
	ex := exchange(stream(func() io.Reader { opened++; return strings.NewReader(clean) }))
	if err := csv.New().Unmarshal(t.Context(), ex); err != nil || opened != 0 {
		t.Fatalf("opened %d times: %v", opened, err)
	}
	for range 2 {
		if got, err := write(t, csv.New(), ex.Body()); got != clean {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestALongCellIsReadWhole(t *testing.T) {
	long := strings.Repeat("x", 100<<10)
	if got := read(t, csv.New(), "a,b\n"+long+`,"`+long+`"`); got != `{"a":"`+long+`","b":"`+long+`"}` {
		t.Errorf("got %.80s", got)
	}
}
