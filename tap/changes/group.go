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

// Followers gives the whole deployment one follower, since each reads all of the
// oplog. Databases and single collections get their own only where their tokens
// or the user's rights demand it. collections are all that the databases hold, selected or not.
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

	shared := r.deploymentFollower(ctx, databases)
	if shared != nil {
		followers = append(followers, shared)
	}
	for _, database := range slices.Sorted(maps.Keys(databases)) {
		whole, apart := shared, false
		if shared == nil || !slices.Contains(shared.watch.Databases, database) {
			whole = r.newFollower(databases[database][0].collection, "")
			followers, apart = append(followers, whole), !r.Server.Causal || errors.Is(r.probe(ctx, whole), source.ErrUnauthorized)
		}
		for _, m := range databases[database] {
			f := whole
			if apart || m.position().Opaque() {
				f = r.newFollower(m.collection, m.collection.Name)
				followers = append(followers, f)
			}
			f.members, f.byCollection[namespaceOf(m.collection)] = append(f.members, m), append(f.byCollection[namespaceOf(m.collection)], m)
		}
	}
	for _, f := range followers {
		f.leaveOutUnselected(collections)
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

// deploymentFollower returns nil if there is just one database, or the deployment cannot be watched.
func (r *Run) deploymentFollower(ctx context.Context, databases map[string][]*member) *Follower {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(databases)), func(name string) bool { return name == "admin" || name == "config" || name == "local" })
	if len(names) < 2 || !r.Server.Causal {
		return nil
	}
	f := r.newFollower(databases[names[0]][0].collection, "")
	if f.watch.Databases = names; r.probe(ctx, f) != nil {
		return nil
	}
	return f
}

func (r *Run) probe(ctx context.Context, f *Follower) error {
	return r.Deployment.Probe(ctx, f.watch, r.Deployment.Present(r.Start))
}

// leaveOutUnselected has the server filter by name, if that leaves anything out.
func (f *Follower) leaveOutUnselected(collections []source.Collection) {
	names, databases := map[string]bool{}, map[string]bool{}
	for selected := range f.byCollection {
		names[selected.collection], databases[selected.database] = true, true
	}
	if f.watch.Collection == "" && len(names) <= maxMatchedNames && slices.ContainsFunc(collections, func(c source.Collection) bool {
		return databases[c.Database] && !c.Computed() && !names[c.Name]
	}) {
		f.watch.Only = slices.Sorted(maps.Keys(names))
	}
}

func (r *Run) newFollower(collection source.Collection, only string) *Follower {
	return &Follower{run: r, watch: Watch(r.Settings, collection, only), byCollection: map[namespace][]*member{}}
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
