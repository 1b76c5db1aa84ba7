package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/output"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// maxMatchedNames bounds the names that the server is asked to filter on: it
// compares each oplog entry with every one.
const maxMatchedNames = 100

var errStandalone = errors.New("LOG_BASED needs change streams, which a standalone server lacks; " +
	"start mongod with --replSet and run rs.initiate() (one node is enough), or use INCREMENTAL or FULL_TABLE")

// Followers gives each database one follower. Single collections get their own
// only where their tokens or the user's rights demand it.
// collections are all that the databases hold, selected or not.
func (r *Run) Followers(ctx context.Context, streams []*output.Stream, collections []source.Collection) (followers []*Follower) {
	databases := map[string][]*member{}
	for _, out := range streams {
		collection := out.Plan.Collection
		if err := CanWatch(r.Server, out.Plan); err != nil {
			out.Finish(ctx, err)
			continue
		}
		if b := out.Bookmark(); !collection.Exists() && b.Snapshot == state.Complete && !b.Gone {
			out.WarnMissing()
		}
		databases[collection.Database] = append(databases[collection.Database], r.newMember(out))
	}

	for _, database := range slices.Sorted(maps.Keys(databases)) {
		whole := r.newFollower(databases[database][0].collection, "")
		apart := !r.Server.Causal || errors.Is(r.Deployment.Probe(ctx, whole.watch, r.Deployment.Present(r.Start)), source.ErrUnauthorized)
		for _, m := range databases[database] {
			f, name := whole, m.collection.Name
			if apart || m.position().Opaque() {
				f = r.newFollower(m.collection, name)
				followers = append(followers, f)
			}
			f.members, f.byCollection[name] = append(f.members, m), append(f.byCollection[name], m)
		}
		hasUnselected := slices.ContainsFunc(collections, func(c source.Collection) bool {
			return c.Database == database && !c.Computed() && whole.byCollection[c.Name] == nil
		})
		if hasUnselected && len(whole.byCollection) <= maxMatchedNames {
			whole.watch.Only = slices.Sorted(maps.Keys(whole.byCollection))
		}
		followers = append(followers, whole)
	}

	isAhead := func(position source.LogPosition) bool { return CheckClock(position, r.Start) != nil }
	for _, f := range followers {
		f.watch.Expanded = slices.ContainsFunc(f.members, func(m *member) bool {
			// Only expanded events tell an array index from a numeric key, which a mask must know.
			return (f.watch.NeedsUpdateDescription && m.out.Plan.Format.Mask != nil) ||
				(wantsExpandedEvents(r.Settings) && m.out.Plan.TakesEventsAboutNoDocument())
		})
		if slices.ContainsFunc(f.members, func(m *member) bool { return isAhead(m.position()) }) {
			if err := f.loseHistory(ctx, errFromTheFuture, isAhead); err != nil {
				f.each(ctx, f.members, func(*member) error { return err })
			}
		}
	}
	return followers
}

func (r *Run) newFollower(collection source.Collection, only string) *Follower {
	return &Follower{run: r, watch: Watch(r.Settings, collection, only), byCollection: map[string][]*member{}}
}

// Watch describes the change stream for a collection's database or, with only, for the collection.
func Watch(s *config.Settings, collection source.Collection, only string) source.Watch {
	return source.Watch{
		Database: collection.Database, Collection: only, Readable: collection.Name,
		Stages: s.Stages, ServerLookup: s.Stages != nil && s.FullDocument == "lookup",
		PostImages: s.FullDocument == "post_image", PreImages: s.WantsField("document_before"),
		NeedsUpdateDescription: s.WantsField("update_description") || s.WantsField("raw_event"),
		MayEnable:              s.EnableStreams,
	}
}

// wantsExpandedEvents reports whether operation_types has one that the server sends only if asked.
func wantsExpandedEvents(s *config.Settings) bool {
	return slices.ContainsFunc(s.OperationTypes, func(operation string) bool {
		return !slices.Contains([]string{"insert", "update", "replace", "delete", "drop", "rename", "dropDatabase", "invalidate"}, operation)
	})
}

// CanResume returns why a stream's changes cannot be read from a position on, if they cannot.
func CanResume(ctx context.Context, client *source.Client, stream *plan.Stream, from source.LogPosition, now source.Moment) error {
	if err := cmp.Or(CanWatch(client.Server, stream), CheckClock(from, now)); err != nil {
		return err
	}
	return client.Probe(ctx, Watch(stream.Settings, stream.Collection, stream.Collection.Name), from)
}

// CanWatch returns the reasons against LOG_BASED that are known before any event is read.
func CanWatch(server source.Server, stream *plan.Stream) error {
	switch settings := stream.Settings; {
	case server.Standalone():
		return errStandalone
	case stream.Collection.LacksImages && (settings.FullDocument == "post_image" || settings.WantsField("document_before")):
		return fmt.Errorf("the collection keeps no pre- and post-images, which full_document: post_image and document_before need. "+
			"On MongoDB 6.0 or later, run db.runCommand({collMod: %q, changeStreamPreAndPostImages: {enabled: true}})", stream.Collection.Name)
	}
	return nil
}
