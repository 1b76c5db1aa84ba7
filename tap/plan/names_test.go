package plan

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/table"
	. "tap-mongodb/tap/taptest"
)

func namesOf(collections ...string) []string {
	claims := make([]claim, len(collections))
	for i, name := range collections {
		claims[i] = claim{full: name, qualified: name}
	}
	return assignNames(claims)
}

func TestNamesSurviveSQLTargets(t *testing.T) {
	Equal(t, []string{"audit_log", "app_events_v2", "order_lines", "grosse", "zakazy", "2024"}, namesOf("audit-log", "app.events.v2", "Order Lines", "größe", "заказы", "2024"))
	Equal(t, []string{"users" + suffix("Users"), "users", "app_users" + suffix("app.users"), "app_users"}, namesOf("Users", "users", "app.users", "app_users"))
}

func TestNoTwoStreamsShareATableAndNoneIsRenamed(t *testing.T) {
	random := NewRandom(1)
	for range 1000 {
		var claims []claim
		for range 8 {
			var name string
			for range 1 + random.IntN(3) {
				name += Pick(random, "a", "b", "A", "-", "_", ".", "0", "😀", strings.Repeat("é", 30))
			}
			if !slices.ContainsFunc(claims, func(c claim) bool { return c.full == name }) {
				claims = append(claims, claim{full: name, qualified: name})
			}
			if random.IntN(2) == 0 {
				continue
			}
			// A run: its streams have bookmarks from now on.
			tables := map[string]bool{"": true}
			for i, name := range assignNames(claims) {
				if tables[conformed(name)] || len(name) > table.MaxNameBytes || unsafeInName.MatchString(name) || cmp.Or(claims[i].fixed, name) != name {
					t.Fatalf("%q became %q", claims, assignNames(claims))
				}
				tables[conformed(name)], claims[i].fixed = true, name
			}
		}
	}
}
