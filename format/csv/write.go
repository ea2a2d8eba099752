package csv

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/records"
)

// A writer is the [records.Encoder] for one body.
type writer struct {
	*settings
	ex             *caravan.Exchange
	headerDue      bool
	standsAlone    bool          // the record is one of many that are written without a header
	columns        *caravan.Keys // from the options, or else the first record
	columnsIfEmpty *caravan.Keys
	width          int // of the first []string, if nothing names the columns

	seen      *caravan.Keys // the latest record's keys
	positions []int         // of each column among them, or -1
}

func (w *writer) Append(out []byte, record any, number int) ([]byte, error) {
	out, failure := w.appendRecord(out, record)
	if failure != nil {
		failure.File, failure.Record = records.InputOf(w.ex).File, number
		return nil, failure
	}
	return append(out, w.lineEnd...), nil
}

// End writes the header of a table without rows, if its columns are known.
func (w *writer) End(out []byte) []byte {
	if w.columns == nil {
		w.columns = w.columnsIfEmpty
	}
	out, _ = w.appendHeader(out) // names from Go code are taken to be UTF-8
	return out
}

func (w *writer) appendHeader(out []byte) ([]byte, *RecordError) {
	due := w.headerDue && w.columns != nil
	if w.headerDue = false; !due {
		return out, nil
	}
	out, failure := w.appendCells(out, w.columns.Names())
	return append(out, w.lineEnd...), failure
}

func (w *writer) appendCells(out []byte, cells []string) (_ []byte, failure *RecordError) {
	for i, cell := range cells {
		var err error
		if out, err = w.appendCell(out, cell, i, len(cells)); err != nil {
			return nil, &RecordError{Column: i + 1, Cause: err}
		}
	}
	return out, nil
}

func (w *writer) appendRecord(out []byte, record any) (_ []byte, failure *RecordError) {
	if cells, ok := record.([]string); ok {
		return w.appendList(out, cells)
	}
	fields, failure := w.fieldsOf(record)
	if failure == nil && (fields.Keys() != w.seen || w.positions == nil) {
		failure = w.align(fields)
	}
	if failure == nil {
		out, failure = w.appendHeader(out)
	}
	if failure != nil {
		return nil, failure
	}
	for column, at := range w.positions {
		cell, err := w.cellOf(fields, at)
		if err == nil {
			out, err = w.appendCell(out, cell, column, len(w.positions))
		}
		if err != nil {
			return nil, &RecordError{Column: column + 1, Name: w.columns.Names()[column], Cause: err}
		}
	}
	return out, nil
}

func (w *writer) appendList(out []byte, cells []string) ([]byte, *RecordError) {
	if w.width == 0 {
		if w.width = len(w.columns.Names()); w.width == 0 {
			w.width = max(1, len(cells))
		}
	}
	if len(cells) != w.width {
		return nil, &RecordError{Cause: fmt.Errorf("the number of columns is %d, not %d", len(cells), w.width)}
	}
	out, failure := w.appendHeader(out)
	if failure != nil {
		return nil, failure
	}
	return w.appendCells(out, cells)
}

// align finds the columns among a record's keys.
func (w *writer) align(record caravan.Fields) *RecordError {
	if w.columns == nil {
		switch {
		case record.Len() == 0:
			return &RecordError{Cause: errors.New("the record has no fields")}
		case w.standsAlone && !record.IsRow():
			return &RecordError{Cause: errors.New("the parts of a split may differ in their keys, which would shift the cells: name them with csv.Columns")}
		}
		w.columns = record.Keys()
	}
	w.seen, w.positions = nil, w.positions[:0]
	used := make([]bool, record.Len())
	for column, name := range w.columns.Names() {
		at := record.Keys().Index(name)
		if at >= 0 && record.NameAt(at) != name && w.columns.Index(record.NameAt(at)) != column {
			at = -1 // it is another column's, whose name differs only in case
		}
		if at >= 0 {
			used[at] = true
		} else if record.IsRow() {
			return &RecordError{Column: column + 1, Name: name, Cause: errors.New("the record has no such field")}
		}
		w.positions = append(w.positions, at)
	}
	if extra := slices.Index(used, false); extra >= 0 && w.settings.columns == nil {
		return &RecordError{Cause: fmt.Errorf("its field %d has no column, as the first record lacks it: name the columns with csv.Columns", extra+1)}
	}
	if len(used) > 0 && !slices.Contains(used, true) {
		return &RecordError{Cause: errors.New("the record has none of the columns")}
	}
	w.seen = record.Keys()
	return nil
}

func (w *writer) fieldsOf(record any) (caravan.Fields, *RecordError) {
	if fields, ok := record.(caravan.Fields); ok {
		return fields, nil
	}
	switch value := reflect.Indirect(reflect.ValueOf(record)); {
	case !value.IsValid():
		return caravan.Fields{}, &RecordError{Cause: caravan.ErrNoValue}
	case value.Type() == reflect.TypeFor[caravan.Fields]():
		return w.fieldsOf(value.Interface())
	case value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.String:
		return sortedFields(value), nil
	default:
		return w.structFields(value)
	}
}

func sortedFields(entries reflect.Value) caravan.Fields {
	sorted := entries.MapKeys()
	slices.SortFunc(sorted, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	names, values := make([]string, len(sorted)), make([]any, len(sorted))
	for i, key := range sorted {
		names[i], values[i] = key.String(), entries.MapIndex(key).Interface()
	}
	keys, _ := caravan.NewKeys(names...) // a map's keys are distinct
	return keys.Object(values)
}

func (w *writer) structFields(owner reflect.Value) (caravan.Fields, *RecordError) {
	l, err := w.layoutOf(owner.Type())
	if err != nil {
		return caravan.Fields{}, &RecordError{Cause: err}
	}
	cells := make([]string, len(l.fields))
	for i := range l.fields {
		field := &l.fields[i]
		if cells[i], err = field.write(owner.FieldByIndex(field.index), numberStyle{mark: w.mark}); err != nil {
			return caravan.Fields{}, &RecordError{Column: i + 1, Name: field.name, Cause: err}
		}
	}
	return l.keys.TextRow(cells), nil
}

func (w *writer) cellOf(record caravan.Fields, at int) (string, error) {
	if at < 0 {
		return "", nil
	}
	if text, ok := record.TextAt(at); ok {
		return text, nil
	}
	return valueText(record.ValueAt(at), numberStyle{mark: w.mark})
}

// valueText gives lists, maps and whatever else has no text of its own as JSON.
func valueText(value any, numbers numberStyle) (string, error) {
	if number, ok := value.(json.Number); ok {
		return numbers.write(string(number)), nil
	}
	v := reflect.Indirect(reflect.ValueOf(value))
	switch {
	case !v.IsValid():
		return "", nil
	case v.CanFloat():
		text, err := floatText(v)
		return numbers.write(text), err
	}
	if text, err := caravan.As[string](value); err == nil {
		return text, nil
	} else if text, err = caravan.As[string](v.Interface()); err == nil {
		return text, nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", records.Hidden(fmt.Sprintf("a %T cannot be written as text or JSON", value), err)
	}
	return strings.TrimSuffix(text.String(), "\n"), nil
}
