package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/verify"
)

const mirror = `{"replication_method": "LOG_BASED"}`

// verify returns the report on the first table, having checked the exit code against it.
func (l *load) verify() *verify.Table {
	l.t.Helper()
	if l.config["warehouse"] == nil {
		l.config["warehouse"] = Object{"url": l.table.Server.URL(), "schema": l.table.Schema}
	}
	ended := l.tap("--verify", "--format", "json")
	var report verify.Report
	if err := json.Unmarshal([]byte(ended.stdout), &report); err != nil {
		l.t.Fatal(err, ended.stderr)
	}
	Equal(l.t, report.Tables[0].Status == verify.StatusEqual, ended.exit == 0)
	return report.Tables[0]
}

// finds checks the differences, as the text report words them.
func (l *load) finds(differences ...string) *verify.Table {
	l.t.Helper()
	table := l.verify()
	Equal(l.t, "", table.Reason)
	Equal(l.t, differences, table.Differences())
	return table
}

func (l *load) repair() *Output {
	l.t.Helper()
	l.config["repair"] = true
	defer delete(l.config, "repair")
	return l.run()
}

// follow keeps a pipeline running, until the returned function is called. That saves its state.
func (l *load) follow() (stop func()) {
	l.config["follow"] = true
	tap, loader := l.command(l.state), l.loaderCommand()
	delete(l.config, "follow")
	var states strings.Builder
	loader.Stdout = &states
	startPiped(l.t, tap, loader)
	return func() {
		Check(l.t, tap.Process.Signal(syscall.SIGTERM))
		Check(l.t, tap.Wait())
		Check(l.t, loader.Wait())
		l.state = states.String()
	}
}

func TestEachDamageIsFoundAndMendedBesideWritersAndAPipeline(t *testing.T) {
	t.Parallel()
	for seed := range 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			l, r := newLoad(t, fast, mirror), NewRandom(seed)
			for id := range 20 {
				l.fill(100+id, 1, fmt.Sprintf(`"a": {"b": [%d, {"c": "VALUE"}]}`, id))
			}
			l.fill(1000, 200, `"n": 0`)
			l.run()
			ids := r.Perm(20)
			id := func(n int) string { return fmt.Sprint(100 + ids[n]) }
			l.source.Delete("c", `{"_id": `+id(0)+`}`)
			l.run()
			stopWriting, stopFollowing := l.write(seed, math.MaxInt), l.follow()
			l.finds()

			l.table.Exec(strings.NewReplacer("$0", id(0), "$1", id(1), "$2", id(2), "$3", id(3), "$4", id(4), "$5", id(5)).Replace(`
				update c set _sdc_deleted_at = null where object_id = '$0';
				delete from c where object_id = '$1';
				update c set _sdc_deleted_at = now() where object_id = '$2';
				update c set document = jsonb_set(document, '{a,b,1,c}', '"VALUF"') where object_id = '$3';
				update c set document = other.document from c other where (c.object_id, other.object_id) in (('$4', '$5'), ('$5', '$4'));
				insert into c (object_id) values ('never "there"')`))
			keys := func(texts ...string) string {
				slices.Sort(texts)
				return `"` + strings.Join(texts, `", "`) + `"`
			}
			damage := []string{"2 missing: " + keys(id(1), id(2)), "2 extra: " + keys(id(0), `never \"there\"`), "3 different in document: " + keys(id(3), id(4), id(5))}
			l.finds(damage...)
			text := l.tap("--verify")
			Contains(t, text.stdout, damage...)
			Lacks(t, text.stdout+text.stderr, "VALU")
			if saved := l.state; seed == 0 {
				l.state = ""
				l.finds(damage...)
				l.state = saved
			}

			stopFollowing()
			if seed == 0 { // the other repair runs beside the writer
				stopWriting()
				l.run()
				Equal(t, 7, len(l.repair().Records()))
			} else {
				Contains(t, l.repair().Log, "repaired 7 of")
			}
			stopWriting()
			l.run()
			l.table.Mirrors(l.source, "c")
			Equal(t, int64(0), l.finds().OnTheirWay)
		})
	}
}

func TestOddDocumentsRaiseNoFalseAlarm(t *testing.T) {
	t.Parallel()
	const maps = `{"hash_key": "key", "collections": {"c": {"hash_fields": ["k1"], "filter": {"k2": {"$not": {"$type": "bool"}}}}},
		"stream_maps": {"c": {"at": "datetime.datetime.now()", "luck": "rand()", "op": "operation_type", "short": "object_id[:3]"}}}`
	for i, config := range []string{`{}`, `{"json_mode": "relaxed"}`, `{"json_mode": "canonical"}`, inferred, maps} {
		for _, loader := range []string{stock, fast} {
			t.Run(fmt.Sprint(i, " ", loader), func(t *testing.T) {
				l, r := newLoad(t, loader, mirror), NewRandom(i)
				l.set(config)
				user := "zoned_" + l.table.Schema
				l.table.Exec("create role " + user + " superuser login; alter role " + user + " set timezone = 'America/St_Johns'")
				l.table.Config["user"] = user
				l.config["warehouse"] = Object{"url": strings.Replace(l.table.Server.URL(), "postgres@", user+"@", 1), "schema": l.table.Schema}
				l.source.Insert("c", `{"_id": "1", "when": {"$date": "2023-11-05T04:00:00Z"}, "n": 1.7976931348623157e308}`,
					`{"_id": 1, "when": {"$date": "9999-12-31T23:59:59.999Z"}, "n": {"$numberDecimal": "-1.000E-6170"}}`,
					`{"_id": {"a": 1.5}, "when": {"$date": {"$numberLong": "-62135596800000"}}, "n": 5e-324}`)
				for range 200 {
					// An id that is there already is left as it is. target-postgres cannot load the NULs that canonical JSON keeps.
					document := append(bson.D{{Key: "_id", Value: r.ID()}}, r.Document(3, i != 2 || loader == fast)...)
					if text, _ := bson.MarshalExtJSON(document, true, false); i != 2 || loader == fast || !strings.Contains(string(text), `\u0000`) {
						_, _ = l.source.Collection("c").InsertOne(t.Context(), document)
					}
				}
				l.run()
				table := l.finds()
				Equal(t, true, table.Rows > 100 && table.OnTheirWay == 0)
				if config == maps {
					Contains(t, table.Notes[0], "clock", "at, luck, op")
					l.table.Exec(`update c set short = 'x' where object_id = '1'`)
					l.finds(`1 different in short: "1"`)
				}
			})
		}
	}
}

func TestIncrementalTellsWhatItNeverSeesFromLostInserts(t *testing.T) {
	eachLoader(t, `{}`, func(t *testing.T, l *load) {
		l.config["batch_config"] = Object{"encoding": Object{"format": "jsonl"}, "storage": Object{"root": t.TempDir()}}
		l.source.Insert("c", `{"_id": {"$oid": "100000000000000000000001"}}`, `{"_id": {"$oid": "200000000000000000000002"}}`,
			`{"_id": {"$oid": "300000000000000000000003"}}`, `{"_id": {"$oid": "400000000000000000000004"}}`)
		l.run()
		l.source.Update("c", `{"_id": {"$oid": "100000000000000000000001"}}`, `{"$set": {"n": 1}}`)
		l.source.Delete("c", `{"_id": {"$oid": "200000000000000000000002"}}`)
		l.table.Exec(`delete from c where object_id like '4%'`)
		l.source.Insert("c", `{"_id": {"$oid": "500000000000000000000005"}}`)
		Equal(t, int64(1), l.finds(`1 missing (lost inserts): "400000000000000000000004"`, `1 extra (deletes, which INCREMENTAL never sees): "200000000000000000000002"`,
			`1 different in document (edits that INCREMENTAL does not see, or changes to the table): "100000000000000000000001"`).OnTheirWay)
		l.repair()
		l.table.Mirrors(l.source, "c")
	})
}

func TestAFullTableThatHasChangedSinceItsRunIsNotDamaged(t *testing.T) {
	l := newLoad(t, fast, `{"replication_method": "FULL_TABLE"}`)
	l.fill(0, 3, `"n": 0`)
	l.run()
	l.source.Update("c", `{"_id": 0}`, `{"$inc": {"n": 1}}`)
	l.source.Delete("c", `{"_id": 1}`)
	l.table.Exec(`update c set namespace = null where object_id = '2'`)
	Equal(t, int64(2), l.finds(`1 different in namespace: "2"`).OnTheirWay)
}

func TestAFieldThatWaitsForItsColumnIsOnItsWay(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"LOG_BASED", "INCREMENTAL", "FULL_TABLE"} {
		t.Run(method, func(t *testing.T) {
			l := newLoad(t, fast, inferred)
			l.config["replication_method"] = method
			l.fill(0, 2, `"n": 0`)
			l.run()
			l.fill(2, 1, `"n": 0, "later": 1`)
			l.run()
			l.table.Exec(`update c set n = 0.1 where object_id = '0'`)
			found := l.verify()
			Equal(t, []int64{1, 1}, []int64{found.Different.Count, found.OnTheirWay})
			if out := l.repair(); method != "FULL_TABLE" {
				Equal(t, []string{"0", "2"}, out.Column("object_id"))
			}
			l.finds()
		})
	}
}

func TestWhatCannotBeComparedIsNeverEqual(t *testing.T) {
	t.Parallel()
	l := newLoadFrom(t, ownSmallOplog(t), fast, mirror)
	l.tap("--verify").fails(2, "needs the warehouse setting")
	l.source.Fill("c", 0, 3000, 1000)
	Contains(t, l.verify().Reason, "has no table c", "warehouse.schema")
	l.run()
	l.finds()

	right := l.config["warehouse"]
	l.config["warehouse"] = Object{"url": l.table.Server.URL(), "schema": "other"}
	Contains(t, l.verify().Reason, "in the schema other", "one of that name is in")
	l.config["repair"] = true
	l.tap().fails(1, "repair", "in the schema other")
	delete(l.config, "repair")

	l.config["warehouse"] = Object{"url": "postgres://nobody:PASSWORD@" + l.table.Server.Address + "/postgres"}
	refused := l.tap("--verify")
	refused.fails(1, "cannot connect to the warehouse")
	Lacks(t, refused.stderr, "PASSWORD")

	l.config["warehouse"] = Object{"url": l.table.Server.URL(), "schema": l.table.Schema + "_cut"}
	l.table.Exec(fmt.Sprintf(`create schema %s_cut; create view %[1]s_cut.c as
		select * from c where case when object_id = '2000' then pg_terminate_backend(pg_backend_pid()) else true end`, l.table.Schema))
	Contains(t, l.verify().Reason, "terminating connection")

	l.config["warehouse"] = right
	l.set(`{"json_mode": "canonical"}`)
	Contains(t, l.verify().Reason, "new snapshot")
	l.set(`{"json_mode": "plain"}`)
	l.source.RollOplog()
	Contains(t, l.verify().Reason, "its bookmark cannot resume")

	l.state = ""
	l.set(`{"log_based_key": "replication_key"}`)
	Contains(t, l.verify().Reason, "audit trail")
}

func TestARunTellsHowFarBehindItWas(t *testing.T) {
	l := newLoad(t, fast, mirror)
	l.fill(0, 1, `"n": 0`)
	l.run()
	time.Sleep(2 * time.Second)
	l.fill(1, 1, `"n": 0`)
	var report struct {
		OK     bool
		Checks []struct {
			Lag float64 `json:"lag_seconds"`
		}
	}
	Check(t, json.Unmarshal([]byte(l.tap("--check", "--format", "json").ok().stdout), &report))
	Equal(t, true, report.OK && report.Checks[len(report.Checks)-1].Lag >= 2)
	log := l.run().Log
	Contains(t, log, `"metric":"replication_lag_at_start"`, `"metric":"oplog_margin"`)
	Lacks(t, log, `"replication_lag_at_start","value":0.`, `"replication_lag_at_start","value":1.`)
}

func TestRepairDeletesWhatItSafelyCan(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*load){
		"not in a table that cannot mark deletes": func(l *load) {
			l.table.Config["add_record_metadata"], l.table.Config["activate_version"] = false, false
			l.run()
			l.source.Delete("c", `{"n": 1}`)
			Contains(l.t, l.repair().Log, "1 of those cannot be repaired")
			l.table.Has(`select count(document) from c`, "2")
		},
		"in a run that reads it whole": func(l *load) {
			l.run()
			l.source.Delete("c", `{"n": 1}`)
			l.state = ""
			l.repair()
			l.table.Mirrors(l.source, "c")
		},
		"from start_date on": func(l *load) {
			l.run()
			l.source.Delete("c", `{}`)
			l.set(`{"start_date": "2020-01-01"}`)
			l.repair()
			l.table.Has(`select document->'n' from c where _sdc_deleted_at is null`, "0")
		},
		"of a dropped collection": func(l *load) {
			l.set(mirror)
			l.discover(func(*singer.Entry) {})
			l.run()
			l.source.Command(`{"drop": "c"}`)
			l.repair()
			l.finds()
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoad(t, fast, `{}`)
			l.config["warehouse"] = Object{"url": l.table.Server.URL(), "schema": l.table.Schema}
			l.source.Insert("c", `{"_id": {"$oid": "100000000000000000000000"}, "n": 0}`, `{"_id": {"$oid": "600000000000000000000000"}, "n": 1}`)
			test(l)
		})
	}
}

func TestDeclaredColumnsRaiseNoFalseAlarm(t *testing.T) {
	eachLoader(t, `{"document_layout": "flat"}`, func(_ *testing.T, l *load) {
		l.table.Config["use_copy"] = true
		l.fill(0, 1, `"time": "10:00:00.500", "any": true, "list": ["a"], "id": "0A1B2C3D-0000-0000-0000-000000000000"`)
		l.fill(1, 1, `"time": "10:00:00", "any": 1e21`)
		l.discover(declaring(`{"time": {"type": "string", "format": "time"}, "any": {}, "list": {"type": "array", "items": {"type": "string"}},
			"id": {"type": "string", "format": "uuid"}}`))
		l.run()
		l.finds()
	})
}
