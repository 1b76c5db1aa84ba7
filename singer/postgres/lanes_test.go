package postgres

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "tap-mongodb/singer/singertest"
)

func TestTheLatestStateWhoseRowsAreCommittedIsPrinted(t *testing.T) {
	for seed := range 200 {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		var out strings.Builder
		c := &checkpoints{out: &out}
		var open []int64
		// waitsFor holds the transactions that were open at each state.
		var waitsFor [][]int64
		for range 100 {
			switch action := r.IntN(3); {
			case action == 0:
				open = append(open, c.opened())
			case action == 1 && len(open) > 0:
				i := r.IntN(len(open))
				Check(t, c.committed(open[i]))
				open = slices.Delete(open, i, i+1)
			default:
				Check(t, c.add([]byte(strconv.Itoa(len(waitsFor)))))
				waitsFor = append(waitsFor, slices.Clone(open))
			}
			want := "none"
			for n, transactions := range waitsFor {
				if !slices.ContainsFunc(transactions, func(each int64) bool { return slices.Contains(open, each) }) {
					want = strconv.Itoa(n)
				}
			}
			printed := strings.Fields("none " + out.String())
			Equal(t, want, printed[len(printed)-1])
		}
	}
}

// gatedApplier commits one transaction for each value that it is sent.
type gatedApplier chan error

func (g gatedApplier) apply(ctx context.Context, _ []step) error {
	select {
	case err := <-g:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func gatedLanes(t *testing.T, count int) (context.Context, *lanes, gatedApplier, *strings.Builder) {
	ctx, fail := context.WithCancelCause(t.Context())
	gate, out := make(gatedApplier), &strings.Builder{}
	return ctx, startLanes(ctx, fail, slices.Repeat([]applier{gate}, count), &checkpoints{out: out}), gate, out
}

func TestRowsLingerBrieflyWhileTheirLaneIsIdleAndLongerWhileItIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, l, _, _ := gatedLanes(t, 1)
		lane, start := l.all[0], time.Now()
		for _, wait := range []time.Duration{linger, maxLinger} {
			l.transaction(lane, start)
			Check(t, l.sealDue(ctx, start.Add(wait-1)))
			Equal(t, false, lane.open == nil)
			Check(t, l.sealDue(ctx, start.Add(wait)))
			Equal(t, true, lane.open == nil)
		}
	})
}

func TestReadingWaitsWhileTooManyBytesAreOnTheirWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, l, gate, _ := gatedLanes(t, 4)
		sealed := make(chan error, len(l.all))
		go func() {
			for _, lane := range l.all {
				l.transaction(lane, time.Now()).bytes = inFlightBytes / 2
				sealed <- l.sealIfFull(ctx, lane)
			}
		}()
		for want := 2; want <= 4; want++ {
			synctest.Wait()
			Equal(t, want, len(sealed))
			gate <- nil
		}
	})
}

func TestAFailedTransactionHoldsBackEveryLaterState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, l, gate, out := gatedLanes(t, 1)
		failure := errors.New("refused")
		go func() { gate <- nil; gate <- failure }()
		for n, want := range []error{nil, failure} {
			l.transaction(l.all[0], time.Now()).bytes = 1
			Check(t, l.checkpoints.add([]byte(strconv.Itoa(n))))
			Equal(t, true, errors.Is(l.drain(ctx), want))
		}
		Equal(t, "0\n", out.String())
	})
}

func TestCopyIsTriedLessOftenWhileItFails(t *testing.T) {
	for succeeds, want := range map[bool]int{true: 1000, false: 7} {
		var odds copyOdds
		tries := 0
		for range 1000 {
			if odds.due() {
				tries++
				odds.record(succeeds)
			}
		}
		Equal(t, want, tries)
	}
}
