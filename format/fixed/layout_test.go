package fixed_test

import (
	"testing"
	"time"

	"github.com/caravan/caravan/format/fixed"
)

func TestTagsPlaceFieldsInAnyOrderWithGapsAndEmbedding(t *testing.T) {
	type Common struct {
		Kind string `fixed:"pos=1,length=1,required"`
	}
	type record struct {
		Cents int       `fixed:"pos=9, length=6, pad=space, decimals=2, point"`
		Due   time.Time `fixed:"length=4,pattern=0102"`
		Code  string    `fixed:"pos=3,length=4,align=right,pad=*,notrim"`
		Other string    `fixed:"-"`
		Plain string
		Common
	}
	layout := fixed.MustLayout[record](fixed.Length(20))
	value := record{Cents: 150, Due: time.Date(0, 3, 4, 0, 0, 0, 0, time.UTC), Code: "**ab", Common: Common{"K"}}
	text, err := layout.Encode(value)
	mustEqual(t, []any{text, err}, []any{"K **ab    1.500304  ", nil})
	back, err := layout.Decode(text)
	mustEqual(t, []any{back, err}, []any{value, nil})
}

func TestAllMistakesOfALayoutAreReportedTogether(t *testing.T) {
	type Inner struct {
		Deep string `fixed:"pos=200,length=1"`
	}
	type record struct {
		Wide    string    `fixed:"pos=1,length=10"`
		Inside  string    `fixed:"pos=3,length=2"`
		Edge    string    `fixed:"pos=10,length=2"`
		Typo    string    `fixed:"lengths=2"`
		Twice   string    `fixed:"length=2,length=3"`
		Zero    string    `fixed:"pos=0,length=1"`
		Flag    string    `fixed:"length=1,required=false"`
		Pads    string    `fixed:"length=1,pad=ab"`
		Endless string    `fixed:"pos=20"`
		Huge    string    `fixed:"pos=20,length=9999999"`
		Centre  string    `fixed:"pos=20,length=1,align=centre"`
		Break   string    `fixed:"length=1,pad=\n"`
		Float   float64   `fixed:"length=1"`
		Slice   []int     `fixed:"length=1"`
		Java    time.Time `fixed:"length=8,pattern=yyyyMMdd"`
		Undated time.Time `fixed:"length=8"`
		Dated   string    `fixed:"length=8,pattern=20060102"`
		Zeros   int       `fixed:"length=3,align=left,pad=0"`
		Point   int       `fixed:"length=3,point"`
		Fine    int       `fixed:"length=3,decimals=4"`
		Raw     int       `fixed:"length=3,notrim"`
		hidden  string    `fixed:"length=1"`
		*Inner
	}
	_, err := fixed.NewLayout[record](fixed.Length(5), fixed.LineEnd(";"))
	for _, message := range []string{
		"layout of fixed_test.record",
		"field Inside (columns 3-4) overlaps Wide (columns 1-10)",
		"field Edge (columns 10-11) overlaps Wide",
		`Typo: tag key "lengths" is unknown; did you mean "length"?`,
		`Twice: tag key "length" is given twice`,
		`Zero: tag key "pos" needs a number from 1`,
		`Flag: tag key "required" takes no value`,
		`Pads: tag key "pad" needs one character`,
		"Endless: it needs a length",
		"Huge: its columns must be from 1 to 1048576",
		"Centre: align must be left or right",
		"Break: pad must be a printable",
		"Float: a float would round",
		"Slice: []int is not",
		"Java: a time.Time needs a pattern in Go's notation",
		"Undated: a time.Time needs a pattern",
		"Dated: pattern is only for a time.Time",
		"Zeros: its padding could not be told from the number",
		"Point: point needs decimals",
		"Fine: its decimals do not fit",
		"Raw: notrim is only for text",
		"hidden: the struct has no such exported field" + record{}.hidden,
		"Deep: it is embedded through a pointer",
		"length must be from 11",
		`";" is not a line end`,
	} {
		mustFail(t, err, message)
	}
}

func TestLayoutNeedsAStructWithDistinctColumns(t *testing.T) {
	_, err := fixed.NewLayout[*row]()
	mustFail(t, err, "not a struct")
	_, err = fixed.NewLayout[one[int]]()
	mustFail(t, err, "no field has a tag")
	_, err = fixed.NewLayout[row](fixed.Columns(fixed.Column{Field: "Name", Length: 1}, fixed.Column{Field: "Name", Length: 1}))
	mustFail(t, err, "field Name has two columns")
}
