package holding

// bits are numbered from the lowest of the first byte. Those past the end are clear.
type bits []byte

func (b bits) has(bit int) bool { return bit/8 < len(b) && b[bit/8]&(1<<(bit%8)) != 0 }

func (b *bits) set(bit int, to bool) {
	if missing := bit/8 + 1 - len(*b); missing > 0 {
		*b = append(*b, make([]byte, missing)...)
	}
	if to {
		(*b)[bit/8] |= 1 << (bit % 8)
	} else {
		(*b)[bit/8] &^= 1 << (bit % 8)
	}
}
