package tap

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/table"
)

// digestShape covers each setting that makes the rows already loaded wrong when
// it changes. It is empty under the defaults, and is part of the state format.
func (s *stream) digestShape(include, exclude [][]string, fields singer.Object) string {
	var parts []string
	add := func(applies bool, name string, value any) {
		if applies {
			parts = append(parts, fmt.Sprintf("%s=%q", name, value))
		}
	}
	sorted := func(paths [][]string) [][]string { return slices.SortedFunc(slices.Values(paths), slices.Compare) }
	filter, _ := bson.Marshal(raw.And(s.rule.filter)) // it came from BSON
	add(len(s.rule.filter) > 0, "filter", filter)
	add(include != nil, "include", sorted(include))
	add(exclude != nil, "exclude", sorted(exclude))
	add(s.rule.Hash != nil, "hash", sorted(splitPaths(s.rule.Hash)))
	add(s.rule.Hash != nil, "hash_key", s.settings.HashKey)
	add(s.keyPath != nil, "key", s.keyPath)
	// An inferred field needs no backfill: until it had a column, it was in the overflow.
	add(s.settings.InferSchema, "layout", "inferred")
	add(s.settings.flat() && !s.settings.InferSchema, "layout", slices.Sorted(slices.Values(fields.Names())))
	add(s.settings.JSONMode != "plain", "json", s.settings.JSONMode)
	add(s.settings.Dates == record.DatesMilliseconds, "dates", s.settings.Dates)
	return digest(parts...)
}

// digestRendering covers the settings that decide how a row's values are
// written, beyond those of digestShape. It is never empty.
func (s *stream) digestRendering() string {
	values := s.format.Values
	parts := []string{fmt.Sprint("nul=", values.KeepNUL), fmt.Sprint("clamp=", values.Dates == record.DatesClamp), fmt.Sprint("uuid=", values.LegacyUUID)}
	for _, name := range []string{"document", "operation_type", "cluster_time", "namespace"} {
		parts = append(parts, fmt.Sprint(name, "=", s.format.Columns.Get(name) != nil))
	}
	// Inferred types follow the data, not the settings.
	if !s.settings.InferSchema && (s.settings.flat() || s.settings.Flatten) {
		for _, column := range s.format.Columns {
			if column.Name == "document" || s.settings.layout().IsField(column.Name) {
				parts = append(parts, column.Name+":"+table.Parse(singer.Schema(column.Value)).String())
			}
		}
	}
	for _, output := range s.outputs {
		if output.Recipe != "" {
			parts = append(parts, output.Name+"\n"+output.Recipe)
		}
	}
	slices.Sort(parts)
	return digest(parts...)
}

// digestEventFilter covers the settings under which a mirror misses changes. It is empty if there are none.
func (s *stream) digestEventFilter() string {
	if s.method != LogBased || s.audit {
		return ""
	}
	parts := slices.DeleteFunc([]string{"insert", "update", "replace", "delete"}, s.settings.takes)
	for _, stage := range s.settings.Pipeline {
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
