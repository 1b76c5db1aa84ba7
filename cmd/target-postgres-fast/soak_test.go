package main

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

var (
	kills    = flag.Int("kills", 16, "how often TestSoak kills the loader or the tap")
	soakSeed = flag.Int("seed", 1, "the seed of TestSoak")
)

const (
	killsPerRound = 8
	soakDocuments = 6000
)

var soakCollections = []string{"a", "b"}

// TestSoak pipes the tap into the loader while documents change, the loader's
// connections are cut, and either program is killed. Each run starts from the
// last state that the loader printed. After an undisturbed run, no row may differ.
func TestSoak(t *testing.T) {
	NeedsServers(t)
	t.Parallel()
	totals := map[string]int{}
	for round := range *kills / killsPerRound {
		t.Run("round", func(t *testing.T) {
			s := newSoak(t, 1000**soakSeed+round, totals)
			s.churn()
			tap, loader := s.startPipeline(false)
			tap.wait().ok()
			loader.wait().ok()
			for _, name := range soakCollections {
				s.warehouse.Mirrors(s.source, name)
			}
			s.warehouse.Exec("drop schema " + s.warehouse.Schema + " cascade")
			s.source.Command(`{"dropDatabase": 1}`)
		})
	}
	t.Log(totals)
	if totals["loader kills"] == 0 || totals["retries"] == 0 {
		t.Fatal("the faults missed the loader")
	}
}

type soak struct {
	t         *testing.T
	seed      int
	random    Random
	source    *Database
	warehouse *warehouse
	proxy     *testserver.Proxy
	// batches is the folder of batch files, or "" for RECORDs.
	batches string
	state   string
	totals  map[string]int
}

func newSoak(t *testing.T, seed int, totals map[string]int) *soak {
	s := &soak{t: t, seed: seed, random: NewRandom(seed), source: NewDatabase(t, OneNode(t)), totals: totals}
	s.warehouse = warehouseOn(t, securePostgres(t).Postgres, Object{"hard_delete": seed%4 >= 2})
	if s.proxy = s.warehouse.proxy(); seed%2 == 1 {
		s.batches = t.TempDir()
	}
	for _, name := range soakCollections {
		s.source.Fill(name, 0, soakDocuments, 600)
	}
	return s
}

// write changes the source. Most writes fall on a few documents, so that their order matters.
func (s *soak) write(ctx context.Context, r Random) (err error) {
	collection, id := s.source.Collection(Pick(r, soakCollections...)), bson.M{"_id": r.IntN(Pick(r, 20, 20, 2*soakDocuments))}
	switch kind := r.IntN(1000); {
	case kind == 0:
		// Documents vanish without deletes, which takes a new snapshot and a sweep.
		_, err = s.source.Collection("a").Aggregate(ctx, bson.A{bson.M{"$match": bson.M{"_id": bson.M{"$gt": r.IntN(soakDocuments)}}}, bson.M{"$out": "b"}})
	case kind < 5:
		_, err = collection.UpdateMany(ctx, bson.M{"_id": bson.M{"$lt": soakDocuments / 3}}, bson.M{"$inc": bson.M{"sweeping edits": 1}})
	case kind < 200:
		_, err = collection.DeleteOne(ctx, id)
	case kind < 500:
		_, err = collection.ReplaceOne(ctx, id, bson.M{"pad": padding, "text": r.Text(true), "n": r.Int64()}, options.Replace().SetUpsert(true))
	default:
		_, err = collection.UpdateOne(ctx, id, bson.M{"$inc": bson.M{"edits": 1}})
	}
	return err
}

func (s *soak) churn() {
	stop, cancel := context.WithCancel(s.t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer cancel()
	writer.Go(func() {
		for r := NewRandom(-s.seed); stop.Err() == nil; time.Sleep(time.Millisecond) {
			if err := s.write(context.Background(), r); err != nil {
				s.t.Error(err)
			}
		}
	})
	for kill := range killsPerRound {
		s.runAndKill(kill)
	}
}

func (s *soak) startPipeline(follow bool) (tap, loader *process) {
	config := Object{
		"mongodb_connection_string": s.source.Cluster.URI, "database": s.source.Name(), "filter_collections": soakCollections,
		"replication_method": "LOG_BASED", "emit_activate_version_messages": true, "follow": follow,
	}
	if s.batches != "" {
		config["batch_config"] = Object{"encoding": Object{"format": "jsonl"}, "storage": Object{"root": s.batches}, "batch_size": 2500}
	}
	reading, writing, err := os.Pipe()
	Check(s.t, err)
	defer reading.Close()
	defer writing.Close()
	s.warehouse.Config["max_parallelism"] = 1 + s.random.IntN(4)
	extract := exec.Command(string(builtTap(s.t)), "--config", TempFile(s.t, "tap.json", config), "--state", TempFile(s.t, "state.json", s.state))
	load := s.warehouse.command(ours(s.t))
	extract.Stdout, load.Stdin = writing, reading
	return start(s.t, extract), start(s.t, load)
}

// runAndKill kills early at first, to fall in the snapshots. Later runs go on
// until a cut has been retried: the first connection, which is not, is made by then.
func (s *soak) runAndKill(kill int) {
	tap, loader := s.startPipeline(true)
	pause := func() { time.Sleep(time.Duration(s.random.IntN(300)) * time.Millisecond) }
	if pause(); kill >= 2 {
		Eventually(s.t, "a cut is retried", func() bool {
			Lacks(s.t, tap.stderr.String()+loader.stderr.String(), " ERROR ")
			if pause(); loader.stdout.String() != "" {
				s.proxy.Cut()
			}
			return strings.Contains(loader.stderr.String(), "trying again")
		})
		pause()
	}
	if kill%4 == 3 {
		s.totals["tap kills"]++
	} else {
		s.totals["loader kills"]++
		Check(s.t, loader.cmd.Process.Signal(syscall.SIGKILL))
	}
	_ = tap.cmd.Process.Kill() // it may have ended at its broken pipe
	tap.wait()
	ended := loader.wait()
	if ended.exit > 0 {
		ended.fails(1, "is cut short")
	}
	s.totals["retries"] += strings.Count(ended.stderr, "trying again")
	if whole := ended.stdout[:strings.LastIndexByte(ended.stdout, '\n')+1]; whole != "" {
		s.state = lastLine(whole)
	}
}
