package plan

import (
	"cmp"
	"errors"
	"fmt"

	"tap-mongodb/singer"
	"tap-mongodb/tap/source"
)

// locate returns each entry's collection, which may be missing. The database
// setting wins over the catalog, so that one catalog serves several environments.
func (v Inventory) locate(catalog *singer.Catalog) ([]source.Collection, error) {
	named, byID := source.ByName(v.Collections), map[string]source.Collection{}
	for i, id := range v.StreamIDs(v.Collections) {
		byID[id] = v.Collections[i]
	}
	listed, databases := make([]source.Collection, len(catalog.Streams)), map[string]bool{"": true}
	for i, entry := range catalog.Streams {
		guess := byID[entry.ID]
		listed[i] = source.Collection{
			Database: cmp.Or(v.Settings.Database, entry.Database, guess.Database),
			Name:     cmp.Or(entry.Table, guess.Name, entry.Stream, entry.ID),
		}
		if found, exists := named[listed[i].String()]; exists {
			listed[i] = found
		}
		databases[entry.Database] = true
		if len(databases) > 2 && v.Settings.Databases == nil {
			return nil, errors.New("it spans several databases; set databases in place of database")
		}
		if listed[i].Database == "" {
			return nil, fmt.Errorf("stream %s has no database_name, which the databases setting needs; discover again", entry.ID)
		}
	}
	return listed, nil
}
