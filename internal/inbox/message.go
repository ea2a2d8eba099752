package inbox

import (
	"path"
	"strings"
	"time"

	"github.com/caravan/caravan"
)

// newExchange returns the exchange that takes the file through the route.
func (d *delivery) newExchange() *caravan.Exchange {
	message := caravan.NewMessage(d.body)
	d.setHeaders(d.file.place, d.layout.onFS, func(name string, value any) { message = message.WithHeader(name, value) })

	d.journal.notes = d.claim.Journal()
	ex := caravan.NewUnit(caravan.Input{ID: d.record.ID, Source: d.source(), Journal: &d.journal, Deliberate: d.record.Deliberate}).NewExchange(message)
	ex.SetProperty(caravan.PropertyBatchIndex, d.index)
	ex.SetProperty(caravan.PropertyBatchSize, d.batchSize)
	ex.SetProperty(caravan.PropertyBatchComplete, d.index == d.batchSize-1)
	return ex
}

// describe returns an exchange on which to evaluate an option.
func (d *delivery) describe(place string, toPath func(place string) string) *caravan.Exchange {
	ex := caravan.NewUnit(caravan.Input{ID: d.record.ID}).NewExchange(caravan.Message{})
	if d.body != nil {
		ex.SetBody(d.body)
	}
	d.setHeaders(place, toPath, ex.SetHeader)
	return ex
}

func (d *delivery) setHeaders(place string, toPath func(place string) string, set func(name string, value any)) {
	name, r := d.file.name, &d.record
	set(caravan.HeaderFileName, name)
	set(caravan.HeaderFileNameConsumed, name)
	set(caravan.HeaderFileNameOnly, path.Base(name))
	set(caravan.HeaderFileRelativePath, name)
	set(caravan.HeaderFileParent, toPath(parent(place)))
	set(caravan.HeaderFilePath, toPath(place))
	set(caravan.HeaderFileAbsolute, d.layout.isAbs(d.folder.Dir))
	set(caravan.HeaderFileAbsolutePath, d.layout.absolute(place))
	set(caravan.HeaderFileLength, r.length())
	set(caravan.HeaderFileLastModified, time.Unix(0, r.Modified).UnixMilli())
	if body := d.body; r.Checksum == "" && body != nil {
		set(caravan.HeaderFileChecksum, caravan.Deferred(func() any {
			if checksum := body.Checksum(); checksum != "" {
				return checksum
			}
			return nil
		}))
	} else {
		set(caravan.HeaderFileChecksum, r.Checksum)
	}
}

// source names the file for people.
func (d *delivery) source() string {
	return strings.TrimSuffix(d.folder.Address, "/") + "/" + d.file.name
}
