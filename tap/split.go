package tap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/parts"
)

// Split is --split. It begins each scan that is due, and writes the states of the
// parts that are to read them. Its output has each SCHEMA, and the state that the parts come from.
func (t *Tap) Split(ctx context.Context, job Job, count int, folder string) error {
	r := &run{Tap: t, Job: job}
	r.target.Writer = singer.NewWriter(job.Out, nil, time.Hour)
	if _, err := r.prepare(ctx); err != nil || r.part != nil {
		return errors.Join(cmp.Or(err, error(config.InputError{Err: errors.New("the state is a part; merge it with the others first")})), r.target.Writer.Close())
	}
	scans, err := r.share(ctx, count)
	if err = errors.Join(err, r.target.Writer.Close()); err != nil {
		return err
	}
	if err := parts.Write(folder, count, job.State, scans); err != nil {
		return config.InputError{Err: fmt.Errorf("--parts: %w", err)}
	}
	t.log.Info(fmt.Sprintf("shared the scans of %d streams among %d parts in %s", len(scans), count, folder))
	r.target.Writer = singer.NewWriter(job.Out, job.State, time.Hour)
	for _, s := range r.streams {
		err = cmp.Or(err, s.Declare(ctx))
	}
	return errors.Join(err, r.target.Writer.Close())
}

func (r *run) share(ctx context.Context, count int) (scans []parts.Scan, err error) {
	group, beginning := errgroup.WithContext(ctx)
	group.SetLimit(r.settings.Parallelism)
	for _, s := range r.streams {
		group.Go(func() error {
			if err := parts.Begin(beginning, r.client, s, r.start); err != nil {
				return fmt.Errorf("stream %s: %w", s.Plan.ID, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var unread []*parts.Unread
	for _, s := range r.streams {
		if left := parts.UnreadOf(r.client, s, r.start); left != nil {
			scans, unread = append(scans, parts.Scan{Stream: s.Plan.ID, Bookmark: s.Bookmark()}), append(unread, left)
		}
	}
	works, err := parts.Weigh(ctx, unread, count, r.settings.Parallelism)
	for i, shares := range parts.Deal(works, count) {
		scans[i].Shares = shares
	}
	return scans, err
}

// scanShare is the whole work of a part on one stream: no events, and no sweep.
func (r *run) scanShare(ctx context.Context, s *output.Stream, checkpointed func()) error {
	return parts.Read(ctx, s, r.client.Reader(s.Plan.Collection, s.Plan.Rule.Filter, r.start.Cluster), checkpointed)
}
