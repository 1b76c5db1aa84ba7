// Package verify compares a warehouse's rows with what the tap would emit now,
// and mends them. Verifier.Compare is the place to start reading.
//
// Both sides are reduced to a key and a digest for each row, and joined in a
// temporary file. A dry run of the next sync then shows which differences are on their way.
package verify

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/changes"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
	"tap-mongodb/tap/streammap"
)

// RecheckPause is how long a running pipeline gets to deliver what a first look has missed.
const RecheckPause = 5 * time.Second

// Verifier compares tables, one at a time.
type Verifier struct {
	Client    *source.Client
	Warehouse *Warehouse
	// Meter may be nil.
	Meter *progress.Meter
}

// Stream is a planned stream, with the bookmark that a run would start from.
type Stream struct {
	Plan     *plan.Stream
	Bookmark state.Bookmark
	// Loaded says that the bookmark comes from a state.
	Loaded bool
	// Unsettled says why a snapshot is due or unfinished, if one is.
	Unsettled string
}

// Compare checks the table of one of a stream's outputs. found may be nil, and gets each difference.
func (v *Verifier) Compare(ctx context.Context, s Stream, output int, found func(Difference) error) *Table {
	to := s.Plan.Outputs[output]
	t := &Table{Stream: s.Plan.ID, Name: plan.TableName(to.Name), Method: s.Plan.Method, Notes: []string{}}
	unsteady, filterIsSteady := to.Unsteady(func(column string) bool { return isAboutTheRun(s.Plan, column) })
	if t.Reason = whyNot(s.Plan, to, unsteady, filterIsSteady); t.Reason != "" {
		t.Status = StatusNotCompared
		return t
	}
	if unsteady != nil {
		t.note("left out, since a map makes them from the clock, chance or the change event: " + strings.Join(unsteady, ", "))
	}
	c := &comparison{verifier: v, stream: s, output: output}
	defer c.suspects.close()
	err := c.run(ctx, t, func(column string) bool { return isAboutTheRun(s.Plan, column) || slices.Contains(unsteady, column) }, found)
	switch {
	case errors.Is(err, errZonedKey):
		t.Status, t.Reason = StatusNotCompared, err.Error()
	case err != nil:
		t.Status, t.Reason = StatusFailed, err.Error()
	case t.Missing.Count+t.Extra.Count+t.Different.Count > 0:
		t.Status = StatusDiffers
	default:
		t.Status = StatusEqual
	}
	return t
}

// isAboutTheRun reports whether a column tells how or when its row was read.
func isAboutTheRun(s *plan.Stream, column string) bool {
	return column == "operation_type" || column == "cluster_time" || strings.HasPrefix(column, "_sdc_") ||
		(s.Method == config.LogBased && (column == "replication_key" || s.Settings.WantsField(column)))
}

// whyNot says why a table is not meant to equal its collection, or returns "".
func whyNot(s *plan.Stream, to *streammap.Output, unsteady []string, filterIsSteady bool) string {
	switch {
	case s.KeepsEvents(to.Keys):
		return "it is an audit trail, with a row for each event"
	case len(to.Keys) == 0:
		return "it has no key, so each run appends its rows"
	case s.Digests.EventFilter != "":
		return "operation_types or change_stream_pipeline leaves out or changes some of its events"
	case s.Rule.Volatile() != "":
		return "its filter uses " + s.Rule.Volatile()
	case !filterIsSteady || slices.ContainsFunc(to.Keys, func(key string) bool { return slices.Contains(unsteady, key) }):
		return "its map's filter or key comes from the clock, chance or the change event"
	}
	return ""
}

func (c *comparison) run(ctx context.Context, t *Table, leftOut func(string) bool, found func(Difference) error) (err error) {
	v, s := c.verifier, c.stream
	if c.table, err = v.Warehouse.describe(ctx, s.Plan.Outputs[c.output], leftOut); err != nil {
		return err
	}
	if t.Name = c.table.name; c.table.others != nil {
		t.note("left out, since the tap does not write them: " + strings.Join(c.table.others, ", "))
	}
	since, isExact, err := c.baseline(ctx, t)
	if err != nil {
		return err
	}
	task, lastLook := progress.SilentTask(), byte(firstLook)
	if v.Meter != nil {
		task = v.Meter.Task(t.Name)
	}
	suspects, err := c.look(ctx, task, firstLook)
	if err == nil && suspects > 0 && !isExact {
		select {
		case <-time.After(RecheckPause):
			lastLook = secondLook
			suspects, err = c.look(ctx, task, secondLook)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if task.Finish(err == nil); err == nil && suspects > 0 {
		err = v.onTheirWay(ctx, s, since, c.diverted(&c.suspects, onItsWay))
		if !isExact && !errors.Is(err, errSnapshotDue) {
			err = nil // the second look stands by itself
		}
	}
	if t.Rows = c.rows; err != nil {
		return err
	}
	t.OnTheirWay, err = c.settle(lastLook, func(d Difference) error {
		if d.Fault == Extra && mayBeBeforeStartDate(s.Plan, d.Key) {
			return nil
		}
		if t.add(d, c.table.columns); found != nil {
			return found(d)
		}
		return nil
	})
	return err
}

var endsInObjectID = regexp.MustCompile(`["|]([0-9a-f]{24})"$`)

// mayBeBeforeStartDate goes by a row's key, which tells its time only if that is an ObjectId's.
func mayBeBeforeStartDate(s *plan.Stream, key []byte) bool {
	if s.SinceStartDate() == nil {
		return false
	}
	found := endsInObjectID.FindSubmatch(key)
	if found == nil || s.KeyPath != nil {
		return true
	}
	id, _ := bson.ObjectIDFromHex(string(found[1])) // the pattern has checked it
	return id.Timestamp().Before(s.Settings.StartDate)
}

// baseline returns the place in the log after which a change is on its way, or
// none. It is exact if the bookmark tells all that the table has yet to get.
func (c *comparison) baseline(ctx context.Context, t *Table) (since source.LogPosition, isExact bool, err error) {
	s, client := c.stream, c.verifier.Client
	if s.Plan.SinceStartDate() != nil {
		t.note("rows that may be from before start_date were not compared")
	}
	switch {
	case s.Unsettled != "":
		return since, false, fmt.Errorf("%s; verify once a run has ended", s.Unsettled)
	case !s.Plan.Collection.Exists() && !s.Bookmark.Gone:
		return since, false, fmt.Errorf("the collection %s is missing, or the user may not see it", s.Plan.Collection)
	case s.Loaded && s.Plan.Method == config.Incremental:
		return since, true, nil
	}
	now, err := client.Now(ctx)
	if err != nil {
		return since, false, err
	}
	if since = s.Bookmark.LogPosition(); !s.Loaded || since.IsZero() {
		since = client.Present(now)
	}
	lost := errors.New("a view has no change stream")
	if !s.Plan.Collection.Computed() {
		lost = changes.CanResume(ctx, client, s.Plan, since, now)
	}
	switch {
	case s.Loaded && s.Plan.Method == config.LogBased && lost != nil:
		return since, false, fmt.Errorf("its bookmark cannot resume: %w", lost)
	case s.Loaded && lost == nil && (s.Plan.Method == config.LogBased || !s.Bookmark.LogPosition().IsZero()):
		return since, true, nil
	case lost != nil:
		since = source.LogPosition{}
	}
	t.note("no bookmark tells what has changed since the last run, so such changes count as differences, if a second look finds them too")
	return since, false, nil
}
