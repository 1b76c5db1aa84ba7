package tap_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

// idAt returns a new ObjectId from a clock that is off by this much.
func idAt(offset time.Duration) bson.ObjectID {
	id := bson.NewObjectID()
	binary.BigEndian.PutUint32(id[:], uint32(time.Now().Add(offset).Unix()))
	return id
}

func (p *pipeline) insertID(id any) { p.Insert("c", bson.M{"_id": id}) }

func TestIncrementalEmitsOnlyWhatIsNew(t *testing.T) {
	p := setup(t, `{}`)
	first, second := idAt(-time.Hour), idAt(0)
	p.insertID(first)
	out := p.emits(first.Hex())
	key := first.Timestamp().Format("2006-01-02T15:04:05+00:00|") + first.Hex()
	Equal(t, []string{key, key}, append(out.Column("replication_key"), p.bookmark("c", "replication_key_value").Str))
	p.insertID(second)
	p.emits(second.Hex())
	p.emits()
}

func TestALateInsertArrivesAndThenNothingDoes(t *testing.T) {
	t.Parallel()
	random := NewRandom(1)
	uuid := func(first byte) any { return bson.Binary{Subtype: 4, Data: append([]byte{first}, random.Bytes(15)...)} }
	for name, ids := range map[string][]any{
		"a clock 30 s behind": {idAt(-time.Hour), idAt(0), idAt(-30 * time.Second)},
		"a UUID":              {uuid(1), uuid(200), uuid(100)},
		"a string":            {"a", "z", "m"},
		"an integer":          {1, 9, 5},
		"a double":            {0.5, 9.5, 5.5},
		"an object":           {bson.M{"a": 1}, bson.M{"a": 9}, bson.M{"a": 5}},
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, `{}`)
			p.insertID(ids[0])
			p.insertID(ids[1])
			p.run()
			p.emits()
			p.insertID(ids[2])
			if log := p.mirrors("c").Log; name == "a UUID" {
				Contains(t, log, "reading all binData ids again", "LOG_BASED", "replication_key")
			}
			p.emits()
		})
	}
}

func TestAnInsertThatCommitsAfterTheRunArrives(t *testing.T) {
	p := setup(t, `{}`)
	p.insertID(idAt(-time.Second))
	Check(t, p.Transaction(func(ctx context.Context) error {
		_, err := p.Collection("c").InsertOne(ctx, bson.M{"_id": idAt(0)})
		p.insertID(idAt(0))
		p.run()
		return err
	}))
	p.mirrors("c")
}

func TestAStrayIDHidesNothing(t *testing.T) {
	t.Parallel()
	for name, stray := range map[string]any{"two hours ahead": idAt(2 * time.Hour), "a date": time.Now(), "MaxKey": bson.MaxKey{}} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, `{}`)
			p.insertID(stray)
			p.run()
			for range 100 {
				p.insertID(idAt(0))
			}
			p.mirrors("c")
			p.emits()
		})
	}
}

func TestTheWindowIsBounded(t *testing.T) {
	p := setup(t, `{"late_insert_window_seconds": 60}`)
	late, recent := idAt(-30*time.Second), idAt(0)
	p.insertID(idAt(-time.Hour))
	p.insertID(recent)
	p.Fill("numbers", 0, 12000, 0)
	p.Delete("numbers", `{"_id": 11000}`)
	p.run()
	size := len(p.state)
	p.insertID(late)
	p.emits(late.Hex(), recent.Hex())
	p.Fill("numbers", 11000, 1, 0)
	Equal(t, true, len(p.mirrors("numbers").Records()) < 10001/50)
	if len(p.state) > size+20 || size > 2800 {
		t.Fatalf("the state is not small: %s", p.state)
	}
}

func TestSkewedInsertersLoseNothing(t *testing.T) {
	p := setup(t, `{}`)
	p.insertID(idAt(0))
	var inserters sync.WaitGroup
	for seed, skew := range []time.Duration{0, -9 * time.Minute, -40 * time.Second, 3 * time.Second, time.Hour} {
		inserters.Go(func() {
			random := NewRandom(seed)
			for range 60 {
				id := Pick[any](random, idAt(skew), idAt(skew), idAt(skew), bson.Binary{Subtype: 4, Data: random.Bytes(16)}, fmt.Sprintf("k%x", random.Bytes(6)))
				time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
				p.insertID(id)
			}
		})
	}
	done := make(chan struct{})
	go func() { inserters.Wait(); close(done) }()
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		p.run()
	}
	p.target.Mirrors(t, p.Database, "c")
	p.emits()
}

func TestStartDateBoundsOnlyObjectIDs(t *testing.T) {
	p := setup(t, `{}`)
	p.config["start_date"] = time.Now().Add(-time.Minute).Format(time.RFC3339)
	p.insertID(idAt(-time.Hour))
	p.insertID("text")
	p.emits("text")
	recent := idAt(0)
	p.insertID(idAt(-2 * time.Minute))
	p.insertID(recent)
	p.emits(recent.Hex())
}

func TestThePythonTapsIncrementalStateResumes(t *testing.T) {
	p := setup(t, `{}`)
	ids := []bson.ObjectID{idAt(-48 * time.Hour), idAt(-time.Minute), idAt(0)}
	for _, id := range ids {
		p.insertID(id)
	}
	p.insertID("never read by it")
	resume := func(bookmark string) *pipeline {
		fork := p.fork(`{"max_parallelism": 1}`)
		fork.state = fmt.Appendf(nil, `{"bookmarks": {"c": %s}}`, bookmark)
		return fork
	}
	at := func(value string) string {
		return fmt.Sprintf(`{"replication_key": "replication_key", "replication_key_value": %q, "starting_replication_value": null}`, value)
	}
	key := ids[1].Timestamp().Format("2006-01-02T15:04:05+00:00|") + ids[1].Hex()
	resume(`{}`).emits("never read by it", ids[0].Hex(), ids[1].Hex(), ids[2].Hex())
	resume(at(time.Now().UTC().Add(-24*time.Hour).Format(time.DateOnly))).emits("never read by it", ids[1].Hex(), ids[2].Hex())
	resume(at("nonsense")).fails("the bookmark of c", "nonsense")
	resume(`{"format": 3}`).fails("format 3", "upgrade")

	reshaped := resume(at(key))
	reshaped.set(`{"json_mode": "relaxed"}`)
	Equal(t, 4, len(reshaped.run().Records()))

	switched := resume(at(key))
	switched.emits("never read by it", ids[2].Hex())
	switched.emits()
	late := idAt(-2 * time.Minute)
	p.insertID(late)
	if !slices.Contains(switched.run().Column("object_id"), late.Hex()) {
		t.Fatal("the window behind the Python tap's bookmark is not checked")
	}
}

const byUpdatedAt = `{"collections": {"c": {"replication_key": "meta.at"}}}`

func (p *pipeline) touch(id int, at any, more bson.M) {
	p.Replace("c", bson.M{"_id": id}, bson.M{"meta": bson.M{"at": at}, "more": more})
}

func TestAReplicationKeyBringsEdits(t *testing.T) {
	p := setup(t, byUpdatedAt)
	p.Fill("c", 0, 4, 0)
	now := time.Now().Truncate(time.Millisecond)
	for id, age := range []time.Duration{3 * time.Hour, 2 * time.Hour, time.Hour, time.Minute} {
		p.touch(id, now.Add(-age), nil)
	}
	Contains(t, p.mirrors("c").Log, "no index", `createIndex({"meta.at": 1, "_id": 1})`)
	p.Command(`{"createIndexes": "c", "indexes": [{"key": {"meta.at": 1}, "name": "at"}]}`)
	Lacks(t, p.emits().Log, "no index")

	p.touch(0, now, nil)
	p.emits("0")
	p.touch(1, now.Add(time.Millisecond), nil)
	p.emits("1")
	for _, write := range []func(){
		func() { p.touch(2, now.Add(time.Millisecond), nil) },                                       // a tie
		func() { p.touch(2, now.Add(time.Millisecond), bson.M{"a": 1}) },                            // a second edit within the tick
		func() { p.Insert("c", bson.M{"_id": 9, "meta": bson.M{"at": now.Add(-2 * time.Minute)}}) }, // a late commit
	} {
		write()
		p.mirrors("c")
		p.emits()
	}

	p.fork(fmt.Sprintf(`{"start_date": %q}`, now.Add(-90*time.Second).Format(time.RFC3339))).emits("0", "1", "2", "3")
}

func TestAReplicationKeyOfAnyTypeLosesNothing(t *testing.T) {
	t.Parallel()
	for seed := range 4 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p, random := setup(t, `{}`), NewRandom(seed)
			if seed == 0 {
				p.Command(`{"create": "c", "collation": {"locale": "en", "strength": 1}}`)
			}
			p.Fill("c", 0, 25, 0)
			if seed%2 == 1 {
				p.Command(`{"createIndexes": "c", "indexes": [{"key": {"meta.at": 1, "_id": 1}, "name": "at"}]}`)
			}
			p.entry("c").ReplicationKey = "meta.at"
			p.pace = everyStep
			for step := range 12 {
				for range 6 {
					grown := 10*step + random.IntN(30)
					at := Pick[any](random, grown, float64(grown)+0.5, time.Now(), fmt.Sprintf("%s%04d", Pick(random, "a", "B"), grown), idAt(0),
						bson.Timestamp{T: uint32(grown + 1), I: 1}, nil, true, bson.A{}, bson.A{grown, "zz"}, bson.M{"x": grown}, Doc(`{"$numberDouble": "NaN"}`))
					if text, ok := at.(string); ok && seed != 0 {
						at = "a" + text[1:]
					}
					meta := Pick[any](random, bson.M{"at": at}, bson.M{"at": at}, bson.A{bson.M{"at": at}, 1}, bson.A{}, 7)
					p.Replace("c", bson.M{"_id": random.IntN(25)}, bson.M{"meta": meta, "step": step})
				}
				// Going on from some STATE in the middle must do too.
				out, err := p.extract()
				Check(t, err)
				p.load(out.Through(1 + random.IntN(len(out.Messages)-1)))
				p.mirrors("c")
				p.run()
				p.emits()
			}
		})
	}
}

func TestAnInsertFarBehindTheWatermarkArrives(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config string
		id     func(n int) any
	}{
		"a restored ObjectId": {`{}`, func(n int) any { return idAt(time.Duration(n-12_000) * time.Minute) }},
		"a low integer":       {`{}`, func(n int) any { return n }},
		"under a filter":      {`{"collections": {"c": {"filter": {"hidden": null}}}}`, func(n int) any { return n }},
	} {
		t.Run(name, func(t *testing.T) {
			p := setup(t, c.config)
			var documents []any
			for n := 10; n < 12_000; n++ {
				documents = append(documents, bson.M{"_id": c.id(n), "n": n})
			}
			p.Insert("c", append(documents, `{"_id": "alone"}`)...)
			p.run()

			// Neither old deletes nor new inserts call for a second reading.
			p.Delete("c", `{"n": {"$lt": 20}}`)
			p.insertID(c.id(12_000))
			Equal(t, 1, len(p.run().Records()))

			p.Insert("c", bson.M{"_id": c.id(1), "late": true})
			p.insertID(c.id(12_001))
			Contains(t, p.run().Log, "far behind", "LOG_BASED")
			Equal(t, true, slices.Contains(p.target.Live("c"), p.Documents("c", `{"late": true}`)[0]))
			p.emits()

			// The total and the highest ids stay as they were.
			for i, deleted := range []string{`{"n": 11999}`, `{"_id": "alone"}`} {
				p.Insert("c", bson.M{"_id": c.id(2 + i), "later": i})
				p.Delete("c", deleted)
				p.run()
				Equal(t, true, slices.Contains(p.target.Live("c"), p.Documents("c", bson.M{"later": i})[0]))
			}
		})
	}
}

func TestTheLogSaysThatStartDateDoesNotBoundText(t *testing.T) {
	p := setup(t, `{"start_date": "2024-01-01", "collections": {"c": {"replication_key": "at"}}}`)
	p.Insert("c", `{"_id": 1, "at": "2020-01-01T00:00:00Z"}`)
	Contains(t, p.emits("1").Log, "start_date does not bound", "string")
}
