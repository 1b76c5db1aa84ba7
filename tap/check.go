package tap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"tap-mongodb/singer/logging"

	"tap-mongodb/tap/changes"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/state"
	"tap-mongodb/tap/verify"

	"github.com/dustin/go-humanize"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/source"
)

// CheckReport is the result of --check.
type CheckReport struct {
	OK    bool        `json:"ok"`
	Lines []CheckLine `json:"checks"`
}

// CheckLine is one finding. Its status is "ok", "note" or "FAIL".
type CheckLine struct {
	Status  string `json:"status"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
	// These two are in seconds, and only for a bookmark in a change stream.
	Lag    *float64 `json:"lag_seconds,omitempty"`
	Margin *float64 `json:"oplog_margin_seconds,omitempty"`
}

// WriteText writes a line for each finding.
func (r CheckReport) WriteText(out io.Writer) error {
	for _, line := range r.Lines {
		if _, err := fmt.Fprintf(out, "%-4s  %-18s  %s\n", line.Status, line.Subject, line.Text); err != nil {
			return err
		}
	}
	return nil
}

// checker gathers the report of --check.
type checker struct {
	*Tap
	lines    []CheckLine
	redact   func(string) string
	failures int
	now      source.Moment
	oldest   *time.Time // the start of the oplog, once it is known
	wasCut   bool
}

// Diagnose is --check. It reports whether a sync could run, with a remedy for
// each failure, and changes nothing. catalog and saved may be nil.
func Diagnose(ctx context.Context, settings *config.Settings, catalog *singer.Catalog, saved *singer.State, log *logging.Log) (CheckReport, error) {
	c := &checker{redact: log.Redact}
	var err error
	switch c.Tap, err = Connect(ctx, settings, slog.New(log)); {
	case errors.Is(err, source.ErrLogin):
		c.line("connection", nil, "the server answers")
		c.line("login", err, "")
	case err != nil:
		c.line("connection", err, "")
	default:
		defer c.Close()
		c.checkServer(ctx)
		c.checkWarehouse(ctx)
		c.checkStreams(ctx, catalog, saved)
	}
	if c.failures > 0 {
		return CheckReport{false, c.lines}, fmt.Errorf("--check found %d to mend; see the lines marked FAIL", c.failures)
	}
	return CheckReport{true, c.lines}, nil
}

func (c *checker) line(subject string, failure error, format string, arguments ...any) {
	status, text := "ok", fmt.Sprintf(format, arguments...)
	if failure != nil {
		status, text = "FAIL", failure.Error()
		c.failures++
	}
	c.print(status, subject, text)
}

func (c *checker) print(status, subject, text string) {
	c.lines = append(c.lines, CheckLine{Status: status, Subject: subject, Text: c.redact(strings.ReplaceAll(text, "\n", " "))})
}

func (c *checker) checkWarehouse(ctx context.Context) {
	if c.settings.Warehouse != nil {
		warehouse, err := verify.Connect(ctx, c.settings.Warehouse)
		c.line("warehouse", err, "PostgreSQL answers")
		warehouse.Close()
	}
}

func (c *checker) checkServer(ctx context.Context) {
	version, topology, user := c.client.Describe(ctx)
	c.line("connection", nil, "the server answers")
	if user == "" {
		c.print("note", "login", "not logged in as any user")
	} else {
		c.line("login", nil, "logged in as %s", user)
	}
	var err error
	c.now, err = c.client.Now(ctx)
	c.line("server", err, "version %s, %s", version, topology)
}

func (c *checker) checkStreams(ctx context.Context, catalog *singer.Catalog, saved *singer.State) {
	if saved == nil {
		saved = singer.NewState()
		c.print("note", "bookmarks", "no state was given, so none is checked. "+howToGetState)
	} else if written := lastWritten(saved); !written.IsZero() {
		// Meltano's invoke passes whichever state an earlier command left behind.
		c.print("note", "bookmarks", fmt.Sprintf("the state is from a run of %s, %s. If there was a later run, this is stale. %s",
			written.UTC().Format(time.RFC3339), humanize.RelTime(written, time.Now().Add(time.Second), "ago", "ahead"), howToGetState))
	} else {
		c.print("note", "bookmarks", "the state does not say how old it is. "+howToGetState)
	}
	var bookmarks []state.Bookmark
	p, err := c.plan(ctx, catalog, saved, frozen)
	if err == nil {
		bookmarks, err = c.resume(p, saved)
	}
	if err != nil {
		c.line("streams", err, "")
		return
	}
	c.line("streams", nil, "%d selected", len(p.Streams))
	watchable := false
	for i, s := range p.Streams {
		c.checkReadable(ctx, s)
		if s.Method == config.LogBased {
			c.checkChangeStream(ctx, s, bookmarks[i].LogPosition())
			watchable = true
		} else if bookmarks[i].Snapshot != state.FirstDue {
			c.line(s.ID, nil, "its bookmark can resume, and does not expire")
		}
	}
	if !watchable && len(p.Streams) > 0 {
		c.noteChangeStreams(ctx, p.Streams)
	}
}

const howToGetState = "For Meltano's, run `meltano state get <state id> > state.json`, and add --state state.json"

// lastWritten returns the latest time that any bookmark tells of, or zero.
func lastWritten(saved *singer.State) (latest time.Time) {
	for _, history := range state.Histories(saved.Incoming()) {
		if history.At.After(latest) {
			latest = history.At
		}
	}
	return latest
}

func (c *checker) checkReadable(ctx context.Context, s *plan.Stream) {
	if !s.Collection.Exists() {
		c.line(s.ID, fmt.Errorf("%s is missing, or the user may not see it; grant the read role, or deselect the stream", s.Collection), "")
		return
	}
	reader := c.client.Reader(s.Collection, s.Rule.Filter, bson.Timestamp{})
	err := reader.Probe(ctx)
	size := "a " + s.Collection.Kind + ", not counted"
	if err == nil && !s.Collection.Computed() {
		var count int64
		count, err = c.client.Count(ctx, s.Collection)
		size = humanize.Comma(count) + " documents"
		if count > 0 {
			size += ", " + humanize.Bytes(uint64(reader.Bytes(ctx)))
		}
	}
	c.line(s.ID, err, "readable by %s; %s", s.Method, strings.TrimSuffix(size, ", 0 B"))
}

func (c *checker) probeChangeStream(ctx context.Context, s *plan.Stream) error {
	if err := changes.CanWatch(c.client.Server, s); err != nil {
		return err
	}
	return c.client.Probe(ctx, changes.Watch(c.settings, s.Collection, s.Collection.Name), c.client.Present(c.now))
}

// noteChangeStreams tells those who do not use LOG_BASED whether they could.
func (c *checker) noteChangeStreams(ctx context.Context, streams []*plan.Stream) {
	for _, s := range streams {
		if !s.Collection.Computed() {
			if err := c.probeChangeStream(ctx, s); err != nil {
				c.print("note", "change streams", "not needed here, and not available: "+err.Error())
			} else {
				c.line("change streams", nil, "they work, so LOG_BASED is possible")
			}
			return
		}
	}
}

func (c *checker) checkChangeStream(ctx context.Context, s *plan.Stream, position source.LogPosition) {
	err := c.probeChangeStream(ctx, s)
	c.line(s.ID, err, "change streams work")
	if err != nil || position.IsZero() {
		return
	}

	watch := changes.Watch(c.settings, s.Collection, s.Collection.Name)
	if err = changes.CanResume(ctx, c.client, s, position, c.now); err != nil {
		c.line(s.ID, fmt.Errorf("%w; reload the stream with --full-refresh or on_history_lost: resnapshot", err), "")
		return
	}
	if position.Time.IsZero() {
		c.line(s.ID, nil, "its bookmark can resume")
		return
	}
	if c.oldest == nil {
		oldest, err := c.client.OldestEvent(ctx, watch, c.now.Wall)
		if c.oldest, c.wasCut = &oldest, !oldest.IsZero(); !c.wasCut {
			oldest = c.client.OplogStart(ctx, watch, c.now.Wall)
		}
		if err != nil {
			c.line("oplog", err, "")
		}
	}
	lag, margin := max(0, c.now.Wall.Sub(position.Wall())).Round(time.Second), max(0, position.Wall().Sub(*c.oldest))
	if !c.wasCut {
		c.line(s.ID, nil, "its bookmark can resume: %s behind now, the oplog has never been cut", lag)
	} else {
		c.line(s.ID, nil, "its bookmark can resume: %s behind now, %s from the oldest end of the oplog", lag, margin)
	}
	if !c.oldest.IsZero() {
		c.lines[len(c.lines)-1].Margin = new(margin.Seconds())
	}
	c.lines[len(c.lines)-1].Lag = new(lag.Seconds())
}
