package split

import (
	"sync"
	"weak"
)

// headroom is memory that is held and never touched, and so is not resident.
//
// Go collects when the heap has doubled. A split keeps next to nothing, so in a
// small program that would be every 15,000 parts, and take an eighth of the time.
// Holding this makes it half as often, for about 4 MiB more that is resident.
type headroom [5 << 20]byte

// headroomAfter is how many parts make a split long enough to want it.
const headroomAfter = 10_000

var shared struct {
	sync.Mutex
	headroom weak.Pointer[headroom]
}

// holdHeadroom returns the one headroom of all splits that are running.
func holdHeadroom() *headroom {
	shared.Lock()
	defer shared.Unlock()
	held := shared.headroom.Value()
	if held == nil {
		held = new(headroom)
		shared.headroom = weak.Make(held)
	}
	return held
}
