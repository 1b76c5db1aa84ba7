package spelling_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"tap-mongodb/singer/spelling"

	. "tap-mongodb/singer/singertest"
)

func TestATypedDateIsReadRightOrRefusedAsAmbiguous(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		moment := time.Unix(random.Int64N(4e9), 0).UTC()
		ambiguous := moment.Day() <= 12 && moment.Day() != int(moment.Month())
		for layout, yearIsLast := range map[string]bool{
			"2006/01/02": false, "2006/1/2 15:04:05": false, "2006.01.02": false, "20060102": false, "2 Jan 2006": false, "02-Jan-2006": false,
			"2 January 2006": false, "January 2, 2006": false, "Jan 2 2006": false, "Jan 2, 2006 3:04:05 PM": false, "Mon, 02 Jan 2006 15:04:05 GMT": false,
			"02.01.2006": true, "2.1.2006 15:04": true, "01/02/2006": true, "2/1/2006": true, "02-01-2006": true,
		} {
			text := moment.Format(layout)
			want, err := time.Parse(layout, text)
			Check(t, err)
			got, err := spelling.ParseDate(text)
			if (err != nil) != (yearIsLast && ambiguous) || (err == nil && !got.Equal(want)) {
				t.Fatalf("%s gave %v, %v", text, got, err)
			}
		}
	}
}

func TestADateThatNeedsAGuessIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "01/02/2024", "15/01/24", "1.2.3", "2024", "2024-01", "Jan 2024", "15 Jan", "1705276800", "yesterday", "31.02.2024", "2024-13-01",
		"2024-01-15 10:00:00 EST", "15 Jan 2024 10:00 CET", "2024-01-15 and more", "8265A4F2C1000000012B0229296E04",
	} {
		if got, err := spelling.ParseDate(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
