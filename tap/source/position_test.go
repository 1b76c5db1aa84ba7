package source

import (
	"fmt"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
)

func token(t *testing.T, seconds, increment int, version, rest string) LogPosition {
	position, err := ParseToken(fmt.Sprintf("82%08x%08x%s%s", seconds, increment, version, rest))
	Check(t, err)
	Equal(t, bson.Timestamp{T: uint32(seconds), I: uint32(increment)}, position.Time)
	return position
}

func TestPositionsFollowTheOrderOfTheStream(t *testing.T) {
	var stream []LogPosition
	for at := range 6 {
		mark, first, second := token(t, 1+at/2, at%2, "2B04", "2900"), token(t, 1+at/2, at%2, "2B04", "2C01"), token(t, 1+at/2, at%2, "2B04", "2C02")
		stream = append(stream, mark, first, second, LogPosition{Time: mark.Time})
	}
	for i, p := range stream {
		for j, q := range stream {
			Equal(t, stream[max(i, j)], p.Advance(q))
			Equal(t, i < j, p.Earlier(q))
			if q.Token != "" {
				Equal(t, j <= i, p.Covers(q))
				if j > i && q.Time.Before(p.Start()) {
					t.Fatalf("a stream started for %v would miss %v", p, q)
				}
			}
		}
	}
}

func TestTokensOfAnotherVersionAreReplayed(t *testing.T) {
	older, newer := token(t, 5, 1, "2B02", "2C09"), token(t, 5, 1, "2B04", "2C01")
	Equal(t, []bool{false, false}, []bool{older.Covers(newer), newer.Covers(older)})
}

func FuzzToken(f *testing.F) {
	for _, seed := range []string{"82691E3EFE000000012B0429296E1404", "015e0a8b1b0000000401000000040000406b", "82", "691e3efe0c5d2a7b4f1a9c33"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		p, errP := ParseToken(a)
		q, errQ := ParseToken(b)
		if errP == nil && errQ == nil && (!slices.Contains([]LogPosition{p, q}, p.Advance(q)) || (p.Covers(q) && p.Earlier(q))) {
			t.Fatalf("%v and %v have no order", p, q)
		}
	})
}
