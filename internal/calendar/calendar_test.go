package calendar_test

import (
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/caravan/caravan/internal/calendar"
)

// New York's clocks go forward on 14 March 2027, and back on 7 November.
func TestEachDaysMinuteComesOnceThroughChangesOfTheClocks(t *testing.T) {
	for _, test := range []struct {
		expression, from  string
		included, reached []string
	}{
		{"30 2 * * *", "2027-03-13T00:00:00Z", []string{"13 07:30", "14 07:00", "15 06:30"}, []string{"13 07:30", "14 07:00", "15 06:30"}},
		{"30 1 * * *", "2027-11-06T00:00:00Z", []string{"06 05:30", "07 05:30", "07 06:30", "08 06:30"}, []string{"06 05:30", "07 05:30", "08 06:30"}},
		{"0 6 * * MON-FRI", "2027-03-12T12:00:00Z", []string{"15 10:00"}, []string{"15 10:00"}},
	} {
		c, err := calendar.Parse(test.expression, "America/New_York")
		if err != nil {
			t.Fatal(err)
		}
		start, _ := time.Parse(time.RFC3339, test.from)
		var included, reached []string
		for now := start; now.Sub(start) < 72*time.Hour; now = now.Add(time.Minute) {
			if c.Includes(now.Add(20 * time.Second)) {
				included = append(included, now.Format("02 15:04"))
			}
			if _, ok := c.Latest(now.Add(-time.Minute), now); ok {
				reached = append(reached, now.Format("02 15:04"))
			}
		}
		if !slices.Equal(included, test.included) || !slices.Equal(reached, test.reached) {
			t.Errorf("%s includes %v and reaches %v, in UTC", test.expression, included, reached)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, given := range map[string][2]string{
		"is not minute, hour": {"0 0 6 * * ?", "UTC"},
		"above maximum":       {"0 24 * * *", "UTC"},
		"no day that exists":  {"0 6 30 2 *", "UTC"},
		"name a time zone":    {"* * * * *", ""},
		"unknown time zone":   {"* * * * *", "America/Gotham"},
	} {
		if _, err := calendar.Parse(given[0], given[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %s", given, err, want)
		}
	}
}
