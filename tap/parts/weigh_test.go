package parts

import (
	"context"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

// endless is a collection that is too long to walk, with a sample of the ids from 0 on. Half are in the range.
type endless struct{ Reader }

func (endless) Size(context.Context) (bytes, documents int64) { return 1e13, 1e10 }

func (endless) SampleRanges(_ context.Context, _ []raw.Range, count int) (points []source.Point, err error) {
	for id := range count {
		points = append(points, source.Point{ID: raw.KeyFor(id), Range: 2*id/count - 1})
	}
	return points, nil
}

func TestWhatIsLeftOfAVeryLongCollectionIsCutByASample(t *testing.T) {
	works, err := Weigh(t.Context(), []*Unread{{Reader: endless{}, Ranges: []raw.Range{{After: raw.KeyFor(999)}}, Partial: true}}, 2, 1)
	Check(t, err)
	cut := Deal(works, 2)[0][0].Ranges[0].Through.Value()
	Equal(t, true, cut.Type == bson.TypeInt32 && cut.Int32() >= 1499 && cut.Int32() <= 1500)
}
