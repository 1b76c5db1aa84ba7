package plan

import (
	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/table"
)

// NewEntry returns what discovery gives for a collection, with these inferred fields.
func NewEntry(s *config.Settings, id string, collection source.Collection, fields singer.Object) *singer.Entry {
	keys := singer.Names{"object_id"}
	if s.Method == config.LogBased && s.LogBasedKey != "" {
		keys = singer.Names{s.LogBasedKey}
	}
	columns := s.Layout().Columns(fields, true)
	metadata := []singer.Metadata{{Breadcrumb: []string{}, Choices: singer.Choices{
		Inclusion: "available", SelectedByDefault: new(singer.Flag(true)),
		TableKeyProperties: keys, ValidReplicationKeys: singer.Names{"replication_key"},
	}}}
	for _, column := range columns {
		inclusion := "available"
		if table.IsAutomatic(column.Name) {
			inclusion = "automatic"
		}
		metadata = append(metadata, singer.Metadata{Breadcrumb: []string{"properties", column.Name}, Choices: singer.Choices{Inclusion: inclusion}})
	}
	return &singer.Entry{
		ID: id, Stream: id, Table: collection.Name, Database: collection.Database, IsView: collection.Computed(),
		ReplicationKey: "replication_key", KeyProperties: keys, Schema: singer.ObjectSchema(columns), Metadata: metadata,
	}
}
