package filesys

import "sync/atomic"

// reserved is for the whole process, as the limit of open files is.
var reserved atomic.Uint64

// ReserveDescriptor reports whether one more file may stay open only for the sake of speed.
// All of those together get a quarter of the limit. If so, call [ReturnDescriptor] once it is closed.
func ReserveDescriptor() bool {
	share := openFilesLimit() / 4
	for now := reserved.Load(); now < share; now = reserved.Load() {
		if reserved.CompareAndSwap(now, now+1) {
			return true
		}
	}
	return false
}

// ReturnDescriptor undoes a [ReserveDescriptor].
func ReturnDescriptor() { reserved.Add(^uint64(0)) }
