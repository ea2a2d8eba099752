package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"math/bits"
	"strings"
	"sync"
)

const (
	// mostRows is how many rows one statement names.
	mostRows = 128

	// mostBytes is how much one statement inserts, unless that is one row. A server limits its packets.
	mostBytes = 1 << 20
)

// A form is a statement for a number of rows. In its text, {rows} stands for
// that many of row.
type form struct {
	text, row string
	rows      int
}

func (f form) in(d Dialect) string {
	rows := strings.TrimSuffix(strings.Repeat(f.row+", ", f.rows), ", ")
	return d.finish(strings.Replace(f.text, "{rows}", rows, 1))
}

// forms are prepared when they are first used. Their numbers of rows are
// powers of two, so that there are few.
type forms struct {
	mu    sync.Mutex
	ready map[form]readied
}

// A readied statement is sent as text unless it is prepared.
type readied struct {
	text     string
	prepared *sql.Stmt
}

func (f *forms) close() (err error) {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, ready := range f.ready {
		if ready.prepared != nil {
			err = errors.Join(err, ready.prepared.Close())
		}
	}
	return err
}

func (r *runner) ready(ctx context.Context, f form) (readied, error) {
	if r.forms == nil {
		return readied{text: f.in(r.dialect)}, nil
	}
	r.forms.mu.Lock()
	ready, found := r.forms.ready[f]
	r.forms.mu.Unlock()
	if found {
		return ready, nil
	}
	ready.text = f.in(r.dialect)
	if server := r.dialect.Server; server == nil || !server.DriverPrepares {
		err := r.inTime(ctx, func(ctx context.Context) (err error) {
			ready.prepared, err = r.on.PrepareContext(ctx, ready.text)
			return err
		})
		if err != nil {
			return ready, err
		}
	}
	r.forms.mu.Lock()
	defer r.forms.mu.Unlock()
	if first, found := r.forms.ready[f]; found { // another reader was quicker
		if ready.prepared != nil {
			return first, ready.prepared.Close()
		}
		return first, nil
	}
	if r.forms.ready == nil {
		r.forms.ready = map[form]readied{}
	}
	r.forms.ready[f] = ready
	return ready, nil
}

// A batcher runs statements that are made when they are needed, many of them for many rows at once.
type batcher struct {
	*runner
	ctx context.Context
}

// run calls scan for each row that a query finds. Without scan, the statement is no query.
func (b batcher) run(f form, scan func(*sql.Rows) error, args []any) error {
	ready, err := b.ready(b.ctx, f)
	switch {
	case err != nil:
	case scan == nil:
		_, err = b.writeReadied(b.ctx, ready, args)
	default:
		err = b.readReadied(b.ctx, ready, scan, args)
	}
	return err
}

func (b batcher) exec(text string, args ...any) error { return b.run(form{text: text}, nil, args) }

func (b batcher) query(text string, scan func(*sql.Rows) error, args ...any) error {
	return b.run(form{text: text}, scan, args)
}

// among runs a statement that takes args and then a list, for all the values.
func (b batcher) among(text string, scan func(*sql.Rows) error, values []any, args ...any) error {
	for len(values) > 0 {
		n := min(len(values), mostRows)
		rows := 1 << bits.Len(uint(n-1))
		all := append(append(make([]any, 0, len(args)+rows), args...), values[:n]...)
		for len(all) < cap(all) {
			all = append(all, nil) // NULL is in no list
		}
		if err := b.run(form{text: text, row: "?", rows: rows}, scan, all); err != nil {
			return err
		}
		values = values[n:]
	}
	return nil
}

// insert adds rows, whose values follow each other.
func (b batcher) insert(text, row string, values []any) error {
	width := strings.Count(row, "?")
	for len(values) > 0 {
		rows := 1 << (bits.Len(uint(rowsThatFit(values, width))) - 1)
		if err := b.run(form{text: text, row: row, rows: rows}, nil, values[:rows*width]); err != nil {
			return err
		}
		values = values[rows*width:]
	}
	return nil
}

func rowsThatFit(values []any, width int) int {
	values = values[:min(len(values), mostRows*width)]
	size := 0
	for i, value := range values {
		if data, ok := value.([]byte); ok {
			if size += len(data); size > mostBytes {
				return max(i/width, 1)
			}
		}
	}
	return len(values) / width
}
