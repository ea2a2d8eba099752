package simple_test

import (
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata" // for systems without zone files

	"pgregory.net/rapid"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/simple"
)

func TestDatePatternsFollowJavasRules(t *testing.T) {
	cases := map[string]any{}
	for pattern, want := range map[string]string{
		"yyyy-MM-dd'T'HH:mm:ss.SSSXXX":    "2024-03-09T00:05:07.042-05:00",
		"y yy yyy yyyyy":                  "2024 24 2024 02024",
		"M MM MMM MMMM MMMMM L LLL":       "3 03 Mar March March 3 Mar",
		"d ddd D F u E EEEE":              "9 009 69 2 6 Sat Saturday",
		"H k K h hh a":                    "0 24 0 12 12 AM",
		"m s S SSSSSS":                    "5 7 42 000042",
		"z Z X XX":                        "EST -0500 -05 -0500",
		"'Jan' 2006-01-02 15 'Mon PM' _2": "Jan 2006-01-02 15 Mon PM _2",
		"h 'o''clock' '' yyyy年":           "12 o'clock ' 2024年",
	} {
		cases["${date:header.when:"+pattern+"}"] = want
	}
	wantValues(t, sample(), cases)
}

func TestDateSourcesOffsetsAndZones(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // it is midnight on 1 January 2000, UTC
		wantValues(t, sample(), map[string]any{
			"${date:now:yyyyMMdd HH}":                             time.Now().Format("20060102 15"),
			"${date:millis+1s}":                                   time.Now().UnixMilli() + 1000,
			"${date:header.when}":                                 posted,
			"${date:body.posted+1d:dd}":                           "10",
			"${date:header.Last-Modified-1h:HH:mmX}":              "09:00Z",
			"${date-with-timezone:now-24h:UTC:yyyyMMdd}":          "19991231",
			"${date-with-timezone:now+1h30m-500:UTC:HH:mm:ss.S}":  "01:29:59.500",
			"${date-with-timezone:now:America/New_York:dd HH z}":  "31 19 EST",
			"${date-with-timezone:now:GMT+8:HH:mm z}":             "08:00 GMT+08:00",
			"${date-with-timezone:now:GMT-03:30:HH:mm}":           "20:30",
			"${date-with-timezone:now:GMT+0545:HH:mm}":            "05:45",
			"${date-with-timezone:file:UTC:yyyy-MM-dd HH:mm}":     "2024-03-09 05:05",
			"${date-with-timezone:exchangeProperty.p:UTC:yyyy.S}": "1970.7",
			"${date-with-timezone:now:UTC:HH < 12 ? 'am' : 'pm'}": "am",
		})
	})
}

func TestDatesAgreeWithPackageTime(t *testing.T) {
	template, err := simple.Compile("${date:body:EEE d MMM yyyy DDD HH h:mm:ss.SSS a XXX}", env)
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarters of an hour"))
		instant := time.UnixMilli(rapid.Int64Range(-1e12, 1e13).Draw(t, "milliseconds")).In(zone)
		want := instant.Format("Mon 2 Jan 2006 002 15 3:04:05.000 PM Z07:00")
		if got, err := template.Evaluate(caravan.NewExchange(instant)); got != want {
			t.Fatalf("got %q with error %v, want %q", got, err, want)
		}
	})
}
