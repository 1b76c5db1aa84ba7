package tap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/snapshot"
	"tap-mongodb/tap/state"
)

// outcome logs the summary, and returns what the exit code depends on.
func (r *run) outcome(err error) error {
	var failed, unfinished []string
	for _, s := range r.streams {
		s.ReportValues()
		if done, err := s.Outcome(); err != nil {
			failed = append(failed, fmt.Sprintf("stream %s: %v", s.Plan.ID, err))
		} else if !done {
			unfinished = append(unfinished, s.Plan.ID+remainder(s.Bookmark()))
		}
	}
	if r.target.Writer != nil {
		r.Meter.Summarize()
	}

	cause := cmp.Or(context.Cause(r.unlimited), context.Cause(r.limited))
	switch {
	case errors.Is(cause, singer.ErrOutput):
		return cause
	case err != nil && !errors.Is(err, cause):
		return err
	case len(failed) == 1:
		return errors.New(failed[0])
	case len(failed) > 1:
		return fmt.Errorf("%d of %d streams failed, first %s", len(failed), len(r.streams), failed[0])
	case cause == nil || (err == nil && len(unfinished) == 0):
		return nil
	case errors.Is(cause, snapshot.ErrTimeUp) && r.target.Writer == nil:
		return errors.New("max_run_seconds passed before the first stream could start; raise it")
	case errors.Is(cause, snapshot.ErrTimeUp) || (r.settings.Follow && errors.Is(cause, ErrInterrupted)):
		if len(unfinished) > 5 {
			unfinished = append(unfinished[:5], fmt.Sprintf("and %d more", len(unfinished)-5))
		}
		r.log.Info("stopped at a checkpoint; left for the next run: " + strings.Join(unfinished, ", "))
		return nil
	}
	return cause
}

// remainder says what an unfinished stream has left to do.
func remainder(b state.Bookmark) string {
	if b.Method == config.LogBased && b.Snapshot == state.Complete {
		return " (changes after " + b.LogPosition().Wall().Format(time.RFC3339) + ")"
	}
	return " (the rest of its scan)"
}
