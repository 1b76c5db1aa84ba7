package tap

import (
	"maps"
	"slices"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func TestNoTwoStreamsShareATable(t *testing.T) {
	Equal(t, []string{"user_events", "order_events", "events", "shop-users"},
		distinctNames([]string{"user-events", "order-events", "events", "shop-users"}, make([]string, 4)))
	random := NewRandom(1)
	for range 3000 {
		unique := map[string]bool{}
		for range 6 {
			var id string
			for range 1 + random.IntN(4) {
				id += Pick(random, "a", "b", "A", "-", "_", strings.Repeat("é", 20))
			}
			unique[id] = true
		}
		ids := slices.Sorted(maps.Keys(unique))
		tables := map[string]bool{"": true}
		for _, name := range distinctNames(ids, make([]string, len(ids))) {
			table := tableOf(name)
			if tables[table] || len(table) > maxTableBytes {
				t.Fatalf("%q became %q", ids, distinctNames(ids, make([]string, len(ids))))
			}
			tables[table] = true
		}
	}
}
