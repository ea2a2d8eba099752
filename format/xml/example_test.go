package xml_test

import (
	"context"
	"fmt"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/format/xml"
)

type Payment struct {
	Name  string `xml:"name"`
	Cents int64  `xml:"cents"`
}

func ExampleFormat_Elements() {
	payments := xml.Of[Payment]().Elements("payment")

	ex := caravan.NewExchange(`<all>
<payment><name>Al</name><cents>1250</cents></payment>
<payment><name>Bo</name><cents>12.50</cents></payment>
</all>`)
	_ = payments.Split(context.Background(), ex, func(part caravan.Part) bool {
		fmt.Println(part.Body, part.Err)
		return true
	})
	// Output:
	// {Al 1250} <nil>
	// <payment><name>Bo</name><cents>12.50</cents></payment> the body, record 2, line 3, column 37: <cents> has a value that is not a whole number of its field's type
}

func ExampleElements() {
	ex := caravan.NewExchange(`<Document xmlns="urn:pay"><PmtInf><Tx>1</Tx></PmtInf></Document>`)
	_ = xml.Elements("PmtInf/Tx").Split(context.Background(), ex, func(part caravan.Part) bool {
		fmt.Println(part.Body)
		return true
	})
	// Output: <Tx xmlns="urn:pay">1</Tx>
}

func ExampleFormat_Marshal() {
	ex := caravan.NewExchange([]Payment{{"Al", 1250}})
	_ = xml.Of[Payment](xml.Root("all"), xml.Indent("  ")).Marshal(context.Background(), ex)
	document, _ := caravan.BodyAs[string](ex)
	fmt.Print(document)
	// Output:
	// <?xml version="1.0" encoding="UTF-8"?>
	// <all>
	//   <Payment>
	//     <name>Al</name>
	//     <cents>1250</cents>
	//   </Payment>
	// </all>
}
