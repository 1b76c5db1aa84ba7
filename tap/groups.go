package tap

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tap-mongodb/tap/source"
)

const (
	// maxMatchedNames bounds the names that the server is asked to filter on:
	// it compares each oplog entry with every one.
	maxMatchedNames = 100
	// clockSlack is how far ahead of the server a bookmark may be.
	clockSlack = time.Minute
)

var (
	errStandalone = errors.New("LOG_BASED needs change streams, which a standalone server lacks; " +
		"start mongod with --replSet and run rs.initiate() (one node is enough), or use INCREMENTAL or FULL_TABLE")
	errFromTheFuture = errors.New("the bookmark is ahead of the server's clock, so it is from another cluster or from before a restore")
)

// groupChangeStreams gives each database one change stream. It watches single
// collections only where the user's rights or the tokens demand it.
func (r *run) groupChangeStreams(ctx context.Context, p *plan) (groups []*group) {
	databases := map[string][]*feed{}
	for _, f := range r.feeds {
		if f.method != LogBased {
			continue
		}
		if err := r.canWatch(f.stream); err != nil {
			f.finish(ctx, err)
			continue
		}
		if !f.collection.Exists() && f.bookmark.Snapshot == complete && !f.bookmark.Gone {
			f.warnMissing()
		}
		databases[f.collection.Database] = append(databases[f.collection.Database], f)
	}

	for _, database := range slices.Sorted(maps.Keys(databases)) {
		whole := r.newGroup(databases[database][0].collection, "")
		apart := !r.client.Server.Causal || errors.Is(r.client.Probe(ctx, whole.watch, r.client.Present(r.start)), source.ErrUnauthorized)
		for _, f := range databases[database] {
			g := whole
			if apart || f.bookmark.logPosition().Opaque() {
				g = r.newGroup(f.collection, f.collection.Name)
				groups = append(groups, g)
			}
			g.feeds, g.byCollection[f.collection.Name] = append(g.feeds, f), append(g.byCollection[f.collection.Name], f)
		}
		unselected := slices.ContainsFunc(p.collections, func(c source.Collection) bool {
			return c.Database == database && !c.Computed() && whole.byCollection[c.Name] == nil
		})
		if unselected && len(whole.byCollection) <= maxMatchedNames {
			whole.watch.Only = slices.Sorted(maps.Keys(whole.byCollection))
		}
		groups = append(groups, whole)
	}

	for _, g := range groups {
		g.watch.Expanded = r.settings.wantsExpandedEvents() && !g.all(func(f *feed) bool { return !f.takesEventsAboutNoDocument() })
		// Only expanded events tell an array index from a numeric key, which a mask must know.
		g.watch.Expanded = g.watch.Expanded || (g.watch.NeedsUpdateDescription && !g.all(func(f *feed) bool { return f.format.Mask == nil }))
		ahead := func(position source.LogPosition) bool { return isAhead(position, r.start) }
		if !g.all(func(f *feed) bool { return !ahead(f.bookmark.logPosition()) }) {
			if err := g.loseHistory(ctx, errFromTheFuture, ahead); err != nil {
				g.each(ctx, func(*feed) error { return err })
			}
		}
	}
	return groups
}

func isAhead(position source.LogPosition, now source.Moment) bool {
	return position.Wall().After(now.Wall.Add(clockSlack)) && position.Time.T > now.Cluster.T+1
}

func (r *run) newGroup(collection source.Collection, only string) *group {
	return &group{run: r, watch: r.settings.watch(collection, only), byCollection: map[string][]*feed{}}
}

// watch describes the change stream for a collection's database or, with only, for the collection.
func (s *Settings) watch(collection source.Collection, only string) source.Watch {
	return source.Watch{
		Database: collection.Database, Collection: only, Readable: collection.Name,
		Stages: s.pipeline, ServerLookup: s.pipeline != nil && s.FullDocument == "lookup",
		PostImages: s.FullDocument == "post_image", PreImages: s.wantsField("document_before"),
		NeedsUpdateDescription: s.wantsField("update_description") || s.wantsField("raw_event"),
		MayEnable:              s.EnableStreams,
	}
}

// wantsExpandedEvents reports whether operation_types has one that the server sends only if asked.
func (s *Settings) wantsExpandedEvents() bool {
	return slices.ContainsFunc(s.OperationTypes, func(operation string) bool {
		return !slices.Contains([]string{"insert", "update", "replace", "delete", "drop", "rename", "dropDatabase", "invalidate"}, operation)
	})
}

// canWatch returns the reasons against LOG_BASED that are known before any event is read.
func (t *Tap) canWatch(s *stream) error {
	switch {
	case t.client.Server.Standalone():
		return errStandalone
	case s.collection.LacksImages && (t.settings.FullDocument == "post_image" || t.settings.wantsField("document_before")):
		return fmt.Errorf("the collection keeps no pre- and post-images, which full_document: post_image and document_before need. "+
			"On MongoDB 6.0 or later, run db.runCommand({collMod: %q, changeStreamPreAndPostImages: {enabled: true}})", s.collection.Name)
	}
	return nil
}
