package tap_test

import (
	"fmt"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
)

func (p *pipeline) refuses(config string, parts ...string) {
	p.t.Helper()
	Equal(p.t, "", p.fork(config).fails(parts...).Stdout)
}

func TestALookalikeInAFilterIsRefusedUnlessTheFieldHoldsItsType(t *testing.T) {
	p := setup(t, `{"collections": {"c": {"filter": {"at": {"$gte": "2024-01-01T00:00:00Z"}}}}}`)
	p.Fill("c", 0, 500, 0)
	p.Update("c", `{}`, `{"$set": {"at": {"$date": "2024-02-01T00:00:00Z"}}}`)
	p.Update("c", `{"_id": 250}`, `{"$set": {"rare": 7}}`)
	p.refuses(logBased, `write {"$date": "2024-01-01T00:00:00Z"}`)
	p.refuses(`{"collections": {"c": {"filter": "{rare: '7'}"}}}`, "write 7")
	report, err := p.check()
	Contains(t, fmt.Sprint(report, err), "FAIL", "holds dates and no text")
	p.Update("c", `{"_id": 250}`, `{"$set": {"at": "2024-03-01"}}`)
	p.emits("250")
}

func TestAMaskThatNearlyMatchesIsRefused(t *testing.T) {
	p := setup(t, `{"hash_key": "pepper"}`)
	p.Insert("users", `{"Email": 1, "customer": [{"email": 1}], "line1": 1}`)
	p.Insert("other", `{"lines": 1}`)
	for path, meant := range map[string]string{"email": "Email", "customer.emial": "customer.email", "document.Email": "Email"} {
		for _, list := range []string{"exclude_fields", "hash_fields", "include_fields"} {
			p.refuses(fmt.Sprintf(`{"collections": {"*": {%q: [%q]}}}`, list, path), "nearly matches "+meant)
		}
	}
	p.refuses(`{"exclude_collections": ["usres"]}`, `nearly matches "users"`)
	log := p.fork(`{"collections": {"*": {"exclude_fields": ["line2", "email", "Email", "customer.0.email"]}}}`).run().Log
	Equal(t, 2, strings.Count(log, "matches no field"))
}

func TestAViewOfAMaskedCollectionNeedsItsOwnEntry(t *testing.T) {
	p := setup(t, `{}`)
	p.Insert("users", `{"_id": 1, "pw": "MARK"}`)
	p.Insert("orders", `{"_id": 1}`)
	p.Command(`{"create": "plain", "viewOn": "users", "pipeline": []}`)
	for name, definition := range map[string]string{
		"chain": `"plain", "pipeline": [{"$set": {"copy": "$pw"}}]`,
		"union": `"orders", "pipeline": [{"$unionWith": "users"}]`,
		"facet": `"orders", "pipeline": [{"$facet": {"a": [{"$lookup": {"from": "orders", "as": "b", "pipeline": [{"$unionWith": {"coll": "plain"}}]}}]}}]`,
		"graph": `"orders", "pipeline": [{"$graphLookup": {"from": "users", "startWith": 1, "connectFromField": "a", "connectToField": "_id", "as": "b"}}]`,
	} {
		p.Command(fmt.Sprintf(`{"create": %q, "viewOn": %s}`, name, definition))
		only := p.fork(fmt.Sprintf(`{"filter_collections": [%q]}`, name))
		only.refuses(`{"collections": {"users": {"exclude_fields": "pw"}}}`, "reads users", name+": {}")
		only.fork(fmt.Sprintf(`{"collections": {"users": {"exclude_fields": "pw"}, %q: {}}}`, name)).run()
		only.fork(`{}`).run()
	}
	p.refuses(`{"filter_collections": "users,plain", "stream_maps": {"users": {"document": null}}}`, "reads users")
	p.set(`{"collections": {"*": {"exclude_fields": "pw"}}}`)
	p.refuses(`{"filter_collections": "chain"}`, "could load in plain")
	Lacks(t, p.fork(`{"filter_collections": "plain,union"}`).run().Stdout, "MARK")
}

func TestAViewWhoseDefinitionIsHiddenFailsClosed(t *testing.T) {
	t.Parallel()
	p := secure(t, `{}`)
	p.Command(`{"create": "v", "viewOn": "c", "pipeline": []}`)
	p.Admin(`{"createRole": "$DB", "roles": [], "privileges": [{"resource": {"db": "$DB", "collection": "c"}, "actions": ["find"]},
		{"resource": {"db": "$DB", "collection": "v"}, "actions": ["find"]}]}`)
	p.Admin(`{"updateUser": "$DB", "roles": ["$DB"]}`)
	p.run()
	p.refuses(`{"collections": {"c": {"exclude_fields": "pw"}}}`, "listCollections")
}

func TestEncryptionMetadataIsNoStream(t *testing.T) {
	p := setup(t, `{}`)
	p.Fill("c", 0, 1, 0)
	p.Command(`{"create": "enxcol_.c.ecoc"}`)
	Equal(t, []string{"c"}, streamIDs(p.discover()))
}
