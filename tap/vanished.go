package tap

import (
	"context"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/source"
)

// vanished returns an entry for each bookmark whose collection is not among
// these, and whose drop has yet to reach the target.
func (t *Tap) vanished(collections []source.Collection, bookmarks map[string]*Bookmark) (entries []*singer.Entry) {
	present := byName(collections)
	for _, id := range slices.Sorted(maps.Keys(bookmarks)) {
		b := bookmarks[id]
		collection := source.Collection{Database: b.Database, Name: b.Collection}
		_, exists := present[collection.String()]
		seesDrops := b.Method == LogBased || (b.Method == FullTable && b.Swept)
		settled := b.Gone && b.Snapshot == complete && !b.SweepAgain
		if exists || !seesDrops || settled || !t.settings.reads(b.Database) || !t.settings.admits(b.Collection) {
			continue
		}
		entry := t.settings.entry(id, collection, singer.Members([]byte(b.Columns)))
		entry.ReplicationMethod = string(b.Method)
		if b.Audit {
			entry.KeyProperties = singer.Names{"replication_key"}
		}
		entries = append(entries, entry)
	}
	return entries
}

// bookmarked returns the collections that have been loaded. Settings may name them even when they are gone.
func bookmarked(bookmarks map[string]*Bookmark) (collections []source.Collection) {
	for _, id := range slices.Sorted(maps.Keys(bookmarks)) {
		if b := bookmarks[id]; b.Collection != "" {
			collections = append(collections, source.Collection{Database: b.Database, Name: b.Collection})
		}
	}
	return collections
}

// wasDropped reports whether a missing collection counts as empty though no event
// said so: an earlier run read it, the user may still read it, and its database
// is there. A wrong server or a lost right must not sweep a table.
func (t *Tap) wasDropped(ctx context.Context, s *stream, p *plan) bool {
	b := p.bookmarks[s.id]
	return !s.collection.Exists() && s.sweeps && b != nil && b.Snapshot != firstDue &&
		b.Database == s.collection.Database && b.Collection == s.collection.Name &&
		slices.ContainsFunc(p.collections, func(c source.Collection) bool { return c.Database == b.Database }) &&
		t.client.Reader(s.collection, nil, bson.Timestamp{}).Probe(ctx) == nil
}
