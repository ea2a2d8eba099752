package ach

import (
	"encoding/binary"
	"math"
)

// parseDigits reads a field that is nothing but digits and fits an int64 with
// room to spare. It takes eight digits at a time, as both passes spend much of
// their time here.
func parseDigits(field []byte) (n int64, ok bool) {
	const zeros, topBits, eightDigits = 0x3030303030303030, 0x8080808080808080, 100_000_000
	for ; len(field)%8 != 0; field = field[1:] {
		digit := field[0] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	for ; len(field) > 0; field = field[8:] {
		// A byte that is no digit has its top bit set, or gets it by the addition.
		word := binary.LittleEndian.Uint64(field) - zeros
		if (word|(word+0x7676767676767676))&topBits != 0 || n >= math.MaxInt64/eightDigits {
			return 0, false
		}
		word = (word*10 + word>>8) & 0x00FF00FF00FF00FF   // pairs
		word = (word*100 + word>>16) & 0x0000FFFF0000FFFF // fours
		n = n*eightDigits + int64((word*10_000+word>>32)&0xFFFFFFFF)
	}
	return n, true
}

// checkDigitMatches is given eight digits and a check digit, which may be any byte.
func checkDigitMatches(routing [9]byte) bool {
	digit := func(i int) uint { return uint(routing[i] - '0') }
	sum := 3*(digit(0)+digit(3)+digit(6)) + 7*(digit(1)+digit(4)+digit(7)) + digit(2) + digit(5) + digit(8)
	return digit(8) <= 9 && sum%10 == 0
}
