package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/tap/config"

	"github.com/tidwall/gjson"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/table"
)

// Digests stand in a bookmark for the settings that its rows were read under. A
// change of any takes a new snapshot. Contents decides which rows there are, so
// that snapshot is swept even in INCREMENTAL.
type Digests struct {
	Contents, Rendering, EventFilter string
	// Resync is that of the resync setting, whose change takes a rescan instead.
	Resync string
}

// digestContents covers each setting that makes the rows already loaded wrong when
// it changes. It is empty under the defaults, and is part of the state format.
func (s *Stream) digestContents(include, exclude [][]string) string {
	var parts []string
	add := func(applies bool, name string, value any) {
		if applies {
			parts = append(parts, fmt.Sprintf("%s=%q", name, value))
		}
	}
	sorted := func(paths [][]string) [][]string { return slices.SortedFunc(slices.Values(paths), slices.Compare) }
	filter, _ := bson.Marshal(raw.And(s.Rule.Filter)) // it came from BSON
	add(len(s.Rule.Filter) > 0, "filter", filter)
	add(include != nil, "include", sorted(include))
	add(exclude != nil, "exclude", sorted(exclude))
	add(s.Rule.Hash != nil, "hash", sorted(config.SplitPaths(s.Rule.Hash)))
	add(s.Rule.Hash != nil, "hash_key", s.Settings.HashKey)
	add(s.KeyPath != nil, "key", s.KeyPath)
	// An inferred field needs no snapshot: its rows are backfilled.
	add(s.Settings.InferSchema, "layout", "inferred")
	add(s.Settings.Flat() && !s.Settings.InferSchema, "layout", slices.Sorted(slices.Values(s.declaredNames)))
	add(s.Settings.JSONMode != "plain", "json", s.Settings.JSONMode)
	add(s.Settings.Dates == record.DatesMilliseconds, "dates", s.Settings.Dates)
	return digest(parts...)
}

// digestRendering covers the settings that decide how a row's values are
// written, beyond those of digestContents. It is never empty.
func (s *Stream) digestRendering() string {
	values := s.Format.Values
	parts := []string{fmt.Sprint("nul=", values.KeepNUL), fmt.Sprint("clamp=", values.Dates == record.DatesClamp), fmt.Sprint("uuid=", values.LegacyUUID)}
	for _, name := range []string{"document", "operation_type", "cluster_time", "namespace"} {
		parts = append(parts, fmt.Sprint(name, "=", s.Format.Columns.Get(name) != nil || (name == "namespace" && s.Format.Constants != nil)))
	}
	// Inferred types follow the data, not the settings.
	for _, column := range s.inference.declared {
		parts = append(parts, column.Name+":"+table.Parse(column.Declared).String())
	}
	if document := s.Format.Columns.Get("document"); document != nil && s.Settings.Flatten {
		parts = append(parts, "document:"+table.Parse(singer.Schema(document)).String())
	}
	for _, output := range s.Outputs {
		if output.Recipe != "" {
			parts = append(parts, output.Name+"\n"+output.Recipe)
		}
	}
	slices.Sort(parts)
	return digest(parts...)
}

// digestEventFilter covers the settings under which a mirror misses changes. It is empty if there are none.
func (s *Stream) digestEventFilter() string {
	if s.Method != config.LogBased || s.Audit {
		return ""
	}
	parts := slices.DeleteFunc([]string{"insert", "update", "replace", "delete"}, s.Settings.Takes)
	for _, stage := range s.Settings.Pipeline {
		parts = append(parts, fmt.Sprint(gjson.ParseBytes(stage).Value()))
	}
	return digest(parts...)
}

func digest(parts ...string) string {
	if len(parts) == 0 {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}
