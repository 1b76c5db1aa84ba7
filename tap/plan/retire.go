package plan

import (
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/table"
)

// maxBackfillFields is where a backfill's filter costs more than it saves.
const maxBackfillFields = 100

// Backfill is the rows that must be written again, since the columns have changed. No filter means all.
type Backfill struct {
	Filter bson.D
	IDs    raw.Range
}

// computedName keeps a map from changing the type of a column, which targets cannot do.
func (s *Stream) computedName(output, column string, schema singer.Schema) string {
	old, kind := s.inference.history.Table.Tables[output].Type(column), table.Parse(schema).NonNull()
	if old == nil || old.NonNull() == kind || kind.Name() == "" {
		return column
	}
	return table.SiblingName(column, kind)
}

// retireColumns keeps each table's old columns in its SCHEMA, and notes what the tables will have.
func (s *Stream) retireColumns() {
	before := s.inference.history.Table
	s.Table.Tables = maps.Clone(before.Tables)
	if s.Table.Tables == nil {
		s.Table.Tables = map[string]table.Remembered{}
	}
	remembered := 0
	for _, output := range s.Outputs {
		var masked singer.Object
		if s.Settings.InferSchema && output.Copies(table.Overflow) {
			masked = slices.DeleteFunc(slices.Concat(s.masked, output.Removed), func(c singer.Member) bool {
				return s.Table.JSONText && table.Parse(singer.Schema(c.Value)).Takes(table.Object|table.Array)
			})
		}
		if s.leavesDocumentColumn() && !s.Settings.Maps.Flattens() {
			masked = append(masked, singer.Member{Name: "document", Value: table.Object.Schema()})
		}
		change := before.Tables[output.Name].Change(output.Schema.Properties(), masked)
		output.Retire(change.Retired)
		s.Table.Tables[output.Name] = change.After
		s.Table.Size, remembered = s.Table.Size+len(change.After), remembered+len(before.Tables[output.Name])
		s.Retired = append(s.Retired, change.NewlyRetired...)
		if before.Tables[output.Name] != nil {
			s.Added = append(s.Added, change.Added...)
		}
	}
	wasMerged := remembered > before.Size
	switch {
	case s.Audit:
	case wasMerged || s.Retired != nil || (s.Settings.InferSchema && s.inference.fromFormat1()):
		s.Backfill = &Backfill{}
	case len(before.New) > 0 && len(s.Table.Inferred) > len(before.Inferred):
		s.Backfill = &Backfill{s.holding(before.New), raw.Range{From: before.NewFrom, Through: before.NewThrough}}
	}
}

// leavesDocumentColumn reports whether a bookmark that lists no columns is surely of the object layout, and this run is not.
func (s *Stream) leavesDocumentColumn() bool {
	h := s.inference.history
	return s.Settings.Flat() && h.Name != "" && h.Table.Tables == nil && h.Contents == "" && (h.Method != "" || s.Settings.InferSchema)
}

// holding returns a filter for the documents that have such values, or nil if none can say so.
func (s *Stream) holding(sightings []table.Sighting) bson.D {
	var tests bson.A
	for _, sighting := range sightings {
		field, test := table.Column{Path: sighting.Path}.Field(), bson.M{"$type": int(int8(sighting.Type))}
		if !slices.Equal(config.SplitPaths([]string{field})[0], sighting.Path) || config.CheckPath(field) != nil || slices.ContainsFunc(sighting.Path, isOperator) {
			return nil
		}
		if s.treat(sighting.Path) == table.Hashed {
			test = bson.M{"$exists": true}
		}
		tests = append(tests, bson.M{field: test})
	}
	if len(tests) > maxBackfillFields {
		return nil
	}
	return bson.D{{Key: "$or", Value: tests}}
}

func isOperator(name string) bool { return name != "" && name[0] == '$' }

// SinceStartDate returns a filter that leaves out what start_date does, or nil.
func (s *Stream) SinceStartDate() bson.D {
	start, field := s.Settings.StartDate, "_id"
	if s.Method != config.Incremental || start.IsZero() {
		return nil
	}
	var earlier bson.A
	if s.KeyPath != nil {
		field = s.Rule.ReplicationKey
		earlier = bson.A{bson.M{field: bson.M{"$lt": start}}}
	}
	return bson.D{{Key: "$nor", Value: append(earlier, bson.M{field: bson.M{"$lt": raw.ObjectIDAt(start.Unix()).Value()}})}}
}
