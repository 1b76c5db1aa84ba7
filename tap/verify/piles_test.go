package verify

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cespare/xxhash/v2"

	. "tap-mongodb/singer/singertest"
)

func TestPilesGiveEachKeyOnceWithAllItsValues(t *testing.T) {
	r, want, got := rand.New(rand.NewPCG(1, 1)), map[string]int{}, map[string]int{}
	var p piles
	defer p.close()
	for range 100_000 {
		key, size := fmt.Sprint(r.IntN(30_000)), 1+r.IntN(20)
		if byte(xxhash.Sum64String(key)) == 0 { // this pile must be dealt again
			size = 30_000
		}
		want[key] += size
		Check(t, p.add([]byte(key), make([]byte, size)))
	}
	Check(t, p.groups(func(key []byte, values [][]byte) error {
		Equal(t, 0, got[string(key)])
		for _, value := range values {
			got[string(key)] += len(value)
		}
		return nil
	}))
	Equal(t, want, got)
}
