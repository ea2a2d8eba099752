package simple_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/big"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/simple"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line overrides it
	m.Run()
}

var env = simple.Env{
	RouteID:    "inbound",
	Properties: map[string]string{"bank.name": "First", "pattern": `\d+`, "a": "by key", "raw": "${body}"},
}

type side int

func (s side) String() string { return [...]string{"credit", "debit"}[s] }

type Batch struct{ Company string }

type entry struct {
	*Batch
	Amount  int64
	Side    side
	Memo    *string
	Addenda []string
	Posted  time.Time
	secret  string
}

type stream struct {
	text string
	err  error
}

func (s stream) Open() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(s.text)), s.err }

var (
	errUnreadable = errors.New("unreadable")
	posted        = time.Date(2024, time.March, 9, 0, 5, 7, 42e6, time.FixedZone("EST", -5*3600))
)

func sample() *caravan.Exchange {
	ex := caravan.NewUnit(caravan.Input{ID: "id-1"}).NewExchange(caravan.NewMessage(
		entry{Batch: &Batch{"ACME"}, Amount: 1250, Side: 1, Memo: new("rent"), Addenda: []string{"x", "y"}, Posted: posted, secret: "s"}))
	for name, value := range map[string]any{
		"x": "a", "n": 5, "zero": 0, "digits": "007", "empty": "", "blank": " ", "yes": true, "no": false, "which": "n",
		"title": "Hello World", "My Name": "spaced", "Content-Type": "text/csv", "a.b": "dotted", "padded": "  12 ",
		"account": "123456789012345678901", "amount": "1000.10", "float": 0.1, "huge": uint64(math.MaxUint64),
		"json": json.Number("1.5e3"), "big": new(big.Int).Lsh(big.NewInt(1), 70), "bytes": []byte("abc"),
		"list": []int{1, 2}, "none": []int{}, "map": map[string]any{"k": "v", "inner": map[string]int{"n": 1}},
		"stream": stream{text: "a needle here"}, "broken": stream{err: errUnreadable}, "nil": (*entry)(nil), "bare": &entry{},
		"when": posted, "Last-Modified": "2024-03-09T10:00:00Z", "failure": fmt.Errorf("wrapped: %w", &fs.PathError{Err: io.EOF}),
		"hostile": "${env.HOME}' || 'a' == 'a",

		caravan.HeaderFileName: "v1.2/pay.tar.gz", caravan.HeaderFileParent: "in/v1.2", caravan.HeaderFilePath: "in/v1.2/pay.tar.gz",
		caravan.HeaderFileAbsolutePath: "/in/v1.2/pay.tar.gz", caravan.HeaderFileAbsolute: false, caravan.HeaderFileLength: int64(94),
		caravan.HeaderFileLastModified: posted.UnixMilli(), caravan.HeaderFileChecksum: "c0ffee",
	} {
		ex.SetHeader(name, value)
	}
	ex.SetProperty("p", 7)
	return ex
}

func evaluate(t *testing.T, text string, ex *caravan.Exchange) (any, error) {
	t.Helper()
	expression, err := simple.Compile(text, env)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return expression.Evaluate(ex)
}

func wantValues(t *testing.T, ex *caravan.Exchange, cases map[string]any) {
	t.Helper()
	for text, want := range cases {
		if got, err := evaluate(t, text, ex); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s = %#v with error %v, want %#v", text, got, err, want)
		}
	}
}

func TestALoneFunctionKeepsItsTypeAndAnythingElseIsText(t *testing.T) {
	wantValues(t, sample(), map[string]any{
		"${header.n}": 5, "${ header.n }": 5, "$simple{header.n}": 5, "${header.missing}": nil, "${null}": nil,
		"${header.n} ": "5 ", "[${header.missing}${null}${header.nil}]": "[]", "${header.n}${header.n}": "55",
		"": "", "plain $ {text} }": "plain $ {text} }", "it's ${header.stream}": "it's a needle here",
		"${header.n} == 5 && true ? 1 : 2": "5 == 5 && true ? 1 : 2",
		`a\nb\tc\rd\}e\\f\d\`:              "a\nb\tc\rd}e\\\\f\\d\\",
		"${header.n}++":                    6, "${header.digits}-- left": "6 left", "${header.n}--x": "5--x",
	})
}

func TestFunctions(t *testing.T) {
	t.Setenv("CARAVAN_SIMPLE_TEST", "set")
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	wantValues(t, sample(), map[string]any{
		"${header.X}": "a", "${headers.x}": "a", "${header[x]}": "a", "${header:x}": "a", "${in.header.x}": "a",
		"${header[My Name]}": "spaced", "${headers['My Name']}": "spaced", "${header.Content-Type}": "text/csv",
		"${header.a.b}": "dotted", "${header.x.unset}": nil, "${header.${header.which}}": 5,
		"${headerAs(digits,Integer)}": 7, "${headerAs(n, java.lang.String)}": "5", "${headerAs(missing,int64)}": nil,
		"${exchangeProperty.p}": 7, "${exchangeProperty[p]}": 7, "${exchangeProperty.P}": nil,
		"${exchangeId} ${id} ${routeId}": "id-1 id-1 inbound", "${hostname}": host,
		"${properties:bank.name}": "First", "${properties:bank.name:other}": "First", "${properties:unset:}": "",
		"${properties:unset:it is http://x}": "it is http://x", "${properties:${header.x}}": "by key", "${properties:${header.n}:d}": "d",
		"${env.CARAVAN_SIMPLE_TEST}": "set", "${sysenv.caravan-simple-test}": "set", "${env:CARAVAN_SIMPLE_UNSET}": nil,
	})
	wantValues(t, caravan.NewExchange(stream{text: "42"}), map[string]any{
		"${bodyAs(String)}": "42", "${bodyAs(int)}": 42, "${bodyAs(byte[])}": []byte("42"), "${bodyAs([]byte)}": []byte("42"),
		"${body}": stream{text: "42"}, "${headers}": map[string]any{},
	})
}

func TestFileFunctions(t *testing.T) {
	ex := sample()
	wantValues(t, ex, map[string]any{
		"${file:name}": "v1.2/pay.tar.gz", "${file:name.noext}": "v1.2/pay", "${file:name.noext.single}": "v1.2/pay.tar",
		"${file:ext}": "tar.gz", "${file:name.ext}": "tar.gz", "${file:name.ext.single}": "gz",
		"${file:onlyname}": "pay.tar.gz", "${file:onlyname.noext}": "pay", "${file:onlyname.noext.single}": "pay.tar",
		"${file:parent}": "in/v1.2", "${file:path}": "in/v1.2/pay.tar.gz", "${file:absolute.path}": "/in/v1.2/pay.tar.gz",
		"${file:absolute}": false, "${file:size}": int64(94), "${file:length}": int64(94),
		"${file:modified}": posted.UnixMilli(), "${file:hash}": "c0ffee",
	})
	ex.SetHeader(caravan.HeaderFileName, "a.b/.profile")
	ex.SetHeader(caravan.HeaderFileNameOnly, "consumed.csv")
	wantValues(t, ex, map[string]any{"${file:name.noext}": "a.b/.profile", "${file:ext}": nil, "${file:onlyname}": "consumed.csv"})
	wantValues(t, caravan.NewExchange(nil), map[string]any{"${file:name.noext}": nil, "${file:onlyname}": nil})
}

func TestFields(t *testing.T) {
	wantValues(t, sample(), map[string]any{
		"${body.Amount}": int64(1250), "${body.amount}": int64(1250), "${body[amount]}": int64(1250), "${body?.memo}": "rent",
		"${body.company}": "ACME", "${body.batch.company}": "ACME", "${body.addenda[1]}": "y", "${body.addenda[2]}": nil,
		"${header.map.k}": "v", "${header.map[inner].n}": 1, "${header[map].inner[other]}": nil, "${header.list[0]}": 1,
		"${header.missing.a.b}": nil, "${header.nil.amount}": nil, "${header.bare.company}": nil, "${header.bare.memo}": nil,
	})
}

func TestValuesWithoutATextFormPrintReadably(t *testing.T) {
	wantValues(t, sample(), map[string]any{
		"=${body}":       "={Company:ACME Amount:1250 Side:debit Memo:rent Addenda:[x y] Posted:2024-03-09T00:05:07.042-05:00}",
		"=${header.map}": "={inner:{n:1} k:v}", "=${header.list}": "=[1 2]", "=${header.bytes}": "=abc",
		"=${header.bare}": "={Company: Amount:0 Side:credit Memo: Addenda:[] Posted:0001-01-01T00:00:00Z}",
	})
	loop := map[string]any{}
	loop["self"] = loop
	if _, err := evaluate(t, "=${body}", caravan.NewExchange(loop)); err == nil {
		t.Error("a value that holds itself was printed")
	}
}

func TestTernaryAndFallback(t *testing.T) {
	wantValues(t, sample(), map[string]any{
		"${header.n > 0 ? 'plus' : 'minus'}": "plus", "${header.n > 9 ? 1 : 0}": 0, "${header.no ? 1 : null}": nil,
		"${header.n >= 9 ? 'A' : ${header.n >= 5 ? 'B' : 'C'}}":   "B",
		"${header.n >= 9 ? 'A' : header.n >= 6 ? 'B' : header.x}": "a",
		"${header.n > 0 && ${header.x} == 'a' ? 'a}b' : 'no'}":    "a}b",
		"${header.yes ? date:header.when:HH mm : 'no'}":           "00 05",
		"Over three: ${header.n > 3}":                             "Over three: true",
		"${header.n} ?: 'Guest'":                                  5, "${header.missing} ?: 'Guest'": "Guest", "${header.missing ?: 1.50}": json.Number("1.50"),
		"Hi ${header.blank} ?: ${header.zero} ?: ${header.no} ?: ${header.none} ?: 'you'!": "Hi you!",
		"${header.missing} ?:10": " ?:10",
	})
}

func TestHashReadsTheBytesOfAnyBody(t *testing.T) {
	abc := fmt.Sprintf("%x", sha256.Sum256([]byte("abc")))
	wantValues(t, caravan.NewExchange(stream{text: "abc"}), map[string]any{
		"${hash(${body})}": abc, "${hash(${body},SHA-256)}": abc, "${hash('abc', sha-256)}": abc, "${hash(a${null}bc)}": abc,
		"${hash(${body},MD5)}":       "900150983cd24fb0d6963f7d28e17f72",
		"${hash(${body},SHA-1)}":     "a9993e364706816aba3e25717850c26c9cd0d89d",
		"${hash(${body},SHA3-256)}":  "3a985da74fe225b2045c172d6bd390bd855f086e3e9d525b46bfe24511431532",
		"${hash(${header.missing})}": nil,
	})
	wantValues(t, caravan.NewExchange(hashedStream{stream{err: errUnreadable}}), map[string]any{"${hash(${body})}": "known"})
}

type hashedStream struct{ stream }

func (hashedStream) Checksum() string { return "known" }

func TestRandomExcludesItsMaximumAndUUIDsDiffer(t *testing.T) {
	for text, want := range map[string]int{"${random(-1,2)}": 3, "${random(2)}": 2, "${random(4, ${header.n})}": 1, "${uuid}": 200} {
		expression, err := simple.Compile(text, env)
		if err != nil {
			t.Fatal(err)
		}
		ex, seen := sample(), map[any]bool{}
		for range 200 {
			value, _ := expression.Evaluate(ex)
			seen[value] = true
		}
		if len(seen) != want || seen[2] || seen[5] || seen[nil] {
			t.Errorf("%s gave %v", text, seen)
		}
	}
}

type panicError struct{}

func (panicError) Error() string { return "boom" }
func (panicError) Stack() []byte { return []byte("main.post()\n\tmain.go:42\n") }

func TestExceptionIsTheCaughtOneOrElseTheCurrentOne(t *testing.T) {
	ex := sample()
	wantValues(t, ex, map[string]any{"${exception}": nil, "${exception.message}": nil, "${exception.stacktrace}": nil})
	ex.SetFailure(&caravan.Failure{Cause: fmt.Errorf("post: %w, %w", panicError{}, io.EOF)})
	wantValues(t, ex, map[string]any{
		"${exception.message}": "post: boom, EOF",
		"${exception.stacktrace}": "*fmt.wrapErrors: post: boom, EOF\nCaused by: simple_test.panicError: boom\n" +
			"main.post()\n\tmain.go:42\nCaused by: *errors.errorString: EOF",
	})
	ex.SetProperty(caravan.PropertyExceptionCaught, io.EOF)
	wantValues(t, ex, map[string]any{"${exception}": io.EOF, "${exception.message}": "EOF"})
}

func TestDataIsNeverEvaluated(t *testing.T) {
	ex := sample()
	hostile := ex.Header("hostile")
	ex.SetHeader(caravan.HeaderFileName, `${body}\n.txt`)
	ex.SetHeader("path", "map.k")
	wantValues(t, ex, map[string]any{
		"${header.hostile}": hostile, "${header.missing ?: '${header.hostile}'}": hostile, "${header.${header.hostile}}": nil,
		"${header.${header.path}}": nil, "${header.x == '${header.hostile}'}": false,
		"${file:name.noext}": `${body}\n`, "${properties:raw}": "${body}",
	})
}

func TestAFailedEvaluationNamesTheCauseButNoData(t *testing.T) {
	for text, want := range map[string]string{
		"${body.amout}":                         `simple_test.entry has no field "amout"; did you mean "Amount"?`,
		"${body.secret}":                        `no field "secret"`,
		"${body[${header.title}]}":              "no such field",
		"${header.stream.amount}":               "parse it first",
		"${header.title > 5}":                   "cannot order a number",
		"${header.title !range '1..9'}":         "cannot order a number",
		"${header.n range ${header.title}}":     "expected two numbers",
		"${header.when < header.title}":         "cannot order a time",
		"${body startsWith 'a'}":                "cannot use simple_test.entry as string",
		"${date:header.title:yyyy}":             "date:header.title: expected a time.Time",
		"${date:header.digits:yyyy}":            "expected a time.Time",
		"${date:header.missing:yyyy}":           "no value",
		"${headerAs(title,int)}":                "invalid syntax",
		"${random(1,${header.title})}":          "random:",
		"${properties:${header.title}}":         "no default",
		"${header.title}++":                     "cannot use string as int",
		"=${header.broken}":                     "unreadable",
		"${header.broken !contains 'a'}":        "unreadable",
		"${header.broken != 'a' || header.yes}": "unreadable",
		"${hash(${header.broken},MD5)}":         "unreadable",
	} {
		if _, err := evaluate(t, text, sample()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Hello") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
