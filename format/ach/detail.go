package ach

import (
	"bytes"
	"fmt"

	"github.com/caravan/caravan"
)

// A detail is what the checks have learnt of an entry and its addenda.
type detail struct {
	number   int
	code     int
	amount   int64
	promises bool // its indicator says that addenda follow
	counted  int64
	sequence [7]byte
	answer   bool // it is a return or a notification of change

	flaw   flaw // the first one
	flawAt int
}

func (d *detail) note(number int, f flaw) {
	if !d.flaw.found() {
		d.flaw, d.flawAt = f, number
	}
}

// entry checks an entry with its addenda, adds them to the tally, and yields them.
func (p *parser) entry(sum *tally) error {
	r := &p.record
	d := detail{number: r.number}
	if err := p.readEntry(&d, sum); err != nil {
		return err
	}
	sound := !d.flaw.found() // otherwise what it says of its addenda means nothing
	if p.yield != nil {
		p.builder.begin(r.text)
	}

	var addenda int64
	for p.next(); r.is(typeAddenda); p.next() {
		if addenda++; addenda > MaxAddenda {
			return p.fail("the entry in record %d has more than %d addenda", d.number, MaxAddenda)
		}
		if err := p.readAddenda(&d, sound); err != nil {
			return err
		}
		if p.yield != nil {
			p.builder.add(r.text)
		}
	}
	switch {
	case !r.is(typeEntry) && !r.is(typeBatchControl):
		return p.unexpected(entryOrControl)
	case sound && d.promises && addenda == 0:
		return p.fail("the entry in record %d announces an addenda, but this is %s", d.number, r.describe())
	case p.layout.countsAddenda && !d.answer && d.counted != addenda: // an answer copies the original's number
		d.note(d.number, flaw{addendaCount, fmt.Sprintf("is not the %d that follow", addenda)})
	}
	sum.count += 1 + addenda
	if d.flaw.found() && sum.firstMalformed == 0 {
		sum.firstMalformed = d.flawAt
	}
	if p.yield == nil {
		return nil
	}
	return p.yield(p.part(&d))
}

func (p *parser) part(d *detail) caravan.Part {
	if f := &d.flaw; f.found() {
		err := &RecordError{Record: d.flawAt, Field: f.name, From: f.from, To: f.to, Reason: f.reason}
		return caravan.Part{Body: p.builder.text(), Record: d.number, Err: err}
	}
	return caravan.Part{Body: p.builder.entry(&p.layout, d), Record: d.number}
}

// readEntry reads each field from its columns, also in a record of the wrong
// length. If that has shifted the amount, the totals will refuse the file.
func (p *parser) readEntry(d *detail, sum *tally) error {
	r, layout := &p.record, &p.layout
	code, _ := r.digits(transactionCode)
	d.code = int(code)
	s := sideOf(d.code)
	if layout.advice != (d.code >= firstAdviceCode) {
		s = noSide
	}
	routing, routingOK := r.digits(hashedRouting)
	amount, amountOK := r.digits(layout.amount)

	d.amount = amount
	switch {
	case s == noSide && !amountOK:
		return p.fail("neither the transaction code nor the amount of this entry can be read, so no total can be checked")
	case s == noSide:
		sum.sideless += amount
		sum.sidelessEntries++
	case amountOK:
		sum.amounts[s] += amount
	default:
		sum.unreadableAmount[s] = true
	}
	if sum.hash += routing; !routingOK {
		sum.unreadableRoutings++
	}

	switch {
	case r.flawed():
		d.note(r.number, r.flaw())
	case s == noSide:
		d.note(r.number, flaw{transactionCode, "is unknown"})
	case !routingOK:
		d.note(r.number, flaw{hashedRouting, notNumber})
	case !checkDigitMatches([9]byte(r.at(routingNumber))):
		d.note(r.number, flaw{checkDigit, "does not match the routing number"})
	case !amountOK:
		d.note(r.number, flaw{layout.amount, notNumber})
	default:
		d.readRest(r, layout)
	}
	return nil
}

// readRest reads the fields that no total depends on.
func (d *detail) readRest(r *record, layout *entryLayout) {
	var ok bool
	if account := r.at(layout.account); account[0] == ' ' && len(bytes.TrimLeft(account, " ")) == 0 {
		d.note(r.number, flaw{layout.account, "is blank"})
	}
	if layout.countsAddenda {
		if d.counted, ok = r.digits(addendaCount); !ok {
			d.note(r.number, flaw{addendaCount, notNumber})
		}
	}
	indicator := r.at(addendaIndicator)[0]
	if d.promises = indicator == '1'; !d.promises && indicator != '0' {
		d.note(r.number, flaw{addendaIndicator, "is neither 0 nor 1"})
	}
	if _, ok = r.digits(traceNumber); !ok && !layout.advice {
		d.note(r.number, flaw{traceNumber, notNumber})
	}
	d.sequence = [7]byte(r.at(entrySequence))
}

// readAddenda checks an addenda and, if the entry's own record is sound, that the two belong together.
func (p *parser) readAddenda(d *detail, sound bool) error {
	r := &p.record
	if sound && !d.promises {
		return p.fail("this addenda follows the entry in record %d, which announces none", d.number)
	}
	if r.flawed() {
		d.note(r.number, r.flaw())
		return nil
	}
	switch string(r.at(addendaType)) {
	case "02": // has a trace number of its own
	case "98", "99":
		d.answer = true
	case "05", "10", "11", "12", "13", "14", "15", "16", "17", "18":
		if _, ok := r.digits(entrySequence); !ok {
			d.note(r.number, flaw{entrySequence, notNumber})
		} else if sound && [7]byte(r.at(entrySequence)) != d.sequence {
			return p.fail("this addenda does not belong to the entry in record %d: %v",
				d.number, flaw{entrySequence, "is not the end of that entry's trace number"})
		}
	default:
		d.note(r.number, flaw{addendaType, "is unknown"})
	}
	return nil
}
