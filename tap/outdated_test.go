package tap_test

import (
	"testing"

	. "tap-mongodb/singer/singertest"
)

func TestEverySettingThatChangesRowsTakesANewSnapshot(t *testing.T) {
	t.Parallel()
	set := func(config string) func(*pipeline) { return func(p *pipeline) { p.set(config) } }
	const salted = `"stream_maps": {"c": {"h": "md5(config['salt'] + object_id)"}}`
	for name, c := range map[string]struct {
		before string
		change func(*pipeline)
	}{
		"a new stream map":    {`{}`, set(`{"stream_maps": {"c": {"document": "{'_id': document._id}"}}}`)},
		"a changed map":       {`{"stream_maps": {"c": {"n": "1"}}}`, set(`{"stream_maps": {"c": {"n": "2"}}}`)},
		"a map's config":      {`{"stream_map_config": {"salt": "a"}, ` + salted + `}`, set(`{"stream_map_config": {"salt": "b"}}`)},
		"an alias":            {`{}`, set(`{"stream_maps": {"c": {"__alias__": "d"}}}`)},
		"flattening":          {`{}`, set(`{"flattening_enabled": true, "flattening_max_depth": 1}`)},
		"keep_nul":            {`{}`, set(`{"keep_nul": true}`)},
		"clamped dates":       {`{}`, set(`{"datetime_conversion": "datetime_clamp"}`)},
		"a reselected column": {`{}`, func(p *pipeline) { p.deselect("c", "properties", "namespace") }},
		"uuidRepresentation": {`{}`, func(p *pipeline) {
			p.config["mongodb_connection_string"] = p.Cluster.URI + "&uuidRepresentation=javaLegacy"
		}},
		"a declared type": {`{"document_layout": "flat"}`, func(p *pipeline) { p.declare(`{"a": {"type": "string"}}`) }},
	} {
		for _, method := range []string{"INCREMENTAL", "LOG_BASED"} {
			t.Run(name+"/"+method, func(t *testing.T) {
				p := setup(t, c.before)
				p.config["replication_method"] = method
				p.Insert("c", `{"_id": 1, "a": "text"}`)
				p.declare(`{"a": {"type": "integer"}}`)
				p.run()
				c.change(p)
				Contains(t, p.emits("1").Log, "new snapshot")
				p.emits()
			})
		}
	}
}

func TestSettingsThatAreOnlyRespeltTakeNoSnapshot(t *testing.T) {
	p := setup(t, `{"document_layout": "flat", "stream_maps": {"c": {"x": "1", "b": null}}, "datetime_conversion": "datetime"}`)
	p.Insert("c", `{"_id": 1, "a": 1}`)
	p.declare(`{"a": {"type": ["integer", "null"]}, "b": {}}`)
	p.run()
	p.set(`{"stream_maps": {"c": {"b": "__NULL__", "x": " 1"}}, "stream_map_config": {"unused": 1}, "datetime_conversion": null, "max_parallelism": 1}`)
	p.declare(`{"a": {"description": "A number.", "type": ["null", "integer"]}}`)
	p.emits()
}

func TestAMirrorThatSkippedEventsIsReloadedWhenItTakesThem(t *testing.T) {
	t.Parallel()
	for name, narrow := range map[string]string{
		"operation_types":        `["insert", "update"]`,
		"change_stream_pipeline": `[{"$match": {"operationType": "insert"}}]`,
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, logBased)
			p.Fill("c", 0, 3, 0)
			p.run()
			p.set(`{"` + name + `": ` + narrow + `}`)
			p.Delete("c", `{"_id": 1}`)
			p.Fill("c", 3, 1, 0)
			p.emits("3")
			p.set(`{"` + name + `": null}`)
			p.mirrors("c")
		})
	}
}

func TestADocumentThatStopsPassingAMapsFilterIsDeleted(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "event_fields": "raw_event", "stream_maps": {"c": {"__filter__": "document.open"}}}`)
	p.Insert("c", `{"_id": 1, "open": true}`, `{"_id": 2, "open": true}`)
	p.run()
	p.Update("c", `{"_id": 1}`, `{"$set": {"open": false, "note": "OUTSIDE"}}`)
	p.Insert("c", `{"_id": 3, "open": false}`)
	Lacks(t, p.emits("1").Stdout, "OUTSIDE")
	Equal(t, p.Documents("c", `{"open": true}`), p.target.Live("c"))
}
