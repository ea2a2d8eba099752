package outbox

import (
	"context"
	"sync"
	"sync/atomic"
)

// maxAppendFiles bounds descriptors and buffers. Past it, a file is flushed early.
const maxAppendFiles = 128

// Appends is the files that are being appended to. Producers that share it keep
// their order in one file, as a header, records and a trailer must, and never
// write into each other's messages. The zero value is ready for use.
type Appends struct {
	mu    sync.Mutex
	files map[string]*appendFile // by address
}

// An appendFile is the one way to the end of a file.
type appendFile struct {
	forgotten atomic.Bool // it has left its Appends, and must be looked up again

	mu     sync.Mutex
	open   *batch // nil while nothing is pending
	intact bool   // the last write was ours and whole, so the file's end needs no look
}

func (a *Appends) file(address string) *appendFile {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.files == nil {
		a.files = map[string]*appendFile{}
	}
	for a.files[address] == nil {
		if len(a.files) < maxAppendFiles {
			a.files[address] = new(appendFile)
		} else {
			a.forgetOne()
		}
	}
	return a.files[address]
}

// known returns nil unless the file has been appended to.
func (a *Appends) known(address string) *appendFile {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.files[address]
}

// letGo closes a file whose name is about to be given to another, which later appends must go to.
func (a *Appends) letGo(ctx context.Context, address string) {
	file := a.known(address)
	if file == nil {
		return
	}
	file.mu.Lock()
	defer file.mu.Unlock()
	if file.open != nil {
		file.open.end(ctx)
	}
	file.intact = false
}

// forgetOne picks at random, since for names that come round in turn the least
// recently used is the next to be needed. It lets go of a.mu meanwhile.
func (a *Appends) forgetOne() {
	for address, file := range a.files {
		a.mu.Unlock()
		file.mu.Lock()
		if file.open != nil {
			file.open.end(context.Background())
		}
		a.mu.Lock()
		if !file.forgotten.Swap(true) {
			delete(a.files, address)
		}
		file.mu.Unlock()
		return
	}
}
