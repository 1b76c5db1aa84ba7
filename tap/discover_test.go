package tap_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func TestTheCatalogAndMessagesKeepTheirForm(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "prefix": "Shop"}`)
	p.Insert("Users", `{"_id": {"$oid": "`+someID+`"}, "name": "Ada"}`)
	var catalog strings.Builder
	Check(t, p.discover().Write(&catalog))
	messages := p.run().Stdout
	p.Delete("Users", `{}`)
	messages += p.run().Stdout

	steady := func(text string) string {
		for pattern, stand := range map[string]string{
			`"db\d+"`: `"shop"`, `"82[0-9A-F]+"`: `"<token>"`, `"\d{4}-[-0-9T:.]+\+00:00"`: `"<time>"`,
			`"\d{10}\.\d+"`: `"<cluster time>"`, `:\d{10,}`: `:1`, `"[0-9a-f]{32}"`: `"<uuid>"`,
		} {
			text = regexp.MustCompile(pattern).ReplaceAllString(text, stand)
		}
		return text
	}
	Golden(t, "../testdata/catalog.json", steady(catalog.String()))
	lines := slices.DeleteFunc(strings.SplitAfter(messages, "\n"), func(line string) bool { return strings.Contains(line, `"STATE"`) })
	Golden(t, "../testdata/messages.jsonl", steady(strings.Join(lines, "")+string(p.state)+"\n"))
}

func TestFiltersChooseCollections(t *testing.T) {
	p := setup(t, `{}`)
	for _, name := range []string{"Orders", "orders_2024", "orders_tmp", "a+b(", "users"} {
		p.Fill(name, 0, 1, 0)
	}
	for config, want := range map[string][]string{
		`{"filter_collections": ["ORDERS", "a+b("]}`:                              {"orders", "a+b("},
		`{"filter_collections": ["orders.*"], "exclude_collections": [".*_TMP"]}`: {"orders", "orders_2024"},
	} {
		Equal(t, want, streamIDs(p.fork(config).discover()))
	}
	Contains(t, p.fork(`{"filter_collections": ["users", "order"]}`).run().Log, `"order" matches no collection; the nearest is "Orders"`)
	p.fork(`{"exclude_collections": ["*_tmp"]}`).fails("neither a collection nor a regular expression")
	p.fork(`{"filter_collections": ["none"]}`).fails("leave no collection")
	p.fork(`{"collections": {"usres": {"exclude_fields": "a"}}}`).fails(`"usres" matches no collection`, `"users"`)
	p.fork(`{"stream_maps": {"usres": "__NULL__"}}`).fails(`"usres" matches no stream`, `"users"`)
	p.fork(`{"database": "nowhere"}`).fails(`database "nowhere" is missing or has no collections`)

	p.entry("users")
	p.set(`{"exclude_collections": ["o.*", "a.*"]}`)
	Equal(t, 1, len(p.run().Of("SCHEMA")))
}

func TestTheCatalogDecidesEachStream(t *testing.T) {
	p := setup(t, `{}`)
	for _, name := range []string{"off", "entry", "metadata", "trail"} {
		p.Insert(name, `{"_id": 1, "public": 1, "secret": "hidden"}`)
	}
	p.deselect("off")
	p.entry("entry").ReplicationMethod = "full_table"
	p.entry("metadata").Metadata[0].Choices.ReplicationMethod = "log-based"
	p.entry("trail").ReplicationMethod, p.entry("trail").Metadata[0].Choices.KeyProperties = "LOG_BASED", singer.Names{"replication_key"}
	p.deselect("entry", "properties", "document", "properties", "secret")
	p.deselect("metadata", "properties", "document")
	p.deselect("metadata", "properties", "namespace", "properties", "database")
	p.deselect("trail", "properties", "document", "properties", "secret")
	p.deselect("trail", "properties", "object_id")

	out := p.run()
	Lacks(t, out.Stdout, "hidden", `"off"`)
	Equal(t, []string{"FULL_TABLE", "LOG_BASED"}, []string{p.bookmark("entry", "method").Str, p.bookmark("metadata", "method").Str})
	Equal(t, []string{`{"_id":1,"public":1}`}, p.target.Live("entry"))
	row := p.target.Tables["metadata"]["1"].Record
	Equal(t, []string{"cluster_time", "namespace", "object_id", "operation_type", "replication_key"}, slices.Sorted(maps.Keys(row)))
	Equal[any](t, Object{"collection": "metadata"}, row["namespace"])
	Equal[any](t, "1", p.target.Tables["trail"]["id|1"].Record["object_id"])

	p.entry("entry").ReplicationMethod = "sometimes"
	p.fails("stream entry", `"sometimes"`)
}

func TestSeveralDatabases(t *testing.T) {
	p := setup(t, logBased)
	other := NewDatabase(t, p.Cluster)
	p.Fill("users", 0, 1, 0)
	p.Fill("orders", 0, 1, 0)
	other.Fill("users", 1, 2, 0)
	p.set(fmt.Sprintf(`{"database": null, "databases": [%q, "[d]%s", "none*"]}`, p.Name(), other.Name()[1:]))
	Contains(t, p.run().Log, `"none*" matches no database`)
	other.Delete("users", `{"_id": 1}`)
	p.run()
	Equal(t, other.Documents("users", `{}`), p.target.Live(other.Name()+"_users"))
	Equal(t, p.Documents("users", `{}`), p.target.Live(p.Name()+"_users"))
	Equal(t, p.Documents("orders", `{}`), p.target.Live(p.Name()+"_orders"))
}

func (p *pipeline) tables() []string { return slices.Sorted(maps.Keys(p.target.Tables)) }

func TestANewCollectionNeverRenamesOrStopsAnother(t *testing.T) {
	p := setup(t, `{"stream_maps": {"aliased": {"__alias__": "people"}}}`)
	for i, name := range []string{"audit-log", "Users", "app.users", "app.events.v2", "заказы", "aliased"} {
		p.Fill(name, i, 1, 0)
	}
	p.run()
	Equal(t, []string{"app_events_v2", "app_users", "audit_log", "people", "users", "zakazy"}, p.tables())

	for i, name := range []string{"error-log", "users", "app_users", "people"} {
		p.Fill(name, 10+i, 1, 0)
	}
	p.catalog = p.discover()
	out := p.run()
	Equal(t, 4, len(out.Records()))
	Contains(t, out.Log, "stream_name", "full refresh")
	Equal(t, 10, len(p.tables()))
	for collection, table := range map[string]string{"error-log": "error_log", "Users": "users", "app.users": "app_users", "aliased": "people"} {
		Equal(t, p.Documents(collection, `{}`), p.target.Live(table))
	}
	p.catalog = nil
	p.emits()

	p.set(`{"stream_maps": null, "collections": {"*": {"stream_name": "same"}}}`)
	p.fails("would both load the table")
}

func TestAStreamWithABookmarkKeepsItsName(t *testing.T) {
	p := setup(t, `{}`)
	p.insertID(idAt(0))
	p.Rename("c", "audit-log")
	p.state = []byte(`{"bookmarks": {"audit-log": {"replication_key": "replication_key", "replication_key_value": "2020-01-01"}}}`)
	Contains(t, p.run().Log, `keeps the name "audit-log"`, `"audit_log"`, "stream_name", "full refresh")
	p.Fill("error-log", 0, 1, 0)
	p.emits("0")
	Equal(t, []string{"audit-log", "error_log"}, p.tables())
}
