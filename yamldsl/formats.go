package yamldsl

import (
	"context"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/gzip"
	"github.com/caravan/caravan/format/json"
	"github.com/caravan/caravan/format/pgp"
	"github.com/caravan/caravan/format/soap"
	"github.com/caravan/caravan/format/zip"
	"github.com/caravan/caravan/route"
)

// A format has what its direction needs, unless there was a mistake.
type format struct {
	writer caravan.Marshaler
	reader caravan.Unmarshaler
}

func bothWays(f caravan.Format) format { return format{f, f} }

// A direction is that of the step which a format stands in.
type direction bool

const (
	reading direction = false
	writing direction = true
)

func marshal(m *mapping, b *route.Block) {
	m.is("marshal", "Encodes the body in one of these formats.")
	if f := m.format(writing); f.writer != nil && m.sound() {
		b.Marshal(f.writer)
	} else {
		b.Stop()
	}
}

func unmarshal(m *mapping, b *route.Block) {
	m.is("unmarshal", "Decodes the body. Records are not loaded: a `split` of `${body}` streams them.")
	f, allowsNil := m.format(reading), m.boolean("allowNullBody", "A message with no body goes on as it is.").v
	switch {
	case f.reader == nil || !m.sound():
		b.Stop()
	case allowsNil:
		hasBody := route.Func(func(ex *caravan.Exchange) bool { return ex.Body() != nil })
		b.Filter(hasBody, m.marked(route.Do().Unmarshal(f.reader)))
	default:
		b.Unmarshal(f.reader)
	}
}

func (m *mapping) format(way direction) format {
	c := choose[format](m, "a format, such as json")
	c.of("csv", way.csv)
	c.of("json", way.json)
	c.of("jacksonXml", way.xml)
	c.of("gzipDeflater", gzipFormat)
	c.of("zipFile", zipFormat)
	c.of("pgp", pgpFormat)
	c.of("soap", soapFormat)
	c.of("fixedWidth", func(m *mapping) format {
		if rows := fixedWidth(m); rows != nil {
			return format{rows, asRecords{rows}}
		}
		return format{}
	})
	if way == reading {
		c.of("ach", func(m *mapping) format { return format{reader: asRecords{achEntries(m)}} })
	} else {
		m.cannot("ach", "no NACHA file can be written; an entry that is sent to a file gives its own records")
	}
	c.of("custom", func(m *mapping) format {
		m.is("custom", "A format that a Go program has bound.")
		m.short = "ref"
		m.identified()
		return ask(m, "ref", way.bound(), "").required().v
	})
	m.cannot("variableSend variableReceive", noVariableIO)
	m.cannot("bindy beanio flatpack univocityFixed", "use fixedWidth or csv")
	m.cannot("univocityCsv univocityTsv", "use csv")
	m.cannot("jaxb", "use xpath, or bind an xml.Of format in Go and name it with custom")
	m.cannot(`asn1 avro barcode base64 cbor crypto dfdl fhirJson fhirXml fory grok groovyJson groovyXml hl7 ical iso8583 jsonApi lzf
		mimeMultipart ocsf parquetAvro pqc protobuf rss smooks swiftMt swiftMx syslog tarFile thrift xmlSecurity yaml zipDeflater`,
		"Caravan has no such format; a Go program can bind one, which custom names")
	return c.required()
}

func (way direction) bound() valueType[format] {
	return valueType[format]{shape{name: "ref"}, func(n node) format {
		if way == writing {
			return format{writer: refTo[caravan.Marshaler]().read(n)}
		}
		return format{reader: refTo[caravan.Unmarshaler]().read(n)}
	}}
}

const jacksonKeys = "collectionType disableFeatures enableFeatures include jsonView maxStringLength moduleClassNames moduleRefs timezone"

func (way direction) json(m *mapping) format {
	m.is("json", "[JSON](csv-json.md), as named fields in their order. As in Camel, it is written on one line with no line end.")
	m.word("library", "Jackson Gson Jsonb Fastjson", "Each stands for the one JSON format.")
	f := bothWays(json.Of[any](json.OneLine()))
	if m.boolean("lines", "Caravan's own. JSON Lines, with a record on each line.").v {
		f = bothWays(json.Lines())
	}
	generic := []string{"java.util.Map", "java.util.HashMap", "java.util.LinkedHashMap", "java.util.List", "java.util.ArrayList", "java.lang.Object"}
	ask(m, "unmarshalType", valueType[format]{shape{name: "ref"}, func(n node) format {
		if slices.Contains(generic, n.Value) {
			return f
		}
		return way.bound().read(n)
	}}, "A `java.util` map or list, or a name under which a Go program has bound a format.").then(func(typed format) { f = typed })
	m.only("useDefaultObjectMapper autoDiscoverSchemaResolver", "true", "there is nothing to discover")
	m.only("autoDiscoverObjectMapper combineUnicodeSurrogates", "false", "there is nothing to discover")
	m.cannot("dateFormatPattern namingStrategy objectMapper schemaResolver", noJava)
	return m.likeJackson(f, "application/json")
}

func (way direction) xml(m *mapping) format {
	m.is("jacksonXml", "XML as a Go struct. Without Go, use `xpath`, and the `xml` of a `split`.")
	f := ask(m, "unmarshalType", way.bound(), "A name under which a Go program has bound an `xml.Of` format.").required().v
	m.cannot("enableJaxbAnnotationModule xmlMapper", noJava)
	return m.likeJackson(f, "application/xml")
}

func (m *mapping) likeJackson(f format, mediaType string) format {
	m.identified()
	m.only("prettyPrint", "false", "no blanks are added")
	m.only("allowJmsType allowUnmarshallType", "false", "a header cannot choose a type")
	m.either("useList", "the document says whether it is a list")
	m.cannot(jacksonKeys, noJava)
	if m.boolean("contentTypeHeader", "With false, `marshal` does not set Content-Type.").or(true) && f.writer != nil {
		f.writer = labelledWriter{f.writer, mediaType}
	}
	return f
}

type labelledWriter struct {
	caravan.Marshaler
	mediaType string
}

func (w labelledWriter) Marshal(ctx context.Context, ex *caravan.Exchange) error {
	err := w.Marshaler.Marshal(ctx, ex)
	if err == nil {
		ex.SetHeader(contentType, w.mediaType)
	}
	return err
}

func (w labelledWriter) Validate() error { return validated(w.Marshaler) }

func validated(value any) error {
	if checked, ok := value.(interface{ Validate() error }); ok {
		return checked.Validate()
	}
	return nil
}

const (
	maxSizeHelp  = "The bytes that it may expand to. The default is 16 GiB."
	maxRatioHelp = "Caravan's own. How many times it may expand, once it is past 64 MiB. The default is 500."
)

func gzipFormat(m *mapping) format {
	m.is("gzipDeflater", "[gzip](xml-archives-pgp.md).")
	m.identified()
	var options []gzip.Option
	if !m.boolean("renameFile", "Caravan's own. Adds `.gz` to the file name, or takes it off.").v {
		options = append(options, gzip.KeepFileName())
	}
	option(&options, m.size("maxDecompressedSize", maxSizeHelp), gzip.MaxSize)
	option(&options, m.size("maxRatio", maxRatioHelp), gzip.MaxRatio)
	return bothWays(gzip.New(options...))
}

func zipFormat(m *mapping) format {
	m.is("zipFile", "A [zip archive](xml-archives-pgp.md) of one file.")
	options := m.zipLimits()
	f := bothWays(zip.New(options...))
	if m.boolean("usingIterator", "It may have many, which a `split` of `${body}` then takes.").v {
		f.reader = asRecords{zip.Entries(options...)}
	}
	m.only("allowEmptyDirectory preservePathElements", "false", "an archive is taken for its files")
	return f
}

func (m *mapping) zipLimits() (options []zip.Option) {
	m.identified()
	option(&options, m.size("maxDecompressedSize", maxSizeHelp), zip.MaxSize)
	option(&options, m.size("maxRatio", maxRatioHelp), zip.MaxRatio)
	option(&options, m.integer("maxEntries", 1, "Caravan's own. The default is 100,000."), zip.MaxEntries)
	return options
}

func pgpFormat(m *mapping) format {
	m.is("pgp", "[OpenPGP](xml-archives-pgp.md). It needs `keyFileName`, `signatureKeyFileName` or both.")
	m.identified()
	keys, hasKeys := m.pgpKeys("keyFileName", "keyUserid", "password", "To encrypt, the public keys; to decrypt, the secret ones.")
	signers, hasSigners := m.pgpKeys("signatureKeyFileName", "signatureKeyUserid", "signaturePassword", "To sign, the secret keys; to verify, the public ones.")
	var writeOptions []pgp.EncodeOption
	flag(&writeOptions, m.boolean("armored", "Writes text. Both forms are always read."), pgp.Armor)
	var readOptions []pgp.DecodeOption
	option(&readOptions, m.size("maxDecompressedSize", maxSizeHelp), pgp.MaxSize)
	option(&readOptions, m.size("maxRatio", maxRatioHelp), pgp.MaxRatio)
	m.only("integrity requireIntegrityProtection", "true", "a message without it is refused")
	m.only("signatureVerificationOption", "required", "with signers' keys, an unsigned message is refused")
	m.cannot("algorithm compressionAlgorithm hashAlgorithm", "the keys' own preferences decide")
	m.cannot("provider signatureKeyRing", noJava)

	if _, required := m.find("signatureVerificationOption"); required && !hasSigners {
		m.head().refuse("a signature can be required only with a signatureKeyFileName")
	}
	switch {
	case !hasKeys && !hasSigners:
		if m.sound() && !m.hasStrangers() {
			m.head().refuse("it needs keyFileName or signatureKeyFileName")
		}
		return format{}
	case !hasKeys:
		return format{pgp.Sign(signers, writeOptions...), pgp.Verify(signers, readOptions...)}
	case hasSigners:
		writeOptions, readOptions = append(writeOptions, pgp.SignWith(signers)), append(readOptions, pgp.SignedBy(signers))
	}
	return format{pgp.Encrypt(keys, writeOptions...), pgp.Decrypt(keys, readOptions...)}
}

func (m *mapping) pgpKeys(fileKey, userKey, passwordKey, help string) (keys pgp.Keys, given bool) {
	path := m.setting(fileKey, help)
	if strings.HasPrefix(path.v, "classpath:") {
		path.node.refuse("there is no class path; name a file")
	}
	user := m.setting(userKey, "Takes only the keys that have this in a user id. By default all.")
	password := m.setting(passwordKey, "Unlocks the secret keys.")
	if !path.given && (user.given || password.given) {
		m.head().refuse("%s and %s need %s", userKey, passwordKey, fileKey)
	}
	keys = pgp.KeyFile(strings.TrimPrefix(path.v, "file:")).OfUser(user.v)
	if password.given {
		keys = keys.WithPassphrase(password.v)
	}
	return keys, path.given
}

func soapFormat(m *mapping) format {
	m.is("soap", "A [SOAP envelope](rest-soap.md) around a body that is XML as text.")
	m.identified()
	version := soap.Version(m.word("version", "1.1 1.2", "The default is 1.1.").or("1.1"))
	var options []soap.Option
	option(&options, m.setting("action", "Caravan's own. The action that `marshal` announces."), soap.Action)
	f := bothWays(soap.New(version, options...))
	if m.boolean("fault", "Caravan's own. In an `onException`, `marshal` answers with a fault.").v {
		f.writer = soap.Faults(version)
	}
	m.only("encoding", "UTF-8", "an envelope is written in UTF-8")
	m.only("ignoreUnmarshalledHeaders", "false", "a header that must be understood is a fault")
	m.cannot("contextPath elementNameStrategy namespacePrefix schema", noJava+"; without it, the body is XML as text")
	return f
}
