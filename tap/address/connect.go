package address

import (
	"context"
	"log/slog"
	"slices"

	"tap-mongodb/singer/tunnel"
	"tap-mongodb/tap/source"
)

// SettingError is a fault in the settings, not in the run.
type SettingError struct{ error }

// Unwrap returns the cause.
func (e *SettingError) Unwrap() error { return e.error }

// Connect opens the tunnel, if there is one, and reaches the deployment.
func (a *Address) Connect(ctx context.Context, maxCursors int, log *slog.Logger) (*source.Client, error) {
	options, err := a.clientOptions()
	if err != nil {
		return nil, err
	}
	unused := a.unusedOptions(options.TLSConfig != nil)
	endpoint := source.Endpoint{Options: options, SocketTimeout: a.socketTimeout()}
	if a.tunnel != nil {
		config := *a.tunnel
		config.Patience = endpoint.Patience()
		if endpoint.Dialer, err = tunnel.Open(ctx, &config); err != nil {
			return nil, err
		}
	}
	client, err := source.Connect(ctx, endpoint, maxCursors, log)
	if err != nil {
		// Unless the host is real, "user:12?x=y" may be a password, and x a part of it.
		unused = slices.DeleteFunc(unused, func(name string) bool { return !securityOption.MatchString(name) })
	}
	reportUnused(unused, log)
	return client, err
}
