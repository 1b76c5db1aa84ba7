package tap

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/record"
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
	if parts == nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}
