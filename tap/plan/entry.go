package plan

import (
	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/table"
)

// NewEntry returns what discovery gives for a collection, with no inferred fields.
func NewEntry(s *config.Settings, id string, collection source.Collection) *singer.Entry {
	keys := singer.Names{"object_id"}
	if s.Method == config.LogBased && s.LogBasedKey != "" {
		keys = singer.Names{s.LogBasedKey}
	}
	entry := &singer.Entry{
		ID: id, Stream: id, Table: collection.Name, Database: collection.Database, IsView: collection.Computed(),
		ReplicationKey: "replication_key", KeyProperties: keys,
	}
	Describe(entry, s, nil)
	return entry
}

// Describe gives an entry its schema and metadata, with these inferred fields.
func Describe(entry *singer.Entry, s *config.Settings, fields singer.Object) {
	columns := s.Layout().Columns(fields, true)
	entry.Schema = singer.ObjectSchema(columns)
	entry.Metadata = []singer.Metadata{{Breadcrumb: []string{}, Choices: singer.Choices{
		Inclusion: "available", SelectedByDefault: new(singer.Flag(true)),
		TableKeyProperties: entry.KeyProperties, ValidReplicationKeys: singer.Names{"replication_key"},
	}}}
	for _, column := range columns {
		inclusion := "available"
		if table.IsAutomatic(column.Name) {
			inclusion = "automatic"
		}
		entry.Metadata = append(entry.Metadata, singer.Metadata{Breadcrumb: []string{"properties", column.Name}, Choices: singer.Choices{Inclusion: inclusion}})
	}
}
