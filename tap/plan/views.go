package plan

import (
	"errors"

	"tap-mongodb/singer"
	"tap-mongodb/tap/streammap"
	"tap-mongodb/tap/table"
)

// ViewQuestion asks what the objects and arrays in the stream's rows hold.
func (s *Stream) ViewQuestion() Question {
	return Question{s.Collection, s.Rule, table.NewViewSurvey(s.Settings.Values().PlainWriter(), s.Format.Mask.Apply), true}
}

// JSONColumns returns the columns of one of the stream's tables that views can read, or why there are none.
func (s *Stream) JSONColumns(output *streammap.Output) (columns []table.JSONColumn, err error) {
	if s.KeepsEvents(output.Keys) {
		return nil, errors.New("it is an audit trail, with a row for each event")
	}
	if output.Schema.Properties().Get("object_id") == nil {
		return nil, errors.New("its stream map leaves it no object_id")
	}
	for _, column := range output.Schema.Properties() {
		path, source := s.fields.Paths[column.Name], s.Format.Columns.Get(column.Name)
		if source == nil || (path == nil && column.Name != "document") || !output.Copies(column.Name) {
			continue
		}
		// Flattening makes text of JSON, and of any other value that such a column takes.
		kinds, stored := table.Parse(singer.Schema(source)).NonNull(), table.Parse(singer.Schema(column.Value))
		if isText := !stored.Takes(table.Object | table.Array); kinds&(table.Object|table.Array) != 0 && (kinds&^(table.Object|table.Array) == 0 || (!isText && stored.Kinds != table.Any)) {
			columns = append(columns, table.JSONColumn{Name: column.Name, Path: path, IsText: isText})
		}
	}
	return columns, nil
}
