// Package config holds the settings, and checks all of them that needs no server.
package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"tap-mongodb/singer/configure"
	"tap-mongodb/singer/spelling"

	"tap-mongodb/tap/table"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/schemas"
	"tap-mongodb/singer"
	"tap-mongodb/tap/address"
	"tap-mongodb/tap/filter"
	"tap-mongodb/tap/output/batch"
	"tap-mongodb/tap/record"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/streammap"
)

// Method is a replication method.
type Method string

// The replication methods.
const (
	Incremental Method = "INCREMENTAL"
	LogBased    Method = "LOG_BASED"
	FullTable   Method = "FULL_TABLE"
)

// Settings are described, validated and given their defaults by schemas/settings.json.
type Settings struct {
	address.Connection
	streammap.Settings

	Database           string        `json:"database"`
	Databases          []string      `json:"databases"`
	FilterCollections  []string      `json:"filter_collections"`
	ExcludeCollections []string      `json:"exclude_collections"`
	Prefix             string        `json:"prefix"`
	Collections        singer.Object `json:"collections"`

	Method        Method    `json:"replication_method"`
	StartDate     time.Time `json:"start_date"`
	LateSeconds   int64     `json:"late_insert_window_seconds"`
	Sweep         *bool     `json:"emit_activate_version_messages"`
	MaxRunSeconds float64   `json:"max_run_seconds"`
	Parallelism   int       `json:"max_parallelism"`

	OperationTypes  []string          `json:"operation_types"`
	Pipeline        []json.RawMessage `json:"change_stream_pipeline"`
	LogBasedKey     string            `json:"log_based_key"`
	EnableStreams   bool              `json:"allow_modify_change_streams"`
	InitialSnapshot bool              `json:"initial_snapshot"`
	StartAt         string            `json:"start_at"`
	OnHistoryLost   string            `json:"on_history_lost"`
	Follow          bool              `json:"follow"`
	FullDocument    string            `json:"full_document"`
	EventFields     []string          `json:"event_fields"`

	HashKey        string        `json:"hash_key"`
	DocumentLayout string        `json:"document_layout"`
	InferSchema    bool          `json:"infer_schema"`
	JSONMode       string        `json:"json_mode"`
	Dates          record.Dates  `json:"datetime_conversion"`
	KeepNUL        bool          `json:"keep_nul"`
	AddMetadata    bool          `json:"add_record_metadata"`
	Batch          *batch.Config `json:"batch_config"`

	Warehouse *Warehouse    `json:"warehouse"`
	Repair    bool          `json:"repair"`
	Resync    singer.Object `json:"resync"`

	// Load derives the rest from the above.
	// DistantQueries is how many small collections are read at once from a distant server.
	DistantQueries int                `json:"-"`
	Address        *address.Address   `json:"-"`
	Stages         source.Pipeline    `json:"-"`
	Start          source.LogPosition `json:"-"`
	Maps           *streammap.Maps    `json:"-"`

	wanted, unwanted []collectionPattern
	rules, resyncs   []Rule
}

// EnvPrefix begins the name of each setting's environment variable.
const EnvPrefix = "TAP_MONGODB_"

// InputError is a fault in the settings, the catalog or the state.
type InputError struct{ Err error }

func (e InputError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e InputError) Unwrap() error { return e.Err }

// Load reads the --config sources and checks all that needs no server.
func Load(sources []string) (*Settings, error) {
	text, err := configure.Load(sources, EnvPrefix, schemas.Settings)
	if err != nil {
		return nil, InputError{err}
	}
	settings := &Settings{}
	if err = json.Unmarshal(text, settings); err == nil {
		err = settings.prepare()
	}
	if err != nil {
		return nil, InputError{fmt.Errorf("config: %w", err)}
	}
	return settings, nil
}

func (s *Settings) prepare() (err error) {
	if s.Address, err = s.Resolve(); err != nil {
		return err
	}
	switch {
	case s.Database != "" && s.Databases != nil:
		return errors.New("database and databases are both set; keep one")
	case s.Database == "" && s.Databases == nil && s.Address.Database == "":
		return errors.New("no database is set: give database or databases, or name one in the connection string")
	case s.InferSchema && !s.Flat():
		return errors.New("infer_schema needs document_layout: flat")
	case s.Repair && s.Warehouse == nil:
		return errors.New("repair needs the warehouse setting, with url and schema")
	case s.Databases == nil:
		s.Database = cmp.Or(s.Database, s.Address.Database)
	}
	// Cursors spend much of their time waiting for the server.
	s.DistantQueries = cmp.Or(s.Parallelism, 24)
	s.Parallelism = cmp.Or(s.Parallelism, min(4, 2*runtime.GOMAXPROCS(0)))
	if s.StartDate.Unix() <= 0 {
		s.StartDate = time.Time{} // the Python tap's default is the epoch
	}
	s.wanted, s.unwanted = compilePatterns(s.FilterCollections), compilePatterns(s.ExcludeCollections)

	if s.rules, err = parseRules(s.Collections, s.HashKey != ""); err != nil {
		return err
	}
	if s.resyncs, err = parseResyncs(s.Resync); err != nil {
		return err
	}
	if s.Warehouse != nil {
		if err = s.Warehouse.prepare(); err != nil {
			return err
		}
	}
	if err = s.prepareChangeStream(); err != nil {
		return err
	}
	if s.Batch != nil {
		// These are the Arrow types of the Python tap's files.
		s.Batch.Structs = []string{"document", "namespace"}
		s.Batch.Microseconds = []string{"cluster_time", "_sdc_extracted_at", "_sdc_batched_at"}
		if err = s.Batch.Check(); err != nil {
			return fmt.Errorf("batch_config: %w", err)
		}
	}
	s.Maps, err = s.Compile()
	return err
}

func (s *Settings) prepareChangeStream() (err error) {
	stages := make([]bson.D, len(s.Pipeline))
	for i, text := range s.Pipeline {
		if stages[i], err = filter.Parse(string(text)); err != nil {
			return fmt.Errorf("change_stream_pipeline: stage %d is not Extended JSON: %w", i+1, err)
		}
		if err = filter.CheckStageExpansion(stages[i]); err != nil {
			return fmt.Errorf("change_stream_pipeline: stage %d: %w", i+1, err)
		}
	}
	if s.Stages, err = source.NewPipeline(stages); err != nil {
		return fmt.Errorf("change_stream_pipeline: %w", err)
	}
	if s.StartAt == "" {
		return nil
	}
	if moment, err := spelling.ParseDate(s.StartAt); err == nil {
		s.Start = source.Before(moment)
	} else if s.Start, err = source.ParseToken(s.StartAt); err != nil {
		return fmt.Errorf("start_at: %w, nor a time like 2024-01-31T12:00:00Z", err)
	}
	return nil
}

// Secrets returns the texts that no output may hold.
func (s *Settings) Secrets() []string {
	secrets := append(s.Address.Secrets(), s.HashKey)
	if s.Tunnel != nil {
		secrets = append(secrets, s.Tunnel.PrivateKeyPassword)
	}
	if s.Warehouse != nil {
		secrets = append(secrets, s.Warehouse.Config.Password)
	}
	if s.Batch != nil {
		secrets = append(secrets, s.Batch.Secrets()...)
	}
	return secrets
}

// Flat reports whether a document's fields are columns of their own.
func (s *Settings) Flat() bool { return s.DocumentLayout == "flat" }

// Layout returns what decides a stream's columns.
func (s *Settings) Layout() table.Layout {
	return table.Layout{Flat: s.Flat(), Metadata: s.AddMetadata, EventFields: s.EventFields}
}

// Takes reports whether operation_types has an operation.
func (s *Settings) Takes(operation string) bool { return slices.Contains(s.OperationTypes, operation) }

// WantsField reports whether event_fields has a name.
func (s *Settings) WantsField(name string) bool { return slices.Contains(s.EventFields, name) }

// RunLimit is max_run_seconds, or 0 for none.
func (s *Settings) RunLimit() time.Duration {
	return time.Duration(s.MaxRunSeconds * float64(time.Second))
}

// Values returns how a document's values are written.
func (s *Settings) Values() record.Values {
	return record.Values{
		Mode:       map[string]record.Mode{"relaxed": record.Relaxed, "canonical": record.Canonical}[s.JSONMode],
		Dates:      s.Dates,
		KeepNUL:    s.KeepNUL,
		LegacyUUID: record.LegacyUUIDOrder(strings.ToLower(s.Address.Option("uuidRepresentation"))),
	}
}
