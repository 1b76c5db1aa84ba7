package tap_test

import (
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
)

func (p *pipeline) createViews() {
	p.Insert("orders", `{"_id": 1, "at": 1, "items": ["a", "a", "b"]}`, `{"_id": 2, "at": 2, "items": ["c"]}`)
	p.Command(`{"create": "plain", "viewOn": "orders", "pipeline": []}`)
	p.Command(`{"create": "repeats", "viewOn": "orders", "pipeline": [{"$unwind": "$items"}]}`)
	p.Command(`{"create": "lacks", "viewOn": "orders", "pipeline": [{"$unwind": "$items"}, {"$project": {"_id": 0}}]}`)
	p.Command(`{"create": "series", "timeseries": {"timeField": "at"}}`)
	p.measure("2024-01-01")
	p.measure("2024-01-01")
}

func (p *pipeline) measure(day string) {
	p.Insert("series", `{"_id": 1, "at": {"$date": "`+day+`T00:00:00Z"}}`)
}

var views = []string{"plain", "repeats", "lacks", "series"}

func TestNoRowOfAViewOrTimeSeriesIsLostToTheKey(t *testing.T) {
	eachMethod(t, func(t *testing.T, p *pipeline) {
		p.createViews()
		explained := strings.Contains(p.mirrors(views...).Log, "reading it whole")
		Equal(t, p.bookmark("orders", "method").Str != "FULL_TABLE", explained)
		if p.target.Tables["plain"]["1"] == nil {
			t.Fatal("a unique _id is not its row's object_id")
		}
		p.Insert("orders", `{"_id": 3, "items": ["d", "d"]}`)
		p.measure("2024-01-02")
		p.mirrors(views...)
	})
}

func TestAViewIsSweptUnlessThatIsSwitchedOff(t *testing.T) {
	p := setup(t, logBased)
	p.createViews()
	p.run()
	p.Update("orders", `{}`, `{"$pop": {"items": -1}}`)
	p.mirrors(views...)
	Equal(t, 0, len(p.fork(`{"replication_method": "INCREMENTAL", "emit_activate_version_messages": false}`).run().Of("ACTIVATE_VERSION")))
}

func TestAReplicationKeyMakesViewsIncremental(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "exclude_collections": "orders", "collections": {"*": {"replication_key": "at"}}}`)
	p.createViews()
	p.mirrors(views...)
	p.emits()
	p.Insert("orders", `{"_id": 3, "at": 3, "items": ["d", "d"]}`)
	p.measure("2024-01-02")
	Equal(t, 1+2+2+1, len(p.mirrors(views...).Records()))
	p.Update("orders", `{"_id": 2}`, `{"$set": {"at": 4}}`)
	p.mirrors("plain", "repeats")
}
