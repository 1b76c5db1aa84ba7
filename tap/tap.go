// Package tap is the Singer tap for MongoDB: its settings, discovery and sync.
// Tap.Sync is the place to start reading.
package tap

import (
	"context"
	"errors"
	"log/slog"

	"tap-mongodb/schemas"
	"tap-mongodb/singer"
	"tap-mongodb/tap/address"
	"tap-mongodb/tap/source"
)

// The program's name, and the prefix of its environment variables.
const (
	Name      = "tap-mongodb"
	EnvPrefix = "TAP_MONGODB_"
)

// About describes the tap.
func About(version string) singer.About {
	return singer.About{
		Name:        Name,
		Description: "A Singer tap for MongoDB and DocumentDB: by _id, whole, or from change streams.",
		Version:     version,
		Capabilities: []string{
			"catalog", "state", "discover", "about", "activate-version",
			"stream-maps", "schema-flattening", "batch", "structured-logging",
		},
		Settings: schemas.Settings,
	}
}

// Tap is a connected tap.
type Tap struct {
	settings *Settings
	client   *source.Client
	log      *slog.Logger
}

// Connect reaches the server and logs in.
func Connect(ctx context.Context, settings *Settings, log *slog.Logger) (*Tap, error) {
	client, err := settings.address.Connect(ctx, settings.Parallelism, log)
	if _, isSetting := errors.AsType[*address.SettingError](err); isSetting {
		return nil, InputError{err}
	} else if err != nil {
		return nil, err
	}
	return &Tap{settings, client, log}, nil
}

// Close ends the connection.
func (t *Tap) Close() { t.client.Close() }

// InputError is a fault in the settings, the catalog or the state.
type InputError struct{ Err error }

func (e InputError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e InputError) Unwrap() error { return e.Err }
