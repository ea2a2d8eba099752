package ach

import (
	"context"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/lines"
)

// A parser makes one pass over a body. Both passes make the same checks, so they
// cannot disagree. Each method starts at its own first record and stops at the
// record after its last.
type parser struct {
	yield   func(caravan.Part) error // nil in the checking pass
	source  *lines.Cutter
	record  record
	records int // of this file so far, without filler
	layout  entryLayout
	builder builder
}

func (p *parser) parse(ctx context.Context, body any, unit lines.Unit) error {
	text, err := caravan.OpenText(body)
	if err != nil {
		return err
	}
	defer text.Close()
	p.source = lines.NewCutter(lines.Until(ctx, text), recordLength, unit)

	p.next()
	switch {
	case p.record.text == nil:
		err = p.fail("it is empty")
	case !p.record.is(typeFileHeader):
		err = p.fail("it is not a file header, so this is no ACH file, or the endpoint's charset is wrong")
	}
	for err == nil && p.record.text != nil {
		err = p.file()
	}
	if p.source.Err() != nil {
		return p.source.Err() // and not the truncation that it looked like
	}
	return err
}

func (p *parser) next() {
	text := p.source.Next()
	if len(text) > recordLength && text[0] == typeFileControl {
		text = p.source.Shorten() // another file may have been joined to one without a last line end
	}
	p.record.set(text, p.source.Plain())
	p.record.number = p.source.Number()
	p.records++
}

func (p *parser) fail(format string, args ...any) error {
	return &FileError{Record: p.record.number, Reason: fmt.Sprintf(format, args...)}
}

func (p *parser) unexpected(wanted string) error {
	if p.record.text == nil {
		return p.fail("the file is cut short: %s should follow", wanted)
	}
	return p.fail("found %s where %s should be", p.record.describe(), wanted)
}

func (p *parser) file() error {
	if err := p.fileHeader(); err != nil {
		return err
	}
	var sum tally
	var batches int64
	control := fileControl
	for ; p.record.is(typeBatchHeader); batches++ {
		stated, err := p.batch()
		if err != nil {
			return err
		}
		sum.add(stated)
		if p.layout.advice {
			control = adviceFileControl
		}
	}
	if !p.record.is(typeFileControl) || p.record.isFiller() {
		return p.unexpected("a batch header or the file control")
	}
	return p.fileControl(control, &sum, batches)
}

func (p *parser) fileHeader() (err error) {
	r := &p.record
	switch {
	case !r.is(typeFileHeader):
		return p.unexpected("filler, another file's header or the end")
	case r.bad.found():
		return p.fail("file header: %v", r.bad)
	case string(r.at(recordSize)) != "094":
		return p.fail("file header: %v", flaw{recordSize, "is not 094, so the columns are shifted or this is no ACH file"})
	case r.length > recordLength:
		return p.fail("file header: %v", r.flaw())
	}
	if p.builder.file, err = decodeFileHeader(string(r.text)); err != nil {
		return p.fail("file header: %v", err)
	}
	p.records = 1
	p.next()
	return nil
}

// fileControl checks the file against the sum of its batch controls, and passes the filler.
func (p *parser) fileControl(layout *controlLayout, sum *tally, batches int64) error {
	r := &p.record
	f := checkCount(r, batchCount, batches)
	if !f.found() {
		_, f = sum.check(r, layout, "batch controls")
	}
	if f.found() {
		return p.fail("file control: %v", f)
	}

	number, records := r.number, p.records
	stated, _ := r.digits(blockCount)
	f = checkCount(r, blockCount, blocks(records))
	for p.next(); r.isFiller(); p.next() {
		records++
	}
	if f.found() && stated != blocks(records) { // some programs add a whole block of filler, and count it
		return &FileError{Record: number, Reason: "file control: " + f.String()}
	}
	return nil
}

func blocks(records int) int64 { return int64(records+9) / 10 }

// batch returns the totals that the batch's control record states.
func (p *parser) batch() (totals, error) {
	r := &p.record
	header := r.number
	class, number, err := p.batchHeader()
	if err != nil {
		return totals{}, err
	}

	var sum tally
	for r.is(typeEntry) {
		if err := p.entry(&sum); err != nil {
			return totals{}, err
		}
	}
	if !r.is(typeBatchControl) {
		return totals{}, p.unexpected(entryOrControl)
	}

	layout := batchControl
	if p.layout.advice {
		layout = adviceBatchControl
	}
	stated, f := sum.check(r, layout, "entries")
	switch {
	case r.flawed():
		f = r.flaw()
	case !r.holds(serviceClass, class):
		f = flaw{serviceClass, "is not that of the header"}
	case !r.holds(batchNumber, number):
		f = flaw{batchNumber, "is not that of the header"}
	case f.found() && sum.firstMalformed > 0:
		f.reason += fmt.Sprintf("; record %d is malformed", sum.firstMalformed)
	}
	if f.found() {
		return totals{}, p.fail("control of the batch from record %d: %v", header, f)
	}
	p.next()
	return stated, nil
}

const entryOrControl = "an entry or the batch control"

// batchHeader returns the fields that the batch control must repeat.
func (p *parser) batchHeader() (class, number int64, err error) {
	r := &p.record
	class, classOK := r.digits(serviceClass)
	number, numberOK := r.digits(batchNumber)
	var known bool
	p.layout, known = layoutOf(r)
	f := r.flaw()
	switch {
	case f.found():
	case !known:
		f = flaw{secCode, "is unknown, and with it the layout of the entries"}
	case !classOK:
		f = flaw{serviceClass, notNumber}
	case !numberOK:
		f = flaw{batchNumber, notNumber}
	}
	if f.found() {
		return 0, 0, p.fail("batch header: %v", f)
	}
	// The checking pass decodes only where that can fail: a character may lie across two fields.
	if p.yield != nil || r.sawMultibyte {
		if p.builder.batch, err = decodeBatchHeader(string(r.text), p.layout.international); err != nil {
			return 0, 0, p.fail("batch header: %v", err)
		}
	}
	p.next()
	return class, number, nil
}
