package postgres

import (
	"context"

	"github.com/cespare/xxhash/v2"
)

// spreadAfterBytes is how much a table takes through one lane before it gets them all.
const spreadAfterBytes = 1 << 20

// table is the loader's view of one table, which several streams may fill.
//
// Its rows go through its home lane, where sweeps and changes of SCHEMA keep
// their place among them at no cost. Once it proves large it is spread: each key
// then has a lane of its own. The lanes are drained whenever it changes between the two.
type table struct {
	name       tableName
	definition *definition
	odds       copyOdds

	home *lane
	// layout is that of the last row, and bytes counts the rows since the table was last gathered.
	layout *layout
	bytes  int
	spread bool
}

// route returns the lane for a row.
func (l *lanes) route(ctx context.Context, t *table, rowLayout *layout, key []byte) (*lane, error) {
	if t.layout != rowLayout {
		if err := l.gather(ctx, t); err != nil {
			return nil, err
		}
		t.layout = rowLayout
	}
	if !t.spread && t.bytes >= spreadAfterBytes && rowLayout.spreadable() && len(l.all) > 1 {
		if err := l.drain(ctx); err != nil {
			return nil, err
		}
		t.spread = true
	}
	if t.spread {
		return l.all[xxhash.Sum64(key)%uint64(len(l.all))], nil
	}
	return t.home, nil
}

// gather makes sure that what next goes through a table's home lane comes after all its rows.
func (l *lanes) gather(ctx context.Context, t *table) error {
	wasSpread := t.spread
	if t.spread, t.bytes = false, 0; wasSpread {
		return l.drain(ctx)
	}
	return nil
}
