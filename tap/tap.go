// Package tap wires the tap's packages into discovery, sync, --test and --check.
// Tap.Sync is the place to start reading.
package tap

import (
	"context"
	"errors"
	"log/slog"

	"tap-mongodb/singer/configure"

	"tap-mongodb/tap/config"

	"tap-mongodb/schemas"
	"tap-mongodb/tap/address"
	"tap-mongodb/tap/source"
)

// Name is the program's.
const Name = "tap-mongodb"

// About describes the tap.
func About(version string) configure.About {
	return configure.About{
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
	settings *config.Settings
	client   *source.Client
	log      *slog.Logger
}

// Connect reaches the server and logs in.
func Connect(ctx context.Context, settings *config.Settings, log *slog.Logger) (*Tap, error) {
	client, err := settings.Address.Connect(ctx, settings.Parallelism, log)
	if _, isSetting := errors.AsType[*address.SettingError](err); isSetting {
		return nil, config.InputError{Err: err}
	} else if err != nil {
		return nil, err
	}
	return &Tap{settings, client, log}, nil
}

// Close ends the connection.
func (t *Tap) Close() { t.client.Close() }
