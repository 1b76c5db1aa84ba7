package record_test

import (
	"testing"
	"time"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/record"
)

func TestTheEncoderTellsADecimal128FromText(t *testing.T) {
	encoder := newEncoder(&record.Format{}, "document")
	_, err := encoder.Append(nil, &record.Row{Document: marshal(t, `{"zip": "42", "items": [{"price": {"$numberDecimal": "9.50"}}]}`)}, time.Time{})
	Check(t, err)
	Equal(t, []bool{true, false}, []bool{encoder.HoldsDecimal("9.50"), encoder.HoldsDecimal("42")})

	_, err = encoder.Append(nil, &record.Row{}, time.Time{})
	Check(t, err)
	Equal(t, false, encoder.HoldsDecimal("9.50"))
}
