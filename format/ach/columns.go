package ach

// recordLength is the length of every record.
const recordLength = 94

// A column is where a field stands, counted from 1 as NACHA does. The zero
// column is a field that the record lacks.
type column struct {
	from, to int
	name     string
}

// recordSize shows that a file header is one.
var recordSize = column{35, 37, "record size"}

// The columns of a batch header that the checks need. The batch control repeats the first two.
var (
	serviceClass = column{2, 4, "service class code"}
	batchNumber  = column{88, 94, "batch number"}
	secCode      = column{51, 53, "SEC code"}
	iatIndicator = column{5, 10, "IAT indicator"}
)

// The columns of entries that are the same under every SEC code that has them.
var (
	transactionCode  = column{2, 3, "transaction code"}
	routingNumber    = column{4, 12, "routing number"}
	hashedRouting    = column{4, 11, "routing number"}
	checkDigit       = column{12, 12, "check digit"}
	addendaCount     = column{55, 58, "number of addenda"}
	addendaIndicator = column{79, 79, "addenda indicator"}
	traceNumber      = column{80, 94, "trace number"}
)

// The columns of addenda. The sequence number is also the end of an entry's trace number.
var (
	addendaType        = column{2, 3, "addenda type"}
	entrySequence      = column{88, 94, "entry sequence number"}
	paymentInformation = column{4, 83, "payment information"}
	reasonCode         = column{4, 6, "reason code"}
	originalTrace      = column{7, 21, "original trace number"}
	iatName            = column{47, 81, "name"}
	iatIdentification  = column{4, 18, "identification"}
)

// An entryLayout has the columns of entries that differ between SEC codes.
type entryLayout struct {
	account, amount, name, identification, discretionary, trace column

	countsAddenda bool
	international bool
	advice        bool
}

// layoutOf returns the layout of the entries under a batch header, or false if
// its SEC code is unknown.
func layoutOf(header *record) (entryLayout, bool) {
	l := entryLayout{
		account:        column{13, 29, "account number"},
		amount:         column{30, 39, "amount"},
		identification: column{from: 40, to: 54},
		name:           column{from: 55, to: 76},
		discretionary:  column{from: 77, to: 78},
		trace:          traceNumber,
	}
	code := header.at(secCode)
	if string(code) == "COR" && string(header.at(iatIndicator)) == "IATCOR" {
		code = []byte("IAT") // a notification of change keeps the layout of the IAT entry that it corrects
	}
	switch string(code) {
	case "ACK", "ARC", "BOC", "CCD", "COR", "DNE", "POS", "PPD", "RCK", "TEL", "WEB":
	case "ATX", "CTX", "ENR", "TRX":
		l.name, l.countsAddenda = column{from: 59, to: 74}, true
	case "CIE", "MTE":
		l.name, l.identification = l.identification, l.name
	case "POP":
		l.identification.to = 48
	case "SHR":
		l.identification.from, l.name = 44, column{}
	case "TRC", "XCK":
		l.name = column{}
	case "IAT":
		l.account.from, l.account.to = 40, 74
		l.name, l.identification, l.discretionary, l.international = column{}, column{}, column{}, true
	case "ADV":
		l.account.to, l.amount.from = 27, 28
		l.identification, l.trace, l.advice = column{}, column{}, true
	default:
		return l, false
	}
	return l, true
}

// A controlLayout has the columns in which a control record states its totals.
type controlLayout struct {
	count, hash column
	amounts     [2]column // by side
}

var (
	batchCount = column{2, 7, "batch count"}
	blockCount = column{8, 13, "block count"}

	batchControl       = newControlLayout(5, 6, 12)
	fileControl        = newControlLayout(14, 8, 12)
	adviceBatchControl = newControlLayout(5, 6, 20)
	adviceFileControl  = newControlLayout(14, 8, 20)
)

func newControlLayout(from, countDigits, amountDigits int) *controlLayout {
	next := func(digits int, name string) column {
		from += digits
		return column{from - digits, from - 1, name}
	}
	return &controlLayout{
		count:   next(countDigits, "entry and addenda count"),
		hash:    next(10, "entry hash"),
		amounts: [2]column{debit: next(amountDigits, "debit total"), credit: next(amountDigits, "credit total")},
	}
}
