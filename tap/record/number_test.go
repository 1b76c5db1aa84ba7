package record

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestIntegersAreWrittenAsStrconvWritesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range int64(10_001) {
		for _, number := range []int64{n, n * 1e4, n*1e4 - 1, n * 10_001, int64(random.Uint64()) >> random.IntN(64)} {
			if got := string(appendInt([]byte("x"), number)); got != "x"+strconv.FormatInt(number, 10) {
				t.Fatalf("%d is written as %s", number, got)
			}
		}
	}
}
