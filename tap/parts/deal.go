package parts

import (
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/state"
)

// Work is a range to be scanned, weighed in bytes.
type Work struct {
	IDs raw.Range
	// Steps are the places where it may be cut, in order, each with the weight since the last.
	Steps []Step
	// Rest is the weight after the last step.
	Rest float64
}

// Step is the documents up to and including one.
type Step struct {
	Through raw.Key
	Weight  float64
}

func (w Work) weight() float64 {
	sum := w.Rest
	for _, step := range w.Steps {
		sum += step.Weight
	}
	return sum
}

// Deal lays the streams' work end to end, and gives each part an equal stretch of it.
// So a large collection is cut, and small ones are packed. It returns each stream's shares.
func Deal(streams [][]Work, count int) [][]state.Share {
	var total, passed float64
	for _, works := range streams {
		for _, work := range works {
			total += work.weight()
		}
	}
	// A step belongs to the part that holds its middle.
	partOf := func(weight float64) int {
		passed += weight
		return min(count, 1+int((passed-weight/2)/max(total, 1)*float64(count)))
	}
	all := make([][]state.Share, len(streams))
	for i, works := range streams {
		give := func(part int, ids raw.Range) {
			if last := len(all[i]) - 1; last < 0 || all[i][last].Part != part {
				all[i] = append(all[i], state.Share{Part: part})
			}
			share := &all[i][len(all[i])-1]
			share.Ranges = append(share.Ranges, ids)
		}
		for _, work := range works {
			left, part := work.IDs, 0
			var through raw.Key
			for _, step := range append(work.Steps, Step{Weight: work.Rest}) {
				next := partOf(step.Weight)
				if pieces := left.Split([]raw.Key{through}); part != 0 && next != part && len(pieces) == 2 {
					give(part, pieces[0])
					left = pieces[1]
				}
				part, through = next, step.Through
			}
			give(part, left)
		}
	}
	return all
}
