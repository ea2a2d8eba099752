package ach

import (
	"errors"
	"strings"
	"time"

	"github.com/caravan/caravan/format/fixed"
	"github.com/caravan/caravan/internal/lines"
)

// A FileHeader says who sent a file to whom, and when.
type FileHeader struct {
	ImmediateDestination     string `fixed:"pos=4,length=10"`
	ImmediateOrigin          string `fixed:"pos=14,length=10"`
	IDModifier               string `fixed:"pos=34,length=1"` // tells apart the files of one day
	ImmediateDestinationName string `fixed:"pos=41,length=23"`
	ImmediateOriginName      string `fixed:"pos=64,length=23"`
	ReferenceCode            string `fixed:"pos=87,length=8"`

	// Created is the sender's clock, given as UTC since the file names no zone.
	// It is zero if the header has no valid date.
	Created time.Time
}

// A BatchHeader has what the entries of a batch have in common.
type BatchHeader struct {
	ServiceClassCode         int    `fixed:"pos=2,length=3"`   // 200 mixed, 220 credits, 225 debits, 280 advices
	CompanyName              string `fixed:"pos=5,length=16"`  // empty in IAT, where each entry's addenda 11 has it
	CompanyDiscretionaryData string `fixed:"pos=21,length=20"` // empty in IAT
	CompanyIdentification    string `fixed:"pos=41,length=10"`
	SECCode                  string `fixed:"pos=51,length=3"` // the standard entry class, such as "PPD"
	EntryDescription         string `fixed:"pos=54,length=10"`
	DescriptiveDate          string `fixed:"pos=64,length=6"` // free text; empty in IAT
	SettlementDay            string `fixed:"pos=76,length=3"` // the day of the year, once an ACH operator has set it
	OriginatorStatusCode     string `fixed:"pos=79,length=1"`
	OriginatingDFI           string `fixed:"pos=80,length=8"` // a routing number without its check digit
	Number                   int    `fixed:"pos=88,length=7"`

	// EffectiveDate is midnight UTC of the day on which the originator wants the
	// entries settled. It is zero if the header has no valid date, as is usual in
	// COR and ENR batches.
	EffectiveDate time.Time

	// IAT is nil unless the batch is international.
	IAT *IATHeader
}

// An IATHeader has the fields that only an international batch has.
type IATHeader struct {
	ForeignExchangeIndicator          string `fixed:"pos=21,length=2"`
	ForeignExchangeReferenceIndicator string `fixed:"pos=23,length=1"`
	ForeignExchangeReference          string `fixed:"pos=24,length=15"`
	DestinationCountry                string `fixed:"pos=39,length=2"`
	OriginatingCurrency               string `fixed:"pos=64,length=3"`
	DestinationCurrency               string `fixed:"pos=67,length=3"`
}

// Dates are read as text because an invalid one is no reason to refuse a file.
type (
	fileHeaderRecord struct {
		FileHeader
		Date string `fixed:"pos=24,length=6"`
		Time string `fixed:"pos=30,length=4"`
	}
	batchHeaderRecord struct {
		BatchHeader
		Date string `fixed:"pos=70,length=6"`
	}
)

var (
	fileHeaders  = newHeaderLayout[fileHeaderRecord]()
	batchHeaders = newHeaderLayout[batchHeaderRecord]()
	iatHeaders   = newHeaderLayout[IATHeader]()
)

type headerLayout[T any] struct{ characters, bytes *fixed.Layout[T] }

func newHeaderLayout[T any]() headerLayout[T] {
	length, trimmed, padded := fixed.Length(recordLength), fixed.IgnoreMissingChars(), fixed.IgnoreTrailingChars()
	return headerLayout[T]{
		characters: fixed.MustLayout[T](length, trimmed, padded),
		bytes:      fixed.MustLayout[T](length, trimmed, padded, fixed.CountBytes()),
	}
}

func (l headerLayout[T]) decode(text string) (T, error) {
	if len(text) == recordLength {
		return l.bytes.Decode(text)
	}
	return l.characters.Decode(text)
}

func decodeFileHeader(text string) (*FileHeader, error) {
	trimmed := strings.TrimRight(text, lines.Padding)
	h, err := fileHeaders.characters.Decode(trimmed)
	// It may end in blanks, so only its full length can tell what its columns count.
	if byBytes, bytesErr := fileHeaders.bytes.Decode(trimmed); bytesErr == nil && byBytes != h {
		switch {
		case len(text) == recordLength:
			h, err = byBytes, nil
		case len([]rune(text)) != recordLength:
			err = errors.New("it is neither ASCII nor 94 characters long, so its columns are in doubt")
		}
	}
	if h.Created = parseDate("0601021504", h.Date+h.Time); h.Created.IsZero() {
		h.Created = parseDate("060102", h.Date) // the time is optional
	}
	return &h.FileHeader, err
}

func decodeBatchHeader(text string, international bool) (*BatchHeader, error) {
	h, err := batchHeaders.decode(text)
	h.EffectiveDate = parseDate("060102", h.Date)
	if international && err == nil {
		var iat IATHeader
		iat, err = iatHeaders.decode(text)
		h.CompanyName, h.CompanyDiscretionaryData, h.DescriptiveDate, h.IAT = "", "", "", &iat
	}
	return &h.BatchHeader, err
}

func parseDate(pattern, text string) time.Time {
	t, _ := time.Parse(pattern, text)
	return t
}
