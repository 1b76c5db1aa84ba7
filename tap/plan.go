package tap

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"tap-mongodb/singer"
	"tap-mongodb/singer/logging"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/preflight"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/state"
)

// inventory lists the databases, and reads what planning needs from the state.
func (t *Tap) inventory(ctx context.Context, saved *singer.State) (plan.Inventory, error) {
	collections, err := t.listCollections(ctx)
	return plan.Inventory{Settings: t.settings, Collections: collections, Histories: state.Histories(saved.Incoming())}, err
}

// planning is what a plan is for.
type planning int

const (
	// growing may add columns, and frozen has those that the tables have now.
	growing planning = iota
	frozen
	// onlyShares is frozen, and has just the streams of which a part has some to read.
	onlyShares
)

// plan decides what a run reads, and checks that against the data. With no catalog, it discovers one.
func (t *Tap) plan(ctx context.Context, catalog *singer.Catalog, saved *singer.State, mode planning) (*plan.Plan, error) {
	inventory, err := t.inventory(ctx, saved)
	if err != nil {
		return nil, err
	}
	if inventory.Frozen = mode != growing; mode == onlyShares {
		inventory.Skips = func(id string) bool { return !state.HasShare(saved.Incoming()[id]) }
	}
	given := catalog != nil
	if !given {
		if catalog, err = t.discover(ctx, inventory); err != nil {
			return nil, err
		}
	} else if len(inventory.Collections) == 0 && len(saved.Incoming()) == 0 {
		return nil, t.explainEmpty(ctx)
	}
	p, err := inventory.Plan(catalog, documents{t, ctx}, t.log)
	if err == nil {
		err = preflight.Check(ctx, t.client, p, t.log)
	}
	if err == nil && given && mode != onlyShares {
		t.warnOfStaleCatalog(ctx, p)
	}
	return p, err
}

// resume returns the bookmark that each of the plan's streams starts from.
func (t *Tap) resume(p *plan.Plan, saved *singer.State) ([]state.Bookmark, error) {
	bookmarks, reasons, problems := make([]state.Bookmark, len(p.Streams)), make([]string, len(p.Streams)), make([]error, len(p.Streams))
	// Checking thousands of bookmarks is a good part of an idle run.
	eachAtOnce(runtime.GOMAXPROCS(0), p.Streams, func(i int, s *plan.Stream) {
		bookmarks[i], reasons[i], problems[i] = state.Resume(saved.Incoming()[s.ID], s, time.Now())
	})
	for i, s := range p.Streams {
		if problems[i] != nil {
			return nil, config.InputError{Err: problems[i]}
		} else if reasons[i] != "" {
			t.log.Info(reasons[i], logging.StreamKey, s.ID)
		}
	}
	return bookmarks, nil
}

// resumePart is resume for a part. It takes the streams whose collections have gone out of the plan.
func (t *Tap) resumePart(p *plan.Plan, saved *singer.State) (bookmarks []state.Bookmark, err error) {
	var left []*plan.Stream
	for _, s := range p.Streams {
		switch bookmark, err := state.ResumePart(saved.Incoming()[s.ID], s); {
		case errors.Is(err, state.ErrCollectionReplaced):
			t.log.Warn(fmt.Sprintf("leaving it to the run after the merge: %v", err), logging.StreamKey, s.ID)
		case err != nil:
			return nil, config.InputError{Err: err}
		default:
			left, bookmarks = append(left, s), append(bookmarks, bookmark)
		}
	}
	p.Streams = left
	return bookmarks, nil
}

// warnOfStaleCatalog names the collections that have come or gone since the catalog was made.
func (t *Tap) warnOfStaleCatalog(ctx context.Context, p *plan.Plan) {
	const remedy = "Discover again: in Meltano, run with --refresh-catalog, or set use_cached_catalog to false"
	for _, entry := range p.Vanished(p.Listed) {
		t.log.Warn(fmt.Sprintf("%s.%s is gone, but the catalog lacks it, so its rows are not swept. Discover again, with --state", entry.Database, entry.Table))
	}
	inCatalog := source.ByName(p.Listed)
	lacking := slices.DeleteFunc(slices.Clone(p.Collections), func(c source.Collection) bool {
		_, isListed := inCatalog[c.String()]
		return isListed || !t.settings.Admits(c.Name)
	})
	if len(lacking) > 0 {
		lacking, _ = t.client.Readable(ctx, lacking)
	}
	if len(lacking) > 0 {
		t.log.Warn(fmt.Sprintf("the catalog lacks %s, which is therefore not read. %s", strings.Trim(fmt.Sprint(lacking), "[]"), remedy))
	}
}
