package changes

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/plan/plantest"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// script is a server whose clock ticks when it is read, and whose scans give one document at a time.
type script struct {
	Deployment
	Reader
	t         *testing.T
	documents int
	dropAt    uint32 // when the collection is dropped and made again, if ever

	clock uint32
	after bson.Timestamp
	steps []string
}

func (s *script) Now(context.Context) (source.Moment, error) {
	s.clock++
	return source.Moment{Cluster: bson.Timestamp{T: s.clock}, Wall: time.Unix(int64(s.clock), 0)}, nil
}

func (s *script) Changes(_ context.Context, _ *source.Watch, from source.LogPosition, until bson.Timestamp, each func(source.Changes) error) error {
	s.steps = append(s.steps, fmt.Sprint("catch up to ", until.T))
	changes := source.Changes{Reached: source.LogPosition{Time: until}, Last: true}
	if from.Time.T < s.dropAt && s.dropAt <= until.T {
		changes.Events = []source.Event{{Operation: "drop", Database: "db", Collection: "c", Position: source.LogPosition{Time: bson.Timestamp{T: s.dropAt}}}}
	}
	return each(changes)
}

func (s *script) Collections(context.Context, string) ([]source.Collection, error) {
	return []source.Collection{plantest.Collection}, nil
}

func (s *script) Scan(_ context.Context, query source.Query, each source.BatchFunc) error {
	last, _ := query.IDs.After.Value().AsInt64OK()
	for id := int(last) + 1; id <= s.documents; id++ {
		s.steps = append(s.steps, fmt.Sprintf("scan %d after %d", id, s.after.T))
		if err := each([]bson.Raw{document(s.t, fmt.Sprintf(`{"_id": %d}`, id))}, true); err != nil {
			return err
		}
	}
	return each(nil, false)
}

func (s *script) Split(_ context.Context, ids raw.Range, _, _ int) ([]raw.Range, int64, error) {
	return []raw.Range{ids}, 0, nil
}

func (s *script) Verify(context.Context) error {
	s.steps = append(s.steps, "sweep")
	return nil
}

func (*script) Collection() source.Collection                       { return plantest.Collection }
func (*script) HasFewMatches(context.Context, bson.D) (bool, error) { return false, nil }

// converge takes a first snapshot in slices that end as soon as they may.
func (s *script) converge() []string {
	t, log := s.t, slog.New(slog.DiscardHandler)
	stream := plantest.Stream(t, `{"replication_method": "LOG_BASED"}`)
	bookmark, _, err := state.Resume(nil, stream, time.Now())
	Check(t, err)
	meter := progress.New(log, nil, time.Hour)
	defer meter.Close()
	target := &output.Target{Writer: singer.NewWriter(io.Discard, singer.NewState(), time.Hour), ChunkBytes: 1, OnFailure: func(_ *output.Stream, err error) { t.Error(err) }}
	run := &Run{Deployment: s, Server: source.Server{Causal: true}, Settings: stream.Settings, Target: target, Log: log, Slice: -1}
	run.NewReader = func(_ source.Collection, _ bson.D, after bson.Timestamp) Reader { s.after = after; return s }

	f, m := run.newFollower(stream.Collection, ""), run.newMember(target.NewStream(stream, bookmark, log, meter.Task("c")))
	f.members, f.byCollection[namespaceOf(m.collection)], f.progressed = []*member{m}, []*member{m}, func() {}
	f.now, _ = s.Now(t.Context())
	Check(t, f.converge(t.Context()))
	Check(t, target.Writer.Close())
	Equal(t, state.Complete, m.phase())
	return s.steps
}

func TestScansAlternateWithCatchUpsAndTheSweepComesLast(t *testing.T) {
	Equal(t, []string{
		"catch up to 1", "scan 1 after 2",
		"catch up to 3", "scan 2 after 4",
		"catch up to 5", // then the scan finds its end
		"catch up to 7", "sweep",
	}, (&script{t: t, documents: 2}).converge())
}

func TestADropDuringAScanStartsItAgainBeforeAnySweep(t *testing.T) {
	Equal(t, []string{
		"catch up to 1", "scan 1 after 2",
		"catch up to 3", "scan 1 after 4",
		"catch up to 5", "catch up to 7", "sweep",
	}, (&script{t: t, documents: 1, dropAt: 3}).converge())
}
