package formatspeed

import (
	"bytes"
	stdjson "encoding/json"
	stdxml "encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/caravan/caravan/expression/jsonpath"
	"github.com/caravan/caravan/expression/xpath"
	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/format/csv"
	"github.com/caravan/caravan/format/fixed"
	"github.com/caravan/caravan/format/gzip"
	"github.com/caravan/caravan/format/json"
	"github.com/caravan/caravan/format/pgp"
	"github.com/caravan/caravan/format/soap"
	"github.com/caravan/caravan/format/xml"
	"github.com/caravan/caravan/format/zip"
	"github.com/caravan/caravan/route"
)

func contests(dir string) []contest {
	return slices.Concat(tableContests(), jsonContests(), xmlContests(), packingContests(dir), expressionContests())
}

func tableContests() []contest {
	layout := fixed.MustLayout[payment]()
	return []contest{
		newContest("ach-split", "bufio", achFile, sliceACH, splitting(ach.Entries(), "ach: {}")),
		newContest("fixed-split", "bufio", fixedFile, sliceFixed, splitting(layout.Records(), "fixedWidth: "+fixedColumns)),
		newContest("fixed-write", "fmt", payments, printFixed, writing(layout, "")),
		newContest("csv-split", "encoding-csv", csvFile, readCSV, splitting(csv.New(), "csv: {}")),
		newContest("csv-split-structs", "encoding-csv", csvFile, readCSV, splitting(csv.Of[payment](), "")),
		newContest("csv-split-wide", "encoding-csv", wideCSV, readCSV, splitting(csv.New(), "csv: {}")),
		newContest("csv-read-each", "encoding-csv", csvMessages, forEachText(countRows), each(splitting(csv.New(csv.NoHeader()), "csv: {noHeader: true}"))),
		newContest("csv-write", "encoding-csv", rows, writeRows, writing(csv.New(), "csv: {writeHeader: true}")),
	}
}

func jsonContests() []contest {
	const library = "encoding-json"
	parse := func(text []byte) int { return keep(parseJSON(text)) }
	encode := func(list []payment) int { return keep(must(stdjson.Marshal(list))) }
	return []contest{
		newContest("json-split-array", library, jsonArray, decodeJSON[any], splitting(json.New(), "json: {}")),
		newContest("json-split-lines", library, jsonLines, decodeJSON[any], splitting(json.Lines(), "json: {lines: true}")),
		newContest("json-split-structs", library, jsonLines, decodeJSON[payment], splitting(json.LinesOf[payment](), "")),
		newContest("json-read-deep", library, deepJSON, parse, reading(json.New(), "json: {}")),
		newContest("json-read-each", library, jsonMessages, forEachText(parse), each(reading(json.New(), "json: {}"))),
		newContest("json-write", library, rows, encodeRows, writing(json.New(), "json: {}")),
		newContest("json-write-structs", library, payments, encode, writing(json.New(), "")),
	}
}

func xmlContests() []contest {
	const library = "encoding-xml"
	type batch struct {
		Payments []payment `xml:"payment"`
	}
	encode := func(list []payment) int { return keep(must(stdxml.Marshal(list))) }
	inEnvelope := func(n int) []byte { return []byte(soapMessage(string(xmlFile(n)))) }
	inEnvelopes := func(n int) []string { return mapped(xmlMessages(n), soapMessage) }
	return []contest{
		newContest("xml-split", library, xmlFile, skipElements, splitting(xml.Elements("payment"), "xml: payment")),
		newContest("xml-split-deep", library, deepXML, skipElements, splitting(xml.Elements("payment"), "xml: payment")),
		newContest("xml-split-structs", library, xmlFile, decodeElements, splitting(xml.Of[payment]().Elements("payment"), "")),
		newContest("xml-read", library, xmlFile, decodeXML[batch], reading(xml.Of[batch](), "")),
		newContest("xml-read-each", library, xmlMessages, forEachText(decodeXML[payment]), each(reading(xml.Of[payment](), ""))),
		newContest("xml-write", library, payments, encode, writing(xml.Of[payment](xml.Root("batch")), "")),
		newContest("soap-read", library, inEnvelope, decodeXML[envelope], reading(soap.New(soap.V11), "soap: {}")),
		newContest("soap-read-each", library, inEnvelopes, forEachText(decodeXML[envelope]), each(reading(soap.New(soap.V11), "soap: {}"))),
		newContest("soap-write", library, xmlFile, decodeXML[struct{}], writing(soap.New(soap.V11), "soap: {}")),
	}
}

func packingContests(dir string) []contest {
	const library = "compress"
	from := func(pack func([]byte) []byte) func(int) []byte { return func(n int) []byte { return pack(csvFile(n)) } }
	by := func(pack func([]byte) []byte) func([]byte) int {
		return func(content []byte) int { return keep(pack(content)) }
	}
	zipOne := func(content []byte) []byte { return zipped(content) }
	zipMany := func(n int) []byte { return zipped(slices.Collect(slices.Chunk(csvFile(n), 2000))...) }
	fewMessages := func(n int) []string { return jsonMessages(n / 30) }

	key, keyFile := newKey(), filepath.Join(dir, "key.pgp")
	var secret bytes.Buffer
	check(key.SerializePrivate(&secret, nil))
	check(os.WriteFile(keyFile, secret.Bytes(), 0o600))
	keys, pgpYAML := pgp.KeyFile(keyFile), fmt.Sprintf("pgp: {keyFileName: %q, signatureKeyFileName: %[1]q}", keyFile)
	encrypt := func(content []byte) []byte { return encrypted(key, content) }
	return []contest{
		newContest("gzip-read", library, from(gzipped), gunzip, reading(gzip.New(), "gzipDeflater: {}")),
		newContest("gzip-write", library, csvFile, by(gzipped), writing(gzip.New(), "gzipDeflater: {}")),
		newContest("gzip-write-each", library, fewMessages, forEachText(by(gzipped)), each(writing(gzip.New(), "gzipDeflater: {}"))),
		newContest("zip-read", library, from(zipOne), unzip, reading(zip.New(), "zipFile: {}")),
		newContest("zip-split", library, zipMany, unzip, splitting(zip.Entries(), "zipFile: {}")),
		newContest("zip-write", library, csvFile, by(zipOne), writing(zip.New(), "zipFile: {}")),
		newContest("pgp-read", "go-crypto", from(encrypt), func(m []byte) int { return decrypt(key, m) }, reading(pgp.Decrypt(keys, pgp.SignedBy(keys)), pgpYAML)),
		newContest("pgp-write", "go-crypto", csvFile, by(encrypt), writing(pgp.Encrypt(keys, pgp.SignWith(keys)), pgpYAML)),
	}
}

func expressionContests() []contest {
	quoted := func(language, text string) string { return fmt.Sprintf("%s: %q", language, text) }
	byXPath := func(name string, input func(int) []byte, path string) contest {
		return newContest(name, "xmlquery", input, selectNodes(path), splitting(xpath.New(path), quoted("xpath", path)))
	}
	byJSONPath := func(name string, input func(int) []byte, path string) contest {
		return newContest(name, "jsonpath", input, selectValues(path), splitting(jsonpath.New(path), quoted("jsonpath", path)))
	}
	const name, cents, blank = "string(/payment/name)", "$.cents", `\s*\n\s*`
	return []contest{
		byXPath("xpath-split", xmlFile, "/batch/payment[cents > 500000]"),
		byXPath("xpath-split-deep", deepXML, "//payment"),
		newContest("xpath-each", "xmlquery", xmlMessages, forEachText(computeXPath(name)), each(evaluating(xpath.New(name), quoted("xpath", name)))),
		byJSONPath("jsonpath-split", jsonDocument, "$.payments[?@.cents > 500000]"),
		byJSONPath("jsonpath-split-deep", deepJSON, "$..cents"),
		newContest("jsonpath-each", "jsonpath", jsonMessages, forEachText(selectValues(cents)), each(evaluating(jsonpath.New(cents), quoted("jsonpath", cents)))),
		newContest("tokenize", "strings", jsonLines, cutAt("}\n{"), splitting(route.Tokenize("}\n{"), quoted("tokenize", `\}\n\{`))),
		newContest("tokenize-regex", "regexp", jsonLines, cutAtPattern(blank), splitting(route.Tokenize(blank).Regex(), quoted("tokenize", blank))),
	}
}
