package tap_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"tap-mongodb/singer/logging"

	"tap-mongodb/tap/config"

	"github.com/tidwall/gjson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap"
	"tap-mongodb/tap/progress"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

func TestMain(m *testing.M) { Main(m) }

// pipeline is the tap and a model target, with the state kept between runs.
type pipeline struct {
	*Database
	t       *testing.T
	config  Object
	catalog *singer.Catalog
	state   json.RawMessage
	target  Target
	pace    tap.Pace
	// onWrite sees each write to stdout, and stalls the tap until it returns.
	onWrite func(lines []byte)
	stop    func()
}

// everyStep checkpoints after each record, and catches up after each chunk.
var everyStep = tap.Pace{ChunkBytes: 1}

func newPipeline(t *testing.T, cluster *testserver.Cluster, config string) *pipeline {
	db := NewDatabase(t, cluster)
	p := &pipeline{Database: db, t: t, pace: tap.DefaultPace, config: Object{"mongodb_connection_string": cluster.URI, "database": db.Name()}}
	p.set(config)
	return p
}

// setup is newPipeline for a test that can share the one-node set with others.
func setup(t *testing.T, config string) *pipeline {
	t.Parallel()
	return newPipeline(t, OneNode(t), config)
}

const (
	logBased  = `{"replication_method": "LOG_BASED"}`
	fullTable = `{"replication_method": "FULL_TABLE"}`
	audit     = `{"replication_method": "LOG_BASED", "log_based_key": "replication_key"}`
)

func (p *pipeline) set(config string) {
	for _, setting := range singer.Members([]byte(config)) {
		p.config[setting.Name] = setting.Value
	}
}

// fork returns a pipeline on the same database, with no state and an empty target.
func (p *pipeline) fork(config string) *pipeline {
	other := &pipeline{Database: p.Database, t: p.t, config: maps.Clone(p.config), catalog: p.catalog, pace: tap.DefaultPace}
	other.set(config)
	return other
}

type hookedWriter struct {
	bytes.Buffer
	hook func([]byte)
}

func (w *hookedWriter) Write(lines []byte) (int, error) {
	if w.hook != nil {
		w.hook(lines)
	}
	return w.Buffer.Write(lines)
}

func (p *pipeline) connect(ctx context.Context, log *slog.Logger) (*tap.Tap, error) {
	settings, err := config.Load([]string{TempFile(p.t, "config.json", p.config)})
	if err != nil {
		return nil, err
	}
	return tap.Connect(ctx, settings, log)
}

// extract runs the tap alone.
func (p *pipeline) extract() (*Output, error) {
	p.t.Helper()
	ctx, cancel := context.WithCancelCause(p.t.Context())
	defer cancel(nil)
	p.stop = func() { cancel(tap.ErrInterrupted) }
	var stderr bytes.Buffer
	stdout, log := &hookedWriter{hook: p.onWrite}, slog.New(logging.NewLog(&stderr, tap.Name, config.EnvPrefix))
	state, err := singer.ParseState(p.state)
	Check(p.t, err)
	connected, err := p.connect(ctx, log)
	if err == nil {
		meter := progress.New(log, nil, time.Hour)
		err = connected.Sync(ctx, tap.Job{Catalog: p.catalog, State: state, Out: stdout, Meter: meter, Pace: p.pace})
		meter.Close()
		connected.Close()
	}
	return ParseOutput(p.t, stdout.Bytes(), stderr.String()), err
}

// try runs the tap into the target, and saves the state as Meltano does: even after a failure.
func (p *pipeline) try() (*Output, error) {
	p.t.Helper()
	out, err := p.extract()
	p.load(out)
	return out, err
}

func (p *pipeline) load(out *Output) {
	p.t.Helper()
	p.target.Load(p.t, out)
	if out.State() != nil {
		p.state = out.State()
	}
}

func (p *pipeline) run() *Output {
	p.t.Helper()
	out, err := p.try()
	if err != nil {
		p.t.Fatalf("%v\n%s", err, out.Log)
	}
	return out
}

// fails runs the tap, which must give an error with these parts.
func (p *pipeline) fails(parts ...string) *Output {
	p.t.Helper()
	out, err := p.try()
	if err == nil {
		p.t.Fatalf("the run succeeded\n%s", out.Log)
	}
	Contains(p.t, err.Error(), parts...)
	return out
}

// mirrors runs the tap, after which the target must equal these collections.
func (p *pipeline) mirrors(collections ...string) *Output {
	p.t.Helper()
	out := p.run()
	p.target.Mirrors(p.t, p.Database, collections...)
	return out
}

func (p *pipeline) emits(objectIDs ...string) *Output {
	p.t.Helper()
	out := p.run()
	Equal(p.t, append([]string{}, objectIDs...), out.Column("object_id"))
	return out
}

// afterRecords calls do once, just before the write that passes this many records.
func (p *pipeline) afterRecords(count int, do func()) {
	p.onWrite = func(lines []byte) {
		if count -= bytes.Count(lines, []byte(`{"type":"RECORD"`)); count < 0 && do != nil {
			do()
			do = nil
		}
	}
	p.t.Cleanup(func() {
		if do != nil && !p.t.Failed() {
			p.t.Error("the run never got that far")
		}
	})
}

// firstState returns the output up to its first STATE, which shows no progress yet.
func firstState(out *Output) *Output {
	return out.Through(slices.IndexFunc(out.Messages, func(m Message) bool { return m.Type == "STATE" }))
}

func (p *pipeline) discover() *singer.Catalog {
	p.t.Helper()
	connected, err := p.connect(p.t.Context(), slog.New(slog.DiscardHandler))
	Check(p.t, err)
	defer connected.Close()
	state, err := singer.ParseState(p.state)
	Check(p.t, err)
	catalog, err := connected.Discover(p.t.Context(), state)
	Check(p.t, err)
	return catalog
}

// entry returns a stream's entry in the pipeline's catalog, discovering one if needed.
func (p *pipeline) entry(id string) *singer.Entry {
	p.t.Helper()
	if p.catalog == nil {
		p.catalog = p.discover()
	}
	for _, entry := range p.catalog.Streams {
		if entry.ID == id {
			return entry
		}
	}
	p.t.Fatalf("%s was not discovered", id)
	return nil
}

func (p *pipeline) deselect(id string, breadcrumb ...string) {
	entry := p.entry(id)
	off := singer.Metadata{Breadcrumb: breadcrumb, Choices: singer.Choices{Selected: new(singer.Flag(false))}}
	entry.Metadata = append([]singer.Metadata{off}, entry.Metadata...)
}

func (p *pipeline) bookmark(stream, key string) gjson.Result {
	return gjson.GetBytes(p.state, "bookmarks."+stream+"."+key)
}

func streamIDs(catalog *singer.Catalog) (ids []string) {
	for _, entry := range catalog.Streams {
		ids = append(ids, entry.ID)
	}
	return ids
}

func (p *pipeline) behindDocumentDB(version string, elastic bool) {
	proxy, err := testserver.NewDocumentDB(p.Cluster.Nodes[0].Address, version, elastic)
	Check(p.t, err)
	p.t.Cleanup(proxy.Close)
	p.config["mongodb_connection_string"] = proxy.URI
}

func eachMethod(t *testing.T, test func(t *testing.T, p *pipeline)) {
	t.Parallel()
	for _, method := range methods {
		t.Run(method, func(t *testing.T) { test(t, setup(t, fmt.Sprintf(`{"replication_method": %q}`, method))) })
	}
}

func (p *pipeline) behindProxy(link testserver.Link) *testserver.Proxy {
	proxy, err := testserver.NewProxy(p.Cluster.Nodes[0].Address, link)
	Check(p.t, err)
	p.t.Cleanup(proxy.Close)
	p.config["mongodb_connection_string"] = proxy.URI
	return proxy
}
