package config

import (
	"cmp"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgconn"

	"tap-mongodb/singer/postgres"
)

// Warehouse is the PostgreSQL that the target loads.
type Warehouse struct {
	URL    string `json:"url"`
	Schema string `json:"schema"`

	Config *pgconn.Config `json:"-"`
}

// prepare defaults to the schema that the loaders do.
func (w *Warehouse) prepare() (err error) {
	w.Schema = postgres.StorableName(cmp.Or(w.Schema, os.Getenv("MELTANO_EXTRACT__LOAD_SCHEMA"), "melty"))
	if w.Config, err = postgres.ParseURL(w.URL); err != nil {
		return fmt.Errorf("warehouse.url: %w", err)
	}
	return nil
}
