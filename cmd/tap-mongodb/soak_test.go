package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

var (
	kills    = flag.Int("kills", 90, "how often TestSoak kills the tap, over all topologies")
	soakSeed = flag.Int("seed", 1, "the seed of TestSoak")
)

const (
	killsPerRound = 10
	// fullSoak is enough kills that every kind of fault must have happened.
	fullSoak = 300
)

var soakCollections = []string{"a", "b", "c"}

// soakMode is the settings of one round.
type soakMode struct {
	name, method string
	files        bool
	filter       string // on k, which has an index and changes
	key          bool
	fullRefresh  bool
}

// Each topology begins at another third of these, so that the shortest soak has them all.
var soakModes = []soakMode{
	{name: "a mirror in files", method: "LOG_BASED", files: true},
	{name: "INCREMENTAL", method: "INCREMENTAL"},
	{name: "FULL_TABLE in files", method: "FULL_TABLE", files: true},
	{name: "a mirror with full refreshes", method: "LOG_BASED", files: true, fullRefresh: true},
	{name: "a filtered mirror", method: "LOG_BASED", filter: `{"k": {"$gte": -30}}`},
	{name: "INCREMENTAL by key", method: "INCREMENTAL", key: true, fullRefresh: true},
	{name: "a mirror", method: "LOG_BASED"},
	{name: "filtered FULL_TABLE", method: "FULL_TABLE", filter: `{"k": {"$gte": 85}}`},
	{name: "filtered INCREMENTAL by key", method: "INCREMENTAL", key: true, files: true, filter: `{"k": {"$gte": -30}}`},
}

// TestSoak kills the tap at random moments while writers and faults go on, and
// restarts it from some earlier STATE. Each round ends with undisturbed runs,
// after which each kind of target that got all the output must equal the source.
func TestSoak(t *testing.T) {
	NeedsServers(t)
	t.Parallel()
	for i, topology := range []struct {
		name   string
		start  func() (*testserver.Cluster, error)
		faults []string
	}{
		{"one node", func() (*testserver.Cluster, error) { return testserver.ReplicaSet(1) }, []string{"cuts", "cursor kills", "$outs"}},
		{"three nodes", func() (*testserver.Cluster, error) { return testserver.ReplicaSet(3) }, []string{"step-downs", "cursor kills", "$outs"}},
		{"two shards", func() (*testserver.Cluster, error) { return testserver.Sharded(2) }, []string{"cuts", "cursor kills", "chunk migrations", "$outs"}},
	} {
		t.Run(topology.name, func(t *testing.T) {
			t.Parallel()
			cluster, err := topology.start()
			Check(t, err)
			defer cluster.Close()
			totals := map[string]int{}
			for round := range *kills / 3 / killsPerRound {
				s := newSoak(t, cluster, soakModes[(3*i+round)%len(soakModes)], 1000**soakSeed+round, totals)
				s.churn()
				if differences := s.settle(); differences != "" {
					t.Fatalf("round %d, %s: %s", round, s.mode.name, differences)
				}
				s.Command(`{"dropDatabase": 1}`)
			}
			t.Log(totals)
			if totals["kills in a snapshot"] == 0 || totals["kills in the stream"] == 0 {
				t.Fatal("the kills missed a phase")
			}
			for _, fault := range topology.faults {
				if *kills >= fullSoak && totals[fault] == 0 {
					t.Errorf("there were no %s", fault)
				}
			}
		})
	}
}

// settle makes the last runs, and says how a target then differs from the source.
func (s *soak) settle() string {
	s.finish(s.rewind())
	if s.mode.method == "FULL_TABLE" { // that run may only have finished an earlier scan
		s.finish(s.states[len(s.states)-1])
	}
	for _, target := range s.targets {
		if target.Habits.SweepsUnflushed {
			s.finish(s.states[len(s.states)-1])
		}
		for _, name := range soakCollections {
			want, got := s.Documents(name, cmp.Or(s.mode.filter, `{}`)), target.Live(name)
			if s.mode.method == "INCREMENTAL" { // which never sees a delete
				got = slices.DeleteFunc(got, func(row string) bool { _, found := slices.BinarySearch(want, row); return !found })
				got = slices.Compact(got) // nor that a string id has come to need quotes
			}
			if !slices.Equal(want, got) {
				return fmt.Sprintf("%s has %d documents, its table %d, with habits %+v (-source +target):\n%.3000s", name, len(want), len(got), target.Habits, gocmp.Diff(want, got))
			}
		}
	}
	return ""
}

// The soak is worth something only if it sees a gap. This breaks the handoff as
// a faulty tap would: the stream starts when the snapshot resumes, not when it began.
func TestSoakSeesABrokenHandoff(t *testing.T) {
	NeedsServers(t)
	t.Parallel()
	s := newSoak(t, OneNode(t), soakMode{method: "LOG_BASED"}, 1, map[string]int{})
	s.damage = func(state json.RawMessage) json.RawMessage {
		parsed := JSON(string(state)).(Object)
		for _, bookmark := range parsed["bookmarks"].(Object) {
			if fields := bookmark.(Object); fields["snapshot"] != "complete" {
				fields["replication_key_value"], fields["cluster_time"] = "", ""
			}
		}
		state, _ = json.Marshal(parsed)
		return state
	}
	s.churn()
	if s.settle() == "" {
		t.Fatal("the target equals the source although the handoff was broken")
	}
}

type soak struct {
	*Database
	t       *testing.T
	seed    int
	random  Random
	ids     []any
	proxy   *testserver.Proxy // nil on three nodes, whose members name each other
	mode    soakMode
	folder  string // of batch files
	targets []*Target
	states  []json.RawMessage
	damage  func(json.RawMessage) json.RawMessage
	totals  map[string]int
	written atomic.Int64
}

func newSoak(t *testing.T, cluster *testserver.Cluster, mode soakMode, seed int, totals map[string]int) *soak {
	s := &soak{Database: NewDatabase(t, cluster), t: t, seed: seed, random: NewRandom(seed), totals: totals, states: []json.RawMessage{nil}}
	s.mode, s.folder, s.targets = mode, t.TempDir(), []*Target{{Habits: TargetPostgres}, {Habits: InOrder}, {Habits: GenericSQL}}
	if len(cluster.Nodes) == 1 {
		var err error
		s.proxy, err = testserver.NewProxy(cluster.Nodes[0].Address, testserver.Link{})
		Check(t, err)
		t.Cleanup(s.proxy.Close)
	}
	if cluster.Shards != nil {
		s.Shard("a", "_id")
		s.Shard("b", "k")
	}
	for i := range 2500 {
		s.ids = append(s.ids, Pick[any](s.random, i-1200, fmt.Sprint(i-1201), bson.ObjectID(s.random.Bytes(12)),
			bson.Binary{Subtype: 4, Data: s.random.Bytes(16)}, bson.M{"n": i}, float64(i)+0.5, bson.DateTime(i)))
	}
	for _, name := range soakCollections {
		var documents []any
		for _, id := range s.ids[:2000] {
			documents = append(documents, s.document(s.random, id))
		}
		s.Insert(name, documents...)
		s.Command(`{"createIndexes": "` + name + `", "indexes": [{"key": {"k": 1}, "name": "k_1"}, {"key": {"at": 1}, "name": "at"}]}`)
	}
	return s
}

func (s *soak) document(random Random, id any) bson.D {
	return append(bson.D{{Key: "_id", Value: id}, {Key: "k", Value: random.IntN(200) - 100},
		{Key: "at", Value: time.Now()}, {Key: "pad", Value: strings.Repeat("x", 300)}}, random.Document(1, true)...)
}

// onlyInserts keeps the writers to what INCREMENTAL by _id promises to see.
func (s *soak) onlyInserts() bool { return s.mode.method == "INCREMENTAL" && !s.mode.key }

// write changes one document. Each writer has ids of its own, so that no two
// shards come to hold the same one.
func (s *soak) write(ctx context.Context, random Random, writer int) error {
	collection, id := s.Collection(Pick(random, soakCollections...)), s.ids[2*random.IntN(len(s.ids)/2)+writer]
	var present struct{ K int }
	if err := collection.FindOne(ctx, bson.M{"_id": id}).Decode(&present); errors.Is(err, mongo.ErrNoDocuments) {
		_, err = collection.InsertOne(ctx, s.document(random, id))
		return err
	} else if err != nil {
		return err
	}
	if s.onlyInserts() {
		return nil
	}
	var err error
	switch filter := (bson.M{"_id": id, "k": present.K}); random.IntN(4) {
	case 0:
		_, err = collection.DeleteOne(ctx, filter)
	case 1:
		_, err = collection.ReplaceOne(ctx, filter, s.document(random, id)) // this changes the shard key
	default:
		_, err = collection.UpdateOne(ctx, filter, bson.M{"$inc": bson.M{"edits": 1}, "$currentDate": bson.M{"at": true}})
	}
	return err
}

// churn runs the writers and the faults while the tap is killed again and again.
func (s *soak) churn() {
	stop, cancel := context.WithCancel(s.t.Context())
	var background sync.WaitGroup
	counts := make([]map[string]int, 3)
	for worker := range counts {
		counts[worker] = map[string]int{}
		background.Go(func() {
			// A write that a fault breaks has happened or not; the source decides.
			for random := NewRandom(s.seed*10 + worker); stop.Err() == nil; {
				switch {
				case worker == 2:
					time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
					counts[worker][s.fault(random)]++
				case random.IntN(10) > 0:
					if s.write(context.Background(), random, worker) == nil {
						counts[worker]["writes"]++
						s.written.Add(1)
					}
				case s.Transaction(func(ctx context.Context) (err error) {
					for i := 0; i < 8 && err == nil; i++ {
						err = s.write(ctx, random, worker)
					}
					return err
				}) == nil:
					counts[worker]["transactions"]++
				}
			}
		})
	}
	defer func() {
		cancel()
		background.Wait()
		for _, each := range counts {
			for name, count := range each {
				s.totals[name] += count
			}
		}
	}()
	for kill := range killsPerRound {
		if kill == killsPerRound/2 {
			s.finish(s.rewind()) // so that the other kills fall in the stream
			s.states = s.states[len(s.states)-1:]
		}
		if s.mode.fullRefresh && kill%4 == 3 {
			s.states = append(s.states, nil)
		}
		if kill == killsPerRound-2 && s.mode.method == "LOG_BASED" {
			s.makeLongBacklog()
		}
		before := s.written.Load()
		Eventually(s.t, "there is a backlog", func() bool { return s.written.Load() > before+30 })
		s.runAndKill(kill < killsPerRound/2)
	}
}

// makeLongBacklog writes enough events that they are read in slices.
func (s *soak) makeLongBacklog() {
	for _, padding := range []int{4000, 2000, 300} {
		// A fault may end it part-way.
		_, _ = s.Collection("a").UpdateMany(context.Background(), bson.M{}, bson.M{"$set": bson.M{"pad": strings.Repeat("y", padding)}})
	}
}

func (s *soak) fault(random Random) string {
	switch kind := random.IntN(12); {
	case kind == 0 && s.damage == nil:
		// Documents vanish without deletes.
		if found, err := s.Collection("a").Aggregate(context.Background(), Doc(fmt.Sprintf(`[{"$match": {"k": {"$gt": %d}}}, {"$out": "c"}]`, -random.IntN(100)))); err == nil {
			_ = found.Close(context.Background())
			return "$outs"
		}
	case kind < 4 && s.proxy == nil:
		if s.Cluster.Admin(Doc(`{"replSetStepDown": 1, "secondaryCatchUpPeriodSecs": 1}`)) == nil {
			return "step-downs"
		}
	case kind < 3 && s.Cluster.Shards != nil:
		if s.Cluster.Admin(Doc(fmt.Sprintf(`{"moveChunk": "%s.b", "find": {"k": 0}, "to": "shard%d"}`, s.Name(), random.IntN(2)))) == nil {
			return "chunk migrations"
		}
	case kind < 8 && s.proxy != nil:
		s.proxy.Cut()
		return "cuts"
	case s.KillCursors() > 0:
		return "cursor kills"
	}
	return "faults that found nothing"
}

func (s *soak) command(follow bool, state json.RawMessage) *exec.Cmd {
	uri, rule := s.Cluster.URI, Object{"filter": s.mode.filter}
	if s.proxy != nil {
		uri = s.proxy.URI
	}
	if s.random.IntN(2) == 0 {
		uri += "&readPreference=secondaryPreferred"
	}
	if s.mode.key {
		rule["replication_key"] = "at"
	}
	config := settings(s.Database, Object{
		"mongodb_connection_string": uri, "replication_method": s.mode.method, "follow": follow,
		"filter_collections": soakCollections, "collections": Object{"*": rule}, "max_parallelism": 1 + s.random.IntN(4),
	})
	if s.mode.files {
		config["batch_config"] = Object{"encoding": Object{"format": "jsonl"}, "storage": Object{"root": s.folder}, "batch_size": 150}
	}
	if s.damage != nil && state != nil {
		state = s.damage(state)
	}
	return exec.Command(binary(s.t), "--config", TempFile(s.t, "config.json", config), "--state", TempFile(s.t, "state.json", string(state)))
}

// rewind forgets the last few STATEs, as a target does that had not saved them.
func (s *soak) rewind() json.RawMessage {
	if s.damage == nil {
		s.states = s.states[:max(1, len(s.states)-Pick(s.random, 0, 0, 0, 1, 2))]
	}
	return s.states[len(s.states)-1]
}

// runAndKill kills the tap some time after its first few STATEs. It may read
// slowly, so that a snapshot lasts for several STATEs and slices.
func (s *soak) runAndKill(slowly bool) {
	cmd := s.command(true, s.rewind())
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	pipe, err := cmd.StdoutPipe()
	Check(s.t, errors.Join(err, cmd.Start()))
	states, delay := s.random.IntN(3), time.Duration(s.random.IntN(1200))*time.Millisecond
	if s.mode.files || s.mode.method != "LOG_BASED" { // these runs are short
		states, delay = min(states, 1), delay/8
	}
	if s.damage != nil {
		states = 2 // the first shows no progress yet
	}
	var stdout []byte
	var kill *time.Timer
	for buffer := make([]byte, 16<<10); ; {
		if kill == nil && bytes.Count(stdout, []byte(`{"type":"STATE"`)) >= states {
			kill = time.AfterFunc(delay, func() { _ = cmd.Process.Kill() })
		}
		n, err := pipe.Read(buffer)
		stdout = append(stdout, buffer[:n]...)
		if err != nil {
			break
		}
		if slowly {
			time.Sleep(20 * time.Millisecond)
		}
	}
	_ = cmd.Wait()
	// The tap does not retry its first connection, and only LOG_BASED follows.
	killed := cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	if !killed && len(stdout) > 0 && (s.mode.method == "LOG_BASED" || !cmd.ProcessState.Success()) {
		s.t.Fatalf("the tap ended by itself:\n%s", &stderr)
	}

	out := ParseOutput(s.t, stdout[:bytes.LastIndexByte(stdout, '\n')+1], "")
	s.load(out)
	phase := "kills in the stream"
	for _, name := range soakCollections[:2] { // $out keeps starting snapshots of the third
		if gjson.GetBytes(s.states[len(s.states)-1], "bookmarks."+name+".snapshot").Str != "complete" {
			phase = "kills in a snapshot"
		}
	}
	if killed {
		s.totals[phase]++
	}
}

func (s *soak) load(out *Output) {
	for _, target := range s.targets {
		target.Load(s.t, out)
	}
	for _, message := range out.Of("STATE") {
		s.states = append(s.states, message.Value)
	}
}

// finish lets one run go to its end.
func (s *soak) finish(state json.RawMessage) {
	ended := execute(s.t, s.command(false, state))
	for tries := 0; ended.stdout == "" && tries < 5; tries++ { // a fault hit its first connection
		ended = execute(s.t, s.command(false, state))
	}
	s.load(ended.output())
}
