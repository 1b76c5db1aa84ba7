package main

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

var lives = flag.Int("lives", 6, "how many applications TestAnApplicationsLife lives through")

// An application changes its fields while its users change their masks. Once the
// runs have settled, the rows must give back the documents, and no masked value.
func TestAnApplicationsLife(t *testing.T) {
	t.Parallel()
	for seed := range *lives {
		loader := []string{stock, fast, fast}[seed%3]
		t.Run(fmt.Sprint(seed, " into ", loader), func(t *testing.T) {
			a := &application{load: newLoad(t, loader, inferred), random: NewRandom(seed), hidden: map[string]string{}, beganAsObject: map[string]bool{}}
			a.set(Pick(a.random, `{}`, nested, nested))
			a.set([]string{`{}`, `{}`, `{"replication_method": "FULL_TABLE"}`, `{"replication_method": "INCREMENTAL"}`}[seed%4])
			if seed%2 == 1 || seed%6 == 0 {
				a.config["batch_config"] = Object{"encoding": Object{"format": "jsonl"}, "storage": Object{"root": t.TempDir()}}
			}
			a.fill(0, 20, `"at": 0`)
			for range map[string]int{stock: 4, fast: 12}[loader] {
				for range 4 {
					a.evolve()
				}
				if a.changeMasks(); a.state != "" && a.random.IntN(4) == 0 {
					a.refresh()
				} else {
					a.run()
				}
				a.run()
				a.check()
			}
		})
	}
}

type application struct {
	*load
	random Random
	fields []string
	// beganAsObject has every field that there has ever been.
	beganAsObject map[string]bool
	// hidden says how each masked field is: by a setting's name, or "select".
	hidden map[string]string
	clock  int
}

func (a *application) value(field string, depth int) any {
	switch r := a.random; r.IntN(8 - 2*depth) {
	case 0:
		return "of " + field + "."
	case 1:
		return r.IntN(100)
	case 2:
		return Pick[any](r, 7.49, int64(1)<<60, Doc(`{"$numberDecimal": "0.10"}`), true)
	case 3:
		return time.UnixMilli(r.Int64N(2e12))
	case 4:
		return bson.A{"of " + field + ".", 1}
	default:
		return bson.D{{Key: "inner", Value: "of " + field + "."}, {Key: Pick(r, "x", "y z"), Value: a.value(field, depth+1)}}
	}
}

func (a *application) update(ids bson.M, operator, field string, value any) {
	a.clock++
	a.source.Update("c", bson.M{"_id": ids}, bson.M{operator: bson.M{field: value}, "$max": bson.M{"at": a.clock}})
}

// steady gives an object the same types inside as every other.
func steady(field string, value any) (_ any, isObject bool) {
	if _, isObject = value.(bson.D); isObject {
		value = bson.D{{Key: "inner", Value: "of " + field + "."}, {Key: "x", Value: 1}, {Key: "y z", Value: true}}
	}
	return value, isObject
}

// evolve leaves each field's oldest value alone, since that is all that a full refresh has to go by.
func (a *application) evolve() {
	r := a.random
	switch step := r.IntN(6); {
	case step < 2 || len(a.fields) == 0:
		name := fmt.Sprint(Pick(r, "f", "größe ", "a-b"), a.clock)
		if len(a.fields) > 0 && step == 0 {
			if _, wasUsed := a.beganAsObject[strings.ToUpper(a.fields[0])]; !wasUsed {
				name = strings.ToUpper(a.fields[0])
			}
		}
		value, isObject := steady(name, a.value(name, 0))
		a.beganAsObject[name] = isObject
		a.fields = append(a.fields, name)
		a.update(bson.M{"$lte": 1 + r.IntN(19)}, "$set", name, value)
	case step < 5:
		field := Pick(r, a.fields...)
		ids, value := bson.M{"$gt": 10 + r.IntN(9)}, a.value(field, 1)
		if !a.beganAsObject[field] { // or these would be the oldest values of the fields inside it
			value, _ = steady(field, value)
		}
		a.update(ids, "$set", field, value)
	default:
		at := r.IntN(len(a.fields))
		a.update(bson.M{"$gte": 0}, "$unset", a.fields[at], 1)
		delete(a.hidden, a.fields[at])
		a.fields = slices.Delete(a.fields, at, at+1)
	}
}

func (a *application) changeMasks() {
	if len(a.fields) > 0 && a.random.IntN(2) == 0 {
		a.hidden[Pick(a.random, a.fields...)] = Pick(a.random, "exclude_fields", "hash_fields", "select", "")
	}
	rule := Object{"replication_key": "at", "exclude_fields": []string{}, "hash_fields": []string{}}
	for _, field := range slices.Sorted(maps.Keys(a.hidden)) {
		if list, isSetting := rule[a.hidden[field]].([]string); isSetting {
			rule[a.hidden[field]] = append(list, field)
		}
	}
	a.config["collections"] = Object{"c": rule}
	a.discover(selecting(func(string) bool { return true }))
	paths := gjson.Get(a.catalog, "streams.0.schema.properties").Map()
	a.discover(selecting(func(column string) bool { return a.hidden[paths[column].Get("x-inferred-from.0").Str] != "select" }))
}

// check compares the leaves of each document with those of its row, by path.
func (a *application) check() {
	a.t.Helper()
	want, got := map[string]string{}, map[string]string{}
	for _, document := range a.source.Documents("c", `{}`) {
		for field, value := range gjson.Parse(document).Map() {
			if path := gjson.Get(document, "_id").Raw + "/" + field; a.hidden[field] == "" {
				a.addLeaves(want, path, value)
			}
		}
	}
	columns := gjson.Get(a.state, "bookmarks.c.table.inferred").Map()
	for _, row := range a.table.Rows(`select jsonb_strip_nulls(to_jsonb(c)) from c where _sdc_deleted_at is null`) {
		for name, value := range gjson.Parse(row).Map() {
			path := []string{name}
			if words := columns[name].Array(); len(words) > 1 {
				path = nil
				for _, word := range words[1:] {
					path = append(path, word.Str)
				}
			}
			isOwn := slices.Contains([]string{"replication_key", "object_id", "operation_type", "cluster_time"}, name) ||
				strings.HasPrefix(name, "_sdc_") || strings.HasPrefix(name, "namespace")
			if !isOwn && a.hidden[path[0]] != "hash_fields" {
				a.addLeaves(got, gjson.Get(row, "object_id").Str+"/"+strings.Join(path, "/"), value)
			}
		}
	}
	Equal(a.t, want, got)
	for field, how := range a.hidden {
		if how != "" {
			a.holdsNowhere("of " + field + ".")
		}
	}
}

func (a *application) addLeaves(leaves map[string]string, path string, value gjson.Result) {
	if value.IsObject() {
		for name, inner := range value.Map() {
			a.addLeaves(leaves, path+"/"+name, inner)
		}
		return
	}
	if _, twice := leaves[path]; twice {
		a.t.Errorf("%s is in two columns", path)
	}
	leaves[path] = Fingerprint(JSON(value.Raw))
	if moment, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(value.Str, "+00:00")); err == nil {
		leaves[path] = moment.String()
	} else if value.String() == "0.10" || value.Num == 0.1 {
		leaves[path] = "the decimal"
	}
}
