package parts

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"tap-mongodb/singer"
	"tap-mongodb/tap/output/batch"
	"tap-mongodb/tap/state"
)

// Merge returns the ordinary state that a folder's parts add up to. What a part
// has left unread stays to be read, and so does the share of one that is missing.
func Merge(folder string, log *slog.Logger) (*singer.State, error) {
	states, count, err := readAll(folder, log)
	if err != nil {
		return nil, err
	}
	if len(states) < count {
		log.Warn(fmt.Sprintf("%d of the %d parts are missing; their shares stay to be read", count-len(states), count))
	}
	numbers := slices.Sorted(maps.Keys(states))
	merged, unfinished := states[numbers[0]].Clone(), 0
	merged.Remove(stateKey)
	for id, text := range merged.Incoming() {
		if !state.IsOfPart(text) {
			continue
		}
		bookmarks := map[int]state.Bookmark{}
		for _, number := range numbers {
			if bookmarks[number], err = state.Parse(states[number].Incoming()[id]); err != nil {
				return nil, fmt.Errorf("part %d: the bookmark of %s: %w. %s", number, id, err, remedy)
			}
		}
		joined, err := state.Join(bookmarks)
		if err != nil {
			return nil, fmt.Errorf("the bookmarks of %s: %w. %s", id, err, remedy)
		}
		if merged.Track(id, joined); len(joined.Ranges) > 0 {
			unfinished++
		}
	}
	batch.MergeReceipts(merged, slices.Collect(maps.Values(states)))
	log.Info(fmt.Sprintf("merged %d parts; %d streams have some of their scan left", len(states), unfinished))
	return merged, nil
}

const remedy = "Remove that part's file, and its share is read again"

// readAll returns the parts by number, and how many their split has.
func readAll(folder string, log *slog.Logger) (states map[int]*singer.State, count int, err error) {
	paths, err := files(folder)
	if err != nil {
		return nil, 0, err
	}
	states = map[int]*singer.State{}
	var first *Part
	var firstPath string
	for _, path := range paths {
		saved, part, err := read(path)
		switch {
		case err != nil:
			return nil, 0, fmt.Errorf("%s: %w. %s", path, err, remedy)
		case part == nil && len(saved.Incoming()) > 0:
			return nil, 0, fmt.Errorf("%s is an ordinary state, not a part. Its run may have swept what the parts loaded, "+
				"so discard all the parts, and go on from the state that --split printed", path)
		case part == nil:
			log.Warn(path + " is empty, as if its target had confirmed nothing")
			continue
		case first == nil:
			first, firstPath = part, path
		case part.Split != first.Split:
			return nil, 0, fmt.Errorf("%s and %s are from different splits; remove the parts of the older one", firstPath, path)
		case states[part.Number] != nil:
			return nil, 0, fmt.Errorf("%s is part %d, as another file is; remove one of the two", path, part.Number)
		}
		states[part.Number] = saved
	}
	if first == nil {
		return nil, 0, fmt.Errorf("%s has no part-<number>.json with a state; go on from the state that --split printed", folder)
	}
	return states, first.Of, nil
}

// read returns no part for an empty file or an ordinary state.
func read(path string) (*singer.State, *Part, error) {
	text, err := singer.ReadText(path)
	if err != nil {
		return nil, nil, err
	}
	saved, err := singer.ParseState(text)
	if err != nil {
		return nil, nil, err
	}
	part, err := Of(saved)
	return saved, part, err
}
