package formatspeed

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/achtest"
)

// must panics, as a benchmark that fails has nothing more to say.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type payment struct {
	ID       int    `json:"id"       xml:"id,attr"  fixed:"pos=1,length=8"`
	Name     string `json:"name"     xml:"name"     fixed:"pos=9,length=20"`
	Account  string `json:"account"  xml:"account"  fixed:"pos=29,length=18"`
	Cents    int64  `json:"cents"    xml:"cents"    fixed:"pos=47,length=10"`
	Currency string `json:"currency" xml:"currency" fixed:"pos=57,length=3"`
	Memo     string `json:"memo"     xml:"memo"     fixed:"pos=60,length=40"`
}

const fixedColumns = `{columns: [{name: id, length: 8, type: integer}, {name: name, length: 20}, {name: account, length: 18},
	{name: cents, length: 10, type: integer}, {name: currency, length: 3}, {name: memo, length: 40}]}`

var columns = []string{"id", "name", "account", "cents", "currency", "memo"}

func (p payment) cells() []string {
	return []string{strconv.Itoa(p.ID), p.Name, p.Account, strconv.FormatInt(p.Cents, 10), p.Currency, p.Memo}
}

// payments has text that is not ASCII, and text that each format must quote or escape.
func payments(n int) []payment {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the same input each time
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	list := make([]payment, n)
	for i := range list {
		list[i] = payment{
			i + 1, pick("Ann Lee", "Zoë Müller", "Okafor, Chidi", "佐藤 花子", "Иван Петров"),
			fmt.Sprintf("NL91ABNA%010d", random.IntN(1e9)), random.Int64N(1e6), pick("EUR", "USD"),
			pick("Invoice", `Order "rush"`, "Parts & labour", `C:\orders`) + " " + strconv.Itoa(random.IntN(1e8)),
		}
	}
	return list
}

func mapped[T, U any](list []T, change func(T) U) []U {
	changed := make([]U, len(list))
	for i, item := range list {
		changed[i] = change(item)
	}
	return changed
}

// rows is what a route in YAML has in place of structs.
func rows(n int) []caravan.Fields {
	keys := must(caravan.NewKeys(columns...))
	return mapped(payments(n), func(p payment) caravan.Fields { return keys.TextRow(p.cells()) })
}

func writeCSV(table [][]string) []byte {
	var text bytes.Buffer
	check(csv.NewWriter(&text).WriteAll(table))
	return text.Bytes()
}

func csvFile(n int) []byte {
	return writeCSV(append([][]string{columns}, mapped(payments(n), payment.cells)...))
}

func csvMessages(n int) []string {
	return mapped(payments(n), func(p payment) string { return string(writeCSV([][]string{p.cells()})) })
}

// wideCSV grows in columns, not in rows.
func wideCSV(n int) []byte {
	table := make([][]string, 41)
	for i, p := range payments(n / 10) {
		table[0] = append(table[0], "column "+strconv.Itoa(i))
		for row := 1; row < len(table); row++ {
			table[row] = append(table[row], p.cells()[row%len(columns)])
		}
	}
	return writeCSV(table)
}

func fixedLine(p payment) string {
	return fmt.Sprintf("%08d%-20s%-18s%010d%-3s%-40s\n", p.ID, p.Name, p.Account, p.Cents, p.Currency, p.Memo)
}

func fixedFile(n int) []byte { return []byte(strings.Join(mapped(payments(n), fixedLine), "")) }

func achFile(n int) []byte {
	content, _ := achtest.Bytes(achtest.Spec{Entries: n, AddendaEvery: 3})
	return content
}

func jsonMessages(n int) []string {
	return mapped(payments(n), func(p payment) string { return string(must(json.Marshal(p))) })
}

func jsonLines(n int) []byte { return []byte(strings.Join(jsonMessages(n), "\n")) }

func jsonArray(n int) []byte { return must(json.MarshalIndent(payments(n), "", "  ")) }

func jsonDocument(n int) []byte { return fmt.Appendf(nil, `{"payments":%s}`, jsonArray(n)) }

// deepJSON grows in depth, and has as many payments at each level.
func deepJSON(n int) []byte {
	level := `{"payments":[` + strings.Join(jsonMessages(100), ",") + `],"next":`
	return []byte(strings.Repeat(level, n/200) + "null" + strings.Repeat("}", n/200))
}

func xmlMessages(n int) []string {
	return mapped(payments(n), func(p payment) string { return string(must(xml.Marshal(p))) })
}

func xmlFile(n int) []byte {
	return []byte(`<batch xmlns:x="urn:extra">` + strings.Join(xmlMessages(n), "\n") + "</batch>")
}

// deepXML is like deepJSON.
func deepXML(n int) []byte {
	return []byte(strings.Repeat("<batch>"+strings.Join(xmlMessages(20), ""), n/40) + strings.Repeat("</batch>", n/40))
}

func soapMessage(body string) string {
	return `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>` + body + `</s:Body></s:Envelope>`
}

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	finish(gzip.NewWriter(&packed), content)
	return packed.Bytes()
}

func zipped(files ...[]byte) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for i, content := range files {
		must(must(archive.Create(fmt.Sprintf("%d.csv", i))).Write(content))
	}
	check(archive.Close())
	return packed.Bytes()
}

func finish(w io.WriteCloser, content []byte) {
	must(w.Write(content))
	check(w.Close())
}

func newKey() *openpgp.Entity {
	return must(openpgp.NewEntity("Bank", "", "bank@example.com", &packet.Config{
		Algorithm: packet.PubKeyAlgoEdDSA, DefaultCipher: packet.CipherAES256, DefaultCompressionAlgo: packet.CompressionZIP}))
}

func encrypted(key *openpgp.Entity, content []byte) []byte {
	var message bytes.Buffer
	keys, config := []*openpgp.Entity{key}, &packet.Config{DefaultCipher: packet.CipherAES256, DefaultCompressionAlgo: packet.CompressionZIP}
	finish(must(openpgp.EncryptWithParams(&message, keys, nil, &openpgp.EncryptParams{Signers: keys, Config: config})), content)
	return message.Bytes()
}
