package formatspeed

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	openpgp "github.com/ProtonMail/go-crypto/openpgp/v2"
	"github.com/antchfx/xmlquery"
	"github.com/antchfx/xpath"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"
	"github.com/theory/jsonpath"

	"github.com/caravan/caravan"
)

// These do each piece of work as a program without Caravan would, and count the results.

var kept any // so that no work is optimised away

func keep(result any) int {
	kept = result
	return 1
}

// until counts the calls before the one that meets the end.
func until(next func() error) (count int) {
	for ; ; count++ {
		err := next()
		if errors.Is(err, io.EOF) {
			return count
		}
		check(err)
	}
}

func forEach[T any](work func(T) int) func([]T) int {
	return func(messages []T) (results int) {
		for _, message := range messages {
			results += work(message)
		}
		return results
	}
}

func forEachText(work func([]byte) int) func([]string) int {
	return forEach(func(message string) int { return work([]byte(message)) })
}

func scanLines(text []byte, use func(line string) int) (results int) {
	for lines := bufio.NewScanner(bytes.NewReader(text)); lines.Scan(); {
		results += use(lines.Text())
	}
	return results
}

func sliceACH(text []byte) int {
	return scanLines(text, func(line string) int {
		if line[0] != '6' {
			return 0
		}
		return keep(payment{Account: strings.TrimSpace(line[12:29]), Cents: must(strconv.ParseInt(line[29:39], 10, 64)), Name: strings.TrimSpace(line[54:76])})
	})
}

func sliceFixed(text []byte) int {
	return scanLines(text, func(line string) int {
		runes := []rune(line)
		cut := func(from, to int) string { return strings.TrimSpace(string(runes[from:to])) }
		return keep(payment{must(strconv.Atoi(cut(0, 8))), cut(8, 28), cut(28, 46), must(strconv.ParseInt(cut(46, 56), 10, 64)), cut(56, 59), cut(59, 99)})
	})
}

func printFixed(list []payment) int { return keep(strings.Join(mapped(list, fixedLine), "")) }

func readCSV(text []byte) int { return countRows(text) - 1 }

func countRows(text []byte) int {
	reader := csv.NewReader(bytes.NewReader(text))
	return until(func() error { _, err := reader.Read(); return err })
}

func cellsOf(row caravan.Fields) []string {
	cells := make([]string, row.Len())
	for i := range cells {
		cells[i], _ = row.TextAt(i)
	}
	return cells
}

func writeRows(list []caravan.Fields) int { return keep(writeCSV(mapped(list, cellsOf))) }

func decodeJSON[T any](text []byte) int {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if text[0] != '[' {
		return until(func() error { return decoder.Decode(new(T)) })
	}
	must(decoder.Token())
	return until(func() error {
		if !decoder.More() {
			return io.EOF
		}
		return decoder.Decode(new(T))
	})
}

func parseJSON(text []byte) (value any) {
	check(json.Unmarshal(text, &value))
	return value
}

func encodeRows(list []caravan.Fields) int {
	type row struct{ ID, Name, Account, Cents, Currency, Memo string }
	return keep(must(json.Marshal(mapped(list, func(f caravan.Fields) row {
		c := cellsOf(f)
		return row{c[0], c[1], c[2], c[3], c[4], c[5]}
	}))))
}

// eachElement calls use at the start of each payment.
func eachElement(use func(*xml.Decoder, *xml.StartElement) error) func([]byte) int {
	return func(text []byte) (results int) {
		decoder := xml.NewDecoder(bytes.NewReader(text))
		until(func() error {
			token, err := decoder.Token()
			if start, ok := token.(xml.StartElement); ok && start.Name.Local == "payment" {
				results++
				return use(decoder, &start)
			}
			return err
		})
		return results
	}
}

var (
	skipElements   = eachElement(func(d *xml.Decoder, _ *xml.StartElement) error { return d.Skip() })
	decodeElements = eachElement(func(d *xml.Decoder, start *xml.StartElement) error { return d.DecodeElement(new(payment), start) })
)

func decodeXML[T any](text []byte) int {
	check(xml.Unmarshal(text, new(T)))
	return 1
}

type envelope struct {
	Body struct {
		Inner string `xml:",innerxml"`
	}
}

func gunzip(packed []byte) int { return drain(must(gzip.NewReader(bytes.NewReader(packed)))) }

func unzip(packed []byte) int {
	return forEach(func(file *zip.File) int {
		content := must(file.Open())
		defer content.Close()
		return drain(content)
	})(must(zip.NewReader(bytes.NewReader(packed), int64(len(packed)))).File)
}

func decrypt(key *openpgp.Entity, packets []byte) int {
	message := must(openpgp.ReadMessage(bytes.NewReader(packets), openpgp.EntityList{key}, nil, nil))
	drain(message.UnverifiedBody)
	check(message.SignatureError)
	return 1
}

func selectNodes(path string) func([]byte) int {
	compiled := xpath.MustCompile(path)
	return func(text []byte) int {
		return forEach(func(node *xmlquery.Node) int { return keep(node.OutputXML(true)) })(
			xmlquery.QuerySelectorAll(must(xmlquery.Parse(bytes.NewReader(text))), compiled))
	}
}

func computeXPath(path string) func([]byte) int {
	compiled := xpath.MustCompile(path)
	return func(text []byte) int {
		return keep(compiled.Evaluate(xmlquery.CreateXPathNavigator(must(xmlquery.Parse(bytes.NewReader(text))))))
	}
}

func selectValues(path string) func([]byte) int {
	compiled := jsonpath.MustParse(path)
	return func(text []byte) int { return len(compiled.Select(parseJSON(text))) }
}

func cutAt(token string) func([]byte) int {
	return func(text []byte) int {
		return forEach(func(piece string) int { return keep(piece) })(strings.Split(string(text), token))
	}
}

func cutAtPattern(pattern string) func([]byte) int {
	compiled := regexp.MustCompile(pattern)
	return func(text []byte) int { return len(compiled.Split(string(text), -1)) }
}
