package achtest

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	companyID       = "1234567890"
	firstOriginator = 12104288
	hashModulus     = 10_000_000_000
)

var (
	routingNumbers = []int64{231380104, 121042882, 91400606, 81000210, 101000019}
	debitCodes     = []string{"27", "37"}
	creditCodes    = []string{"22", "32"}
)

// generator shares no code with package ach, whose tests rely on it.
type generator struct {
	spec        Spec
	fileRecords int
	out         *bufio.Writer
	random      *rand.PCG
	totals      Totals
	made        int   // entries so far
	originator  int64 // the first eight digits of this file's trace numbers
	sequence    int64 // and the last seven
}

// control is what a control record states.
type control struct{ count, hash, debit, credit int64 }

func (g *generator) record(format string, args ...any) {
	_, _ = fmt.Fprintf(g.out, "%-94s\n", fmt.Sprintf(format, args...))
}

func (g *generator) file() {
	g.originator, g.sequence = firstOriginator+int64(g.totals.Files), 0
	g.record("101 231380104 1210428822601150600%c094101%-23s%s", 'A'+g.totals.Files%26, "RECEIVING BANK", "SENDING BANK")
	g.totals.Files++

	var sum control
	batches, records := 0, 2
	for g.made < g.spec.Entries {
		size := min(g.spec.BatchSize, g.spec.Entries-g.made)
		needed := 2 + size + g.addendaAmong(g.made+size) - g.addendaAmong(g.made)
		if records+needed > g.fileRecords {
			break
		}
		batches, records = batches+1, records+needed
		batch := g.batch(batches, size)
		sum = control{sum.count + batch.count, sum.hash + batch.hash, sum.debit + batch.debit, sum.credit + batch.credit}
	}
	g.record("9%06d%06d%08d%010d%012d%012d", batches, (records+9)/10, sum.count, sum.hash%hashModulus, sum.debit, sum.credit)
	for ; records%10 != 0; records++ {
		g.record("%s", strings.Repeat("9", 94))
	}
}

// addendaAmong returns how many of the first n entries have an addenda.
func (g *generator) addendaAmong(n int) int {
	if g.spec.AddendaEvery == 0 {
		return 0
	}
	return n / g.spec.AddendaEvery
}

func (g *generator) batch(number, size int) control {
	g.totals.Batches++
	g.record("5200%-36s%sPPD%-16s260116   1%08d%07d", "SAMPLE COMPANY", companyID, "PAYMENT", g.originator, number)
	var sum control
	for range size {
		g.entry(&sum)
	}
	g.record("8200%06d%010d%012d%012d%-35s%08d%07d",
		sum.count, sum.hash%hashModulus, sum.debit, sum.credit, companyID, g.originator, number)
	return sum
}

func (g *generator) entry(sum *control) {
	routing, amount := routingNumbers[g.below(int64(len(routingNumbers)))], 1+g.below(99_999)
	codes, controlled, readable := creditCodes, &sum.credit, &g.totals.Credit
	if g.made%2 == 1 {
		codes, controlled, readable = debitCodes, &sum.debit, &g.totals.Debit
	}
	addenda := int64(g.addendaAmong(g.made+1) - g.addendaAmong(g.made))
	g.sequence++
	sum.count += 1 + addenda
	sum.hash += routing / 10
	*controlled += amount

	// Filling in a template is several times faster than fmt.
	var line [95]byte
	copy(line[:], "6CCRRRRRRRRRAAAAAAAAAA       $$$$$$$$$$ID00000000     RECEIVER 00000000       ITTTTTTTTSSSSSSS\n")
	copy(line[1:3], codes[g.below(2)])
	putDigits(line[3:12], routing)
	putDigits(line[12:22], g.below(10_000_000_000))
	putDigits(line[29:39], amount)
	putDigits(line[41:49], int64(g.made))
	putDigits(line[63:71], int64(g.made))
	putDigits(line[78:79], addenda)
	putDigits(line[79:87], g.originator)
	putDigits(line[87:94], g.sequence)
	if next := g.spec.Unreadable; len(next) > 0 && next[0] == g.made {
		copy(line[35:39], "XXXX")
		g.spec.Unreadable = next[1:]
		g.totals.Unreadable++
	} else {
		*readable += amount
		g.totals.Entries++
	}
	_, _ = g.out.Write(append(g.out.AvailableBuffer(), line[:]...))

	if addenda > 0 {
		g.record("705INVOICE %-72d0001%07d", g.made, g.sequence)
		g.totals.Addenda++
	}
	g.made++
}

// below draws from the generator itself, whose sequence no Go release changes.
func (g *generator) below(n int64) int64 { return int64(g.random.Uint64()>>1) % n }

func putDigits(field []byte, n int64) {
	for i := range field {
		field[len(field)-1-i] = "0123456789"[n%10]
		n /= 10
	}
}
