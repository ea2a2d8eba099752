package zip

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/zip"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/lines"
	"github.com/caravan/caravan/internal/spooling"
)

// read returns the files of the archive in the body, each read to its end once.
// Before that, accept may refuse their number.
func read(ctx context.Context, ex *caravan.Exchange, l limits, accept func(count int) error) ([]*entry, error) {
	content, err := seekable(ctx, ex.Body())
	if err != nil {
		return nil, spooling.Failed(ex, err)
	}
	a := &archive{content: content, watch: spooling.NewWatch(ctx)}
	files, err := a.list(l)
	if err == nil {
		err = accept(len(files))
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = files[i].check()
	}
	err = a.watch.Verdict(ex, err)
	a.watch = nil
	return files, err
}

type sizedReaderAt interface {
	io.ReaderAt
	Size() int64
}

// seekable copies a body that can be read only from its start, as an archive's
// directory is at its end.
func seekable(ctx context.Context, body any) (sizedReaderAt, error) {
	if content, ok := body.(sizedReaderAt); ok {
		return content, nil
	}
	r, err := caravan.Open(body)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	spool, err := caravan.Spool(lines.Until(ctx, r))
	if err != nil {
		return nil, err
	}
	return caravan.As[sizedReaderAt](spool)
}

// An archive is the bytes that the zip reader sees.
type archive struct {
	content sizedReaderAt

	// These apply until the check is over. The files outlive it, and its context.
	watch     *spooling.Watch
	allowance int64 // bytes that may yet be read
}

var errAllowance = errors.New("the allowance is used up")

func (a *archive) ReadAt(p []byte, offset int64) (int, error) {
	if a.watch == nil {
		return a.content.ReadAt(p, offset)
	}
	if offset < 0 || offset >= a.content.Size() {
		return 0, io.EOF // damage, which the watch must not take for a failing disk
	}
	if a.allowance -= int64(len(p)); a.allowance < 0 {
		return 0, errAllowance
	}
	return a.watch.Do(func(p []byte) (int, error) { return a.content.ReadAt(p, offset) }, p)
}

// directory loads the list of entries. The zip reader takes all that there are,
// so its memory is bounded by what it may read.
func (a *archive) directory(maxEntries int) ([]*zip.File, error) {
	const perEntry, spare = 256, 1 << 20
	a.allowance = min(int64(maxEntries), math.MaxInt32)*perEntry + spare
	reader, err := zip.NewReader(a, a.content.Size())
	a.allowance = math.MaxInt64
	switch {
	case errors.Is(err, errAllowance):
		return nil, fmt.Errorf("the archive's directory is too large for %d entries; raise MaxEntries if that is expected", maxEntries)
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // names are checked later
		return nil, fmt.Errorf("it is not a zip archive, or is cut short or damaged: %w", err)
	case len(reader.File) > maxEntries:
		return nil, fmt.Errorf("the archive has more than %d entries; raise MaxEntries if that is expected", maxEntries)
	case !a.startsWith(reader.File):
		return nil, errors.New("the archive does not start with one of its entries: it is damaged, or joined to another file")
	}
	return reader.File, nil
}

// startsWith reports whether nothing comes before the entries. The zip reader
// passes over what does, and so would drop the first of two joined archives, or
// take an archive that is cut short for one that is stored inside it.
func (a *archive) startsWith(entries []*zip.File) bool {
	var header [30]byte // a local file header, which ends in the lengths of two fields
	_, _ = a.ReadAt(header[:], 0)
	if len(entries) == 0 {
		return string(header[:4]) == "PK\x05\x06" // the end of the directory
	}
	firstData := int64(len(header)) + int64(binary.LittleEndian.Uint16(header[26:])) + int64(binary.LittleEndian.Uint16(header[28:]))
	for _, e := range entries {
		if offset, err := e.DataOffset(); err == nil && offset == firstData {
			return true
		}
	}
	return false
}

// list returns the files that count. It goes by the sizes that they declare,
// which the zip reader holds them to.
func (a *archive) list(l limits) ([]*entry, error) {
	entries, err := a.directory(l.maxEntries)
	if err != nil {
		return nil, err
	}
	var files []*entry
	var expanded int64
	for _, header := range entries {
		file, err := newEntry(header)
		if err != nil {
			return nil, err
		}
		if file == nil {
			continue
		}
		expanded += int64(min(header.UncompressedSize64, uint64(math.MaxInt64-expanded))) //nolint:gosec // min keeps it in range
		if err := l.Check(a.content.Size(), expanded); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}
