package ach

import "strings"

// Entries take their text and addenda from shared blocks, which spares two
// allocations each. The blocks are small because an entry that is kept holds on to them.
const (
	textBlock    = 4 << 10
	addendaBlock = 32
)

// A builder collects the records of an entry and makes an [Entry] of them.
//
// It slices the records itself, where headers go through package fixed, because
// that takes a fraction of the time.
type builder struct {
	file    *FileHeader
	batch   *BatchHeader
	records []byte // with LF between them
	addenda int
	block   strings.Builder
	spare   []Addenda
}

func (b *builder) begin(entry []byte) {
	b.records, b.addenda = append(b.records[:0], entry...), 0
}

func (b *builder) add(addenda []byte) {
	b.records = append(append(b.records, '\n'), addenda...)
	b.addenda++
}

func (b *builder) text() string {
	if b.block.Cap()-b.block.Len() < len(b.records) {
		b.block.Reset()
		b.block.Grow(max(textBlock, len(b.records)))
	}
	start := b.block.Len()
	b.block.Write(b.records)
	return b.block.String()[start:]
}

func (b *builder) entry(layout *entryLayout, d *detail) Entry {
	text := b.text()
	record, addenda := text, ""
	if b.addenda > 0 {
		record, addenda, _ = strings.Cut(text, "\n")
	}
	e := Entry{
		TransactionCode:   d.code,
		RoutingNumber:     field(record, routingNumber),
		AccountNumber:     field(record, layout.account),
		Amount:            d.amount,
		Name:              field(record, layout.name),
		Identification:    field(record, layout.identification),
		DiscretionaryData: field(record, layout.discretionary),
		TraceNumber:       field(record, layout.trace),
		Batch:             b.batch,
		File:              b.file,
		text:              text,
	}
	if b.addenda > 0 {
		b.attach(&e, addenda, layout.international)
	}
	return e
}

func (b *builder) attach(e *Entry, records string, international bool) {
	if len(b.spare) < b.addenda {
		b.spare = make([]Addenda, max(addendaBlock, b.addenda))
	}
	e.Addenda, b.spare = b.spare[:0:b.addenda], b.spare[b.addenda:]
	for text := range strings.SplitSeq(records, "\n") {
		a := Addenda{Type: field(text, addendaType), Text: text}
		switch {
		case a.Type == "05", a.Type == "17":
			a.PaymentInformation = field(text, paymentInformation)
		case a.Type == "98", a.Type == "99":
			a.Code, a.OriginalTraceNumber = field(text, reasonCode), field(text, originalTrace)
		case a.Type == "10" && international:
			e.Name = field(text, iatName)
		case a.Type == "15" && international:
			e.Identification = field(text, iatIdentification)
		}
		e.Addenda = append(e.Addenda, a)
	}
}
