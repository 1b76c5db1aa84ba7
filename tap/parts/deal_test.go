package parts

import (
	"math/rand/v2"
	"slices"
	"testing"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/raw"
)

func TestSharesCoverEachRangeOnceAndAreAboutEqual(t *testing.T) {
	for seed := range 60 {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		count, streams := 1+r.IntN(9), make([][]Work, 1+r.IntN(30))
		weights, total := make([]map[raw.Key]float64, len(streams)), 0.0
		for i := range streams {
			work := Work{IDs: []raw.Range{{}, {After: raw.KeyFor(-1), Through: raw.KeyFor(1000)}}[r.IntN(2)], Rest: 1}
			weights[i] = map[raw.Key]float64{work.IDs.Through: 1}
			for id := range r.IntN(2) * r.IntN(1000) {
				work.Steps = append(work.Steps, Step{raw.KeyFor(id), r.Float64()})
				weights[i][raw.KeyFor(id)] = work.Steps[id].Weight
			}
			streams[i], total = []Work{work}, total+work.weight()
		}

		loads := make([]float64, count)
		for i, shares := range Deal(streams, count) {
			whole := streams[i][0].IDs
			after := whole.After
			for _, share := range shares {
				Equal(t, true, len(share.Ranges) == 1 && share.Ranges[0].After == after)
				for id, weight := range weights[i] {
					isAbove := id.IsZero() || after.IsZero() || raw.Compare(id.Value(), after.Value()) > 0
					if through := share.Ranges[0].Through; isAbove && (through.IsZero() || (!id.IsZero() && raw.Compare(id.Value(), through.Value()) <= 0)) {
						loads[share.Part-1] += weight
					}
				}
				after = share.Ranges[0].Through
			}
			Equal(t, true, after == whole.Through)
		}
		Equal(t, true, slices.Max(loads) <= total/float64(count)+1)
	}
}
