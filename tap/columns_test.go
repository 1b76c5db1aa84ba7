package tap_test

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

// scanAndEvent returns the record of a document as a scan gives it, having
// checked that an insert and an update give the same columns.
func (p *pipeline) scanAndEvent(document string) Object {
	p.t.Helper()
	p.set(logBased)
	p.Insert("c", document)
	records := p.run().Records()
	p.Delete("c", `{}`)
	p.run()
	p.Insert("c", document)
	records = append(records, p.run().Records()...)
	p.Update("c", `{}`, `{"$set": {"passing": 1}}`)
	p.Update("c", `{}`, `{"$unset": {"passing": 1}}`)
	records = append(records, p.run().Records()...)
	Equal(p.t, 3, len(records))
	for _, record := range records {
		for _, name := range []string{"replication_key", "operation_type", "cluster_time", "namespace", "namespace__database"} {
			delete(record, name)
		}
		Equal(p.t, records[0], record)
	}
	return records[0]
}

func (p *pipeline) declare(properties string) {
	entry := p.entry("c")
	columns := entry.Schema.Properties()
	for _, property := range singer.Members([]byte(properties)) {
		columns.Set(property.Name, property.Value)
	}
	entry.Schema = entry.Schema.WithProperties(columns)
}

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte("pepper"))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func TestExtendedJSONKeepsTypes(t *testing.T) {
	p := setup(t, `{"json_mode": "canonical"}`)
	const document = `{"_id": {"$numberInt": "1"}, "n": {"$numberLong": "2"}, "at": {"$date": {"$numberLong": "1000"}}, "nul": "\u0000"}`
	Equal(t, JSON(document), p.scanAndEvent(document)["document"])
	p.set(`{"json_mode": "relaxed"}`)
	Equal(t, JSON(`{"_id": 1, "n": 2, "at": {"$date": "1970-01-01T00:00:01Z"}, "nul": "␀"}`), p.emits("1").Records()[0]["document"])
}

func TestFieldListsAndHashes(t *testing.T) {
	p := setup(t, `{"hash_key": "pepper", "collections": {
		"c": {"include_fields": ["user", "items.sku", "items.card"], "hash_fields": ["user.emails", "items.card"]},
		"*": {"exclude_fields": "user.password"}}}`)
	record := p.scanAndEvent(`{"_id": 1, "other": 1, "user": {"name": "Ada", "password": "x", "emails": ["a@x", null]}, "items": [{"sku": 1, "card": 42, "cost": 2}, 7]}`)
	Equal(t, JSON(fmt.Sprintf(`{"_id": 1, "user": {"name": "Ada", "emails": [%q, null]}, "items": [{"sku": 1, "card": %q}]}`, hashOf("a@x"), hashOf("42"))), record["document"])
}

func TestAHiddenValueAppearsNowhere(t *testing.T) {
	t.Parallel()
	const paths = `["secret", "list.secret", "nested.secret"]`
	for name, hide := range map[string]func(*pipeline){
		"excluded": func(p *pipeline) { p.set(`{"collections": {"c": {"exclude_fields": ` + paths + `}}}`) },
		"hashed": func(p *pipeline) {
			p.set(`{"hash_key": "pepper", "collections": {"c": {"hash_fields": ` + paths + `}}}`)
		},
		"left out": func(p *pipeline) { p.set(`{"collections": {"c": {"include_fields": ["open", "list.open"]}}}`) },
		"deselected": func(p *pipeline) {
			p.deselect("c", "properties", "document", "properties", "secret")
			p.deselect("c", "properties", "document", "properties", "list", "items", "properties", "secret")
			p.deselect("c", "properties", "document", "properties", "nested", "properties", "secret")
		},
		"document deselected": func(p *pipeline) { p.deselect("c", "properties", "document") },
		"flat": func(p *pipeline) {
			p.set(`{"document_layout": "flat", "infer_schema": true, "collections": {"c": {"exclude_fields": ["list.secret", "nested.secret"]}}}`)
			p.deselect("c", "properties", "secret")
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, audit)
			p.set(`{"event_fields": ["update_description", "raw_event", "document_key"]}`)
			p.Insert("c", `{"_id": 1, "open": 1, "secret": "MARK\u0000", "list": [{"secret": "MARK", "open": 1}], "nested.secret": "MARK"}`)
			if p.AtLeast(6) {
				p.Command(`{"collMod": "c", "changeStreamPreAndPostImages": {"enabled": true}}`)
				p.set(`{"event_fields": ["update_description", "raw_event", "document_key", "document_before"], "full_document": "post_image"}`)
			}
			hide(p)
			first := p.run()
			for _, update := range []string{
				`{"$set": {"secret": {"key": "MARK"}, "list.0.secret": "MARK2", "open": 2}}`, `{"$set": {"secret.MARK": "MARK2"}, "$unset": {"secret.key": 1}}`,
				`{"$push": {"list": {"secret": "MARK"}}}`, `{"$set": {"nested": {"secret": ["MARK"]}}}`, `{"$set": {"list": [[{"secret": "MARK"}]]}}`,
			} {
				p.Update("c", `{}`, update)
			}
			p.Replace("c", `{}`, `{"secret": 5, "nested": [{"secret": "MARK"}]}`)
			p.Delete("c", `{}`)
			second := p.run()
			Equal(t, 7, len(second.Records()))
			Lacks(t, first.Stdout+first.Log+second.Stdout+second.Log, "MARK")
		})
	}
}

func TestAFilterKeepsTheTargetEqualToItsMatches(t *testing.T) {
	t.Parallel()
	const filter = `{"at": {"$gte": {"$date": "2020-01-01T00:00:00Z"}}, "address.city": {"$regex": "^O"}, "$expr": {"$ne": ["$off", true]}}`
	const inside, outside = `"at": {"$date": "2021-01-01T00:00:00Z"}, "address": {"city": "Oslo"}`, `"at": 1, "note": "OUTSIDE"`
	for _, mode := range []string{"lookup", "post_image"} {
		t.Run(mode, func(t *testing.T) {
			p := setup(t, `{"replication_method": "LOG_BASED", "collections": {"c": {"filter": `+filter+`}}}`)
			p.Insert("c", `{"_id": 1, `+inside+`}`, `{"_id": 2, `+inside+`}`, `{"_id": 3, `+outside+`}`, `{"_id": 4, `+inside+`}`)
			p.set(`{"event_fields": "raw_event"}`)
			if mode == "post_image" && p.AtLeast(6) {
				p.Command(`{"collMod": "c", "changeStreamPreAndPostImages": {"enabled": true}}`)
				p.set(`{"full_document": "post_image", "event_fields": ["raw_event", "document_before"]}`)
			}
			p.emits("1", "2", "4")
			p.Update("c", `{"_id": 1}`, `{"$set": {"off": true, "note": "OUTSIDE"}}`)
			p.Replace("c", `{"_id": 2}`, `{`+outside+`}`)
			p.Replace("c", `{"_id": 3}`, `{`+inside+`}`)
			p.Insert("c", `{"_id": 5, `+outside+`}`, `{"_id": 6, `+inside+`}`)
			out := p.emits("1", "2", "3", "6")
			Lacks(t, out.Stdout, "OUTSIDE")
			Equal(t, p.Documents("c", filter), p.target.Live("c"))

			incremental := p.fork(`{"replication_method": "INCREMENTAL"}`)
			incremental.emits("3", "4", "6")
			incremental.emits()
			for _, each := range []*pipeline{p, incremental} {
				each.set(`{"collections": null}`)
				Contains(t, each.mirrors("c").Log, "new snapshot")
			}
		})
	}
}

func TestANewExclusionCleansOldRows(t *testing.T) {
	eachMethod(t, func(t *testing.T, p *pipeline) {
		p.Insert("c", `{"_id": 1, "secret": 1}`)
		p.run()
		p.set(`{"collections": {"c": {"exclude_fields": ["secret"]}}}`)
		p.run()
		Equal(t, []string{`{"_id":1}`}, p.target.Live("c"))
	})
}

func TestDeclaredFieldsBecomeColumns(t *testing.T) {
	p := setup(t, `{"document_layout": "flat"}`)
	p.Command(`{"create": "c"}`)
	p.fails("the flat layout needs fields")
	p.declare(`{"_id": {"type": "string"}, "age": {"type": ["integer", "null"]}, "count": {"type": "integer"}, "price": {"type": "number"},
		"at": {"type": "string", "format": "date-time"}, "far": {"type": "string", "format": "date-time"}, "absent": {"type": "boolean"}, "any": {},
		"day": {"type": "string", "format": "date"}, "uuid": {"type": "string", "format": "uuid"},
		"tags": {"type": "array", "items": {"type": "string"}}, "address": {"type": "object", "properties": {"zip": {"type": "integer"}}}}`)
	record := p.scanAndEvent(`{"_id": {"$oid": "` + someID + `"}, "age": "old", "count": 5.0, "price": {"$numberDecimal": "1.50"}, "any": [1],
		"at": {"$date": "2024-01-02T03:04:05Z"}, "far": {"$date": {"$numberLong": "253402300800000"}}, "tags": ["a", 1], "address": {"zip": 1},
		"undeclared": 1, "namespace": "mine", "day": {"$date": "2024-01-02T03:04:05Z"}, "uuid": "n/a"}`)
	Equal(t, JSON(`{"object_id": "`+someID+`", "_id": "`+someID+`", "age": null, "count": 5, "price": 1.50, "any": [1], "absent": null, "day": "2024-01-02", "uuid": null,
		"at": "2024-01-02T03:04:05+00:00", "far": null, "tags": null, "address": {"zip": 1},
		"_overflow": {"age": "old", "far": "+010000-01-01T00:00:00+00:00", "tags": ["a", 1], "namespace": "mine", "uuid": "n/a"}}`), any(record))
	Contains(t, p.run().Stdout, `"absent":{"type":["boolean","null"]}`)
}

func TestInferredColumnsLoseNoValue(t *testing.T) {
	p := setup(t, `{"document_layout": "flat", "infer_schema": true}`)
	p.Insert("c", `{"_id": 1, "n": 1, "x": 1, "Name": "a", "name": "b", "a.b": 1, "object_id": 7, "none": null}`,
		`{"_id": 2, "n": 2, "x": 0.5, "name": "c"}`, `{"_id": 3, "n": "three", "at": {"$date": "2024-01-02T03:04:05Z"}, "list": []}`)
	columns := p.entry("c").Schema.Properties()
	Equal(t, []string{"_id", "Name", "a_b", "at", "field_object_id", "list", "n", "n__text", "name_", "x", "_overflow"},
		strings.Split(regexp.MustCompile(`name_\w+`).ReplaceAllString(strings.Join(columns.Names()[2:13], " "), "name_"), " "))
	Equal(t, p.catalog, p.discover())

	p.Insert("c", `{"_id": 4, "later": true}`)
	var overflows []any
	for _, record := range p.run().Records() {
		overflows = append(overflows, record["_overflow"])
	}
	Equal(t, JSON(`[null, null, null, null]`), any(overflows))
	p.Insert("c", `{"_id": 5, "x": "text", "latest": true, "none": null}`)
	Equal(t, JSON(`{"x": "text", "latest": true}`), p.run().Records()[0]["_overflow"])
}

func TestStreamMapsOverObjectIDsDatesAndDeletes(t *testing.T) {
	p := setup(t, `{"stream_map_config": {"salt": "!"}, "stream_maps": {"c": {"__alias__": "people", "__filter__": "document.age > 17", "__else__": "__NULL__",
		"email": "md5(document['email'] + config['salt'])", "year": "int(document.at.year)", "ref": "str(document.ref)"}}}`)
	record := p.scanAndEvent(`{"_id": 1, "age": 30, "email": "a@x", "at": {"$date": "2024-01-02T03:04:05Z"}, "ref": {"$oid": "` + someID + `"}}`)
	Equal(t, Object{"object_id": "1", "email": fmt.Sprintf("%x", md5.Sum([]byte("a@x!"))), "year": json.Number("2024"), "ref": someID}, record)

	p.Insert("c", `{"_id": 2, "age": 3}`, `{"_id": 3}`)
	p.Delete("c", `{"_id": 1}`)
	deleted := p.emits("1").Records()[0]
	Equal(t, nil, deleted["email"])
	Equal(t, []string{}, p.target.Live("people"))
}

func TestAStreamMapCannotBeUndoneByOtherColumns(t *testing.T) {
	p := setup(t, `{"replication_method": "LOG_BASED", "document_layout": "flat", "infer_schema": true, "stream_maps": {"c": {"pin": null}}}`)
	p.Insert("c", `{"_id": 1, "pin": "a"}`, `{"_id": 2, "pin": "b"}`, `{"_id": 3, "pin": {"odd": "MARK"}, "xmin": 1}`)
	out := p.run()
	Lacks(t, out.Stdout, "MARK")
	p.Insert("c", `{"_id": 4, "pin": ["MARK"], "other": 1}`)
	out = p.run()
	Equal(t, JSON(`{"other": 1}`), out.Records()[0]["_overflow"])
	Lacks(t, out.Stdout+p.run().Stdout, "MARK")
	p.fork(`{"event_fields": "update_description"}`).fails("update_description would still hold", "exclude_fields")

	Equal(t, 0, len(p.fork(`{"stream_maps": {"c": {"__key_properties__": ["replication_key"]}}}`).run().Of("ACTIVATE_VERSION")))
	p.fork(`{"stream_maps": {"c": {"hash": "md5(_.get('none'))", "__key_properties__": ["hash"]}}}`).fails("the key hash is null", "object_id")
}

func TestFlatteningOverObjectIDsAndDates(t *testing.T) {
	p := setup(t, `{"flattening_enabled": true, "flattening_max_depth": 1}`)
	record := p.scanAndEvent(`{"_id": {"$oid": "` + someID + `"}, "at": {"$date": "2024-01-02T03:04:05Z"}}`)
	Equal(t, Object{"object_id": someID, "namespace__collection": "c", "document": `{"_id":"` + someID + `","at":"2024-01-02T03:04:05+00:00"}`}, record)
}

func TestALineTooLongForMeltanoIsNamed(t *testing.T) {
	p := setup(t, `{}`)
	p.Insert("c", bson.M{"_id": "huge", "text": strings.Repeat("\x01", 15<<20)})
	Contains(t, p.run().Log, `_id "huge"`, "elt.buffer_size")
}

func TestAMapDoesNotAddDecimalsAsText(t *testing.T) {
	p := setup(t, `{"stream_maps": {"c": {"sum": "document.price + document.tax"}}}`)
	p.Insert("c", `{"price": {"$numberDecimal": "1.50"}, "tax": {"$numberDecimal": "0.25"}}`)
	p.fails("Decimal128", "float(")
}
