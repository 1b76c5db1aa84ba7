package postgres

import (
	"encoding/json"
	"errors"

	"tap-mongodb/singer/configure"

	"tap-mongodb/schemas"
	"tap-mongodb/singer"
)

// The program's name, and the prefix of its environment variables.
const (
	Name      = "target-postgres-fast"
	EnvPrefix = "TARGET_POSTGRES_FAST_"

	stockEnvPrefix = "TARGET_POSTGRES_"
)

// About describes the loader.
func About(version string) configure.About {
	return configure.About{
		Name:         Name,
		Description:  "A Singer target for PostgreSQL, with the settings and tables of MeltanoLabs' target-postgres.",
		Version:      version,
		Capabilities: []string{"about", "activate-version", "batch", "hard-delete", "target-schema", "structured-logging"},
		Settings:     schemas.LoaderSettings,
	}
}

// Settings is the loader's configuration. schemas/loader.json describes each field.
type Settings struct {
	DefaultTargetSchema            string        `json:"default_target_schema"`
	AddRecordMetadata              bool          `json:"add_record_metadata"`
	ActivateVersion                bool          `json:"activate_version"`
	ProcessActivateVersionMessages bool          `json:"process_activate_version_messages"`
	HardDelete                     bool          `json:"hard_delete"`
	ValidateRecords                bool          `json:"validate_records"`
	InterpretContentEncoding       bool          `json:"interpret_content_encoding"`
	MaxParallelism                 int           `json:"max_parallelism"`
	LoadMethod                     string        `json:"load_method"`
	StreamMaps                     singer.Object `json:"stream_maps"`
	FlatteningEnabled              bool          `json:"flattening_enabled"`

	address *address
}

// LoadSettings reads and checks the settings, without touching the network.
func LoadSettings(sources []string) (*Settings, error) {
	text, err := configure.LoadForTarget(sources, []string{stockEnvPrefix, EnvPrefix}, schemas.LoaderSettings)
	if err != nil {
		return nil, err
	}
	var s Settings
	var connection connectionSettings
	if err := errors.Join(json.Unmarshal(text, &s), json.Unmarshal(text, &connection)); err != nil {
		return nil, err
	}
	switch {
	case len(s.StreamMaps) > 0:
		return nil, errors.New("stream_maps is not supported by this loader; set it on the tap, or use a mapper")
	case s.FlatteningEnabled:
		return nil, errors.New("flattening_enabled is not supported by this loader; set it on the tap, or use a mapper")
	case s.LoadMethod == "overwrite":
		return nil, errors.New("load_method: overwrite is not supported, and target-postgres ignores it; remove it, and have the tap send ACTIVATE_VERSION to replace a table's rows")
	case s.sweeps() && !s.AddRecordMetadata:
		return nil, errors.New("activate_version needs the _sdc_ columns; turn add_record_metadata on, or activate_version off")
	}
	s.address, err = connection.resolve()
	return &s, err
}

// Secrets returns what must never be logged.
func (s *Settings) Secrets() []string { return []string{s.address.postgres.Password} }

func (s *Settings) sweeps() bool { return s.ActivateVersion && s.ProcessActivateVersionMessages }
