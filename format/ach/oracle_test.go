package ach_test

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	moov "github.com/moov-io/ach"

	"github.com/caravan/caravan/format/ach"
	"github.com/caravan/caravan/internal/achtest"
	"github.com/caravan/caravan/internal/shareddata"
)

func TestFieldsAgreeWithMoov(t *testing.T) {
	for name := range validFiles {
		t.Run(name, func(t *testing.T) { compareWithMoov(t, shareddata.Read(t, "ach/valid/"+name)) })
	}
	t.Run("generated", func(t *testing.T) {
		content, _ := achtest.Bytes(achtest.Spec{Entries: 50, AddendaEvery: 4})
		compareWithMoov(t, content)
	})
}

func compareWithMoov(t *testing.T, content []byte) {
	t.Helper()
	reader := moov.NewReader(bytes.NewReader(content))
	reader.SetValidation(&moov.ValidateOpts{SkipAll: true})
	oracle, err := reader.Read()
	if err != nil {
		t.Fatal(err)
	}
	var got, want []string
	row := func(fields ...any) string {
		var texts []string
		for _, f := range fields {
			texts = append(texts, strings.TrimSpace(fmt.Sprint(f)))
		}
		return strings.Join(texts, "|")
	}
	for _, batch := range oracle.Batches {
		h := batch.GetHeader()
		for _, e := range batch.GetEntries() {
			name := e.IndividualName
			if h.StandardEntryClassCode == moov.CTX {
				name = e.CATXReceivingCompanyField()
			}
			want = append(want, row(e.TransactionCode, e.CreditOrDebit() == "D", e.RDFIIdentification+e.CheckDigit, e.DFIAccountNumber,
				e.Amount, name, e.IdentificationNumber, e.DiscretionaryData, e.TraceNumber, h.CompanyName, h.CompanyIdentification,
				h.StandardEntryClassCode, h.CompanyEntryDescription, h.ODFIIdentification, h.BatchNumber, oracle.Header.ImmediateOriginName))
		}
	}
	for _, batch := range oracle.IATBatches {
		h := batch.Header
		for _, e := range batch.Entries {
			want = append(want, row(e.TransactionCode, e.TransactionCode%10 > 4, e.RDFIIdentification+e.CheckDigit, e.DFIAccountNumber,
				e.Amount, e.Addenda10.Name, e.Addenda15.ReceiverIDNumber, "", e.TraceNumber, "", h.OriginatorIdentification,
				h.StandardEntryClassCode, h.CompanyEntryDescription, h.ODFIIdentification, h.BatchNumber, oracle.Header.ImmediateOriginName))
		}
	}
	for _, e := range split(content).mustBeClean(t).entries {
		h := e.Batch
		got = append(got, row(e.TransactionCode, e.IsDebit(), e.RoutingNumber, e.AccountNumber,
			e.Amount, e.Name, e.Identification, e.DiscretionaryData, e.TraceNumber, h.CompanyName, h.CompanyIdentification,
			h.SECCode, h.EntryDescription, h.OriginatingDFI, h.Number, e.File.ImmediateOriginName))
	}
	mustEqual(t, got, want)
}

// around returns a file whose one entry is a credit of 123 cents at bank 231380104.
func around(secCode string, records ...string) file {
	f, _ := generate(achtest.Spec{Entries: 1})
	totals := fmt.Sprintf("%06d%010d%012d%012d", len(records), 23138010, 0, 123)
	return f[:5].put(2, 51, secCode).put(4, 5, totals).put(5, 16, totals).without(3).insert(3, records...)
}

// moovEntry returns the record that moov writes. Every value fills its field, so
// that a column too many or too few shows.
func moovEntry(secCode string, set func(*moov.EntryDetail)) string {
	e := moov.NewEntryDetail()
	e.SetSECCode(secCode)
	e.SetRDFI("231380104")
	e.SetTraceNumber("12104288", 1)
	e.TransactionCode, e.Amount, e.DFIAccountNumber, e.DiscretionaryData = moov.CheckingCredit, 123, "Account-of-17-chr", "dd"
	e.IdentificationNumber, e.IndividualName = "Fifteen-chars-X", "Twenty-two-characters!"
	set(e)
	return e.String()
}

func TestNameAndIdentificationFollowTheSECCode(t *testing.T) {
	for codes, test := range map[string]struct {
		set                  func(*moov.EntryDetail)
		name, identification string
	}{
		"ACK ARC BOC CCD COR DNE POS PPD RCK TEL WEB": {func(*moov.EntryDetail) {}, "Twenty-two-characters!", "Fifteen-chars-X"},
		"ATX CTX ENR TRX": {func(e *moov.EntryDetail) {
			e.SetCATXAddendaRecords(0)
			e.SetCATXReceivingCompany("Sixteen-chars-Co")
		}, "Sixteen-chars-Co", "Fifteen-chars-X"},
		"CIE MTE": {func(e *moov.EntryDetail) {
			e.IndividualName, e.IdentificationNumber = e.IdentificationNumber, e.IndividualName
		}, "Fifteen-chars-X", "Twenty-two-characters!"},
		"POP": {func(e *moov.EntryDetail) {
			e.SetPOPCheckSerialNumber("123456789")
			e.SetPOPTerminalCity("PHIL")
			e.SetPOPTerminalState("PA")
		}, "Twenty-two-characters!", "123456789"},
		"SHR": {func(e *moov.EntryDetail) {
			e.SetSHRCardExpirationDate("0730")
			e.SetSHRDocumentReferenceNumber("12345678901")
			e.SetSHRIndividualCardAccountNumber("4444")
		}, "", "12345678901"},
		"TRC XCK": {func(e *moov.EntryDetail) {
			e.SetProcessControlField("CHECK1")
			e.SetItemResearchNumber("182")
		}, "", "Fifteen-chars-X"},
	} {
		for code := range strings.FieldsSeq(codes) {
			t.Run(code, func(t *testing.T) {
				e := split(around(code, moovEntry(code, test.set)).String()).mustBeClean(t).entries[0]
				mustEqual(t,
					[]any{e.Name, e.Identification, e.AccountNumber, e.DiscretionaryData, e.Amount},
					[]any{test.name, test.identification, "Account-of-17-chr", "dd", int64(123)})
			})
		}
	}
}

func TestCorporateEntryMustCountItsAddendaUnlessItIsAReturn(t *testing.T) {
	entry := moovEntry(moov.CTX, func(e *moov.EntryDetail) {
		e.SetCATXAddendaRecords(2)
		e.AddendaRecordIndicator = 1
	})
	payment := moov.NewAddenda05()
	payment.EntryDetailSequenceNumber = 1
	split(around("CTX", entry, payment.String()).String()).mustHaveOneBad(t, "number of addenda (columns 55-58) is not the 1 that follow")
	split(around("CTX", moovEntry(moov.CTX, func(*moov.EntryDetail) {})).String()).mustHaveOneBad(t, "number of addenda (columns 55-58) is not a number")

	returned := moov.NewAddenda99()
	returned.ReturnCode, returned.OriginalTrace, returned.TraceNumber = "R01", "091400600000001", "121042880000001"
	mustEqual(t, split(around("CTX", entry, returned.String()).String()).mustBeClean(t).entries[0].Addenda,
		[]ach.Addenda{{Type: "99", Code: "R01", OriginalTraceNumber: "091400600000001", Text: returned.String()}})
}

func TestInternationalBatchesHaveTheirOwnLayout(t *testing.T) {
	e := moov.NewIATEntryDetail()
	e.SetRDFI("231380104")
	e.SetTraceNumber("12104288", 1)
	e.TransactionCode, e.Amount, e.DFIAccountNumber = moov.CheckingCredit, 123, strings.Repeat("IBAN-", 7)
	name := moov.NewAddenda10()
	name.TransactionTypeCode, name.Name, name.EntryDetailSequenceNumber = "SAL", strings.Repeat("Name-", 7), 1

	for _, indicator := range []string{"", moov.IATCOR} {
		h := moov.NewIATBatchHeader()
		h.ServiceClassCode, h.IATIndicator, h.StandardEntryClassCode = 200, indicator, cmp.Or(strings.TrimPrefix(indicator, "IAT"), "IAT")
		h.ForeignExchangeIndicator, h.ForeignExchangeReferenceIndicator, h.ForeignExchangeReference = "FV", 2, "Fifteen-chars-X"
		h.ISODestinationCountryCode, h.ISOOriginatingCurrencyCode, h.ISODestinationCurrencyCode = "CA", "USD", "CAD"
		f := around("IAT", e.String(), name.String()).put(2, 1, h.String())

		got := split(f.String()).mustBeClean(t).entries[0]
		mustEqual(t,
			[]string{got.AccountNumber, got.Name, got.Identification, got.Batch.CompanyName, got.Batch.CompanyDiscretionaryData, got.Batch.DescriptiveDate},
			[]string{e.DFIAccountNumber, name.Name, "", "", "", ""})
		mustEqual(t, got.Batch.IAT, &ach.IATHeader{
			ForeignExchangeIndicator: "FV", ForeignExchangeReferenceIndicator: "2", ForeignExchangeReference: "Fifteen-chars-X",
			DestinationCountry: "CA", OriginatingCurrency: "USD", DestinationCurrency: "CAD",
		})
	}
}

func TestAdvicesHaveWiderAmountsAndTheirOwnCodes(t *testing.T) {
	const amount = 999_999_999_999
	e := moov.NewADVEntryDetail()
	e.SetRDFI("231380104")
	e.TransactionCode, e.Amount, e.DFIAccountNumber, e.IndividualName = moov.DebitForCreditsOriginated, amount, "Fifteen-chars-X", "A bank"
	batch, end := moov.NewADVBatchControl(), moov.NewADVFileControl()
	batch.ServiceClassCode, batch.EntryAddendaCount, batch.EntryHash, batch.TotalDebitEntryDollarAmount = 200, 2, 2*23138010, 2*amount
	end.BatchCount, end.BlockCount, end.EntryAddendaCount, end.EntryHash, end.TotalDebitEntryDollarAmountInFile = 1, 1, 2, 2*23138010, 2*amount
	f := around("ADV")[:2].insert(3, e.String(), e.String(), batch.String(), end.String())

	r := split(f.String()).mustBeClean(t)
	got := r.entries[0]
	mustEqual(t,
		[]any{r.debit, r.credit, got.AccountNumber, got.Name, got.Identification, got.TraceNumber},
		[]any{int64(2 * amount), int64(0), "Fifteen-chars-X", "A bank", "", ""})
}

func TestHeadersHaveDatesThatAreZeroWhenInvalid(t *testing.T) {
	e := split(sample().String()).mustBeClean(t).entries[0]
	mustEqual(t, e.File, &ach.FileHeader{
		ImmediateDestination: "231380104", ImmediateOrigin: "121042882", IDModifier: "A",
		ImmediateDestinationName: "RECEIVING BANK", ImmediateOriginName: "SENDING BANK",
		Created: time.Date(2026, 1, 15, 6, 0, 0, 0, time.UTC),
	})
	mustEqual(t, e.Batch, &ach.BatchHeader{
		ServiceClassCode: 200, CompanyName: "SAMPLE COMPANY", CompanyIdentification: "1234567890", SECCode: "PPD",
		EntryDescription: "PAYMENT", OriginatorStatusCode: "1", OriginatingDFI: "12104288", Number: 1,
		EffectiveDate: time.Date(2026, 1, 16, 0, 0, 0, 0, time.UTC),
	})

	e = split(sample().put(1, 30, "    ").put(2, 70, "000000").String()).mustBeClean(t).entries[0]
	mustEqual(t, []time.Time{e.File.Created, e.Batch.EffectiveDate}, []time.Time{time.Date(2026, 1, 15, 0, 0, 0, 0, time.UTC), {}})
}
