package output

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"tap-mongodb/tap/table"
)

// reportColumns logs how the stream's SCHEMA differs from the last run's.
func (s *Stream) reportColumns() {
	if added := s.Plan.Added; added != nil {
		s.Log.Info(fmt.Sprintf("adding the %s %s", english.PluralWord(len(added), "column", ""), someOf(added)))
		s.Task.Count("columns_added", len(added))
	}
	if retired := s.Plan.Retired; retired != nil {
		s.Log.Info(fmt.Sprintf("retiring the %s %s: null is written there from now on", english.PluralWord(len(retired), "column", ""), someOf(retired)))
		s.Task.Count("columns_retired", len(retired))
	}
}

// reportOverflow logs what this run has left in the overflow.
func (s *Stream) reportOverflow() {
	if s.overflowed == 0 {
		return
	}
	line := fmt.Sprintf("%s %s went to %s", humanize.Comma(int64(s.overflowed)), english.PluralWord(s.overflowed, "value", ""), table.Overflow)
	var fields []string
	for _, sighting := range s.bookmark.Table.New {
		fields = append(fields, table.Column{Path: sighting.Path}.Field())
	}
	if fields != nil {
		slices.Sort(fields)
		line += "; the next run adds columns for " + someOf(slices.Compact(fields))
	}
	s.Log.Info(line)
	s.Task.Count("overflow_count", s.overflowed)
}

func someOf(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
