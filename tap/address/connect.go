package address

import (
	"context"
	"log/slog"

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
	reportUnused(a.unusedOptions(options.TLSConfig != nil), log)
	endpoint := source.Endpoint{Options: options, SocketTimeout: a.socketTimeout()}
	if a.tunnel != nil {
		config := *a.tunnel
		config.Patience = endpoint.Patience()
		if endpoint.Dialer, err = tunnel.Open(ctx, &config); err != nil {
			return nil, err
		}
	}
	return source.Connect(ctx, endpoint, maxCursors, log)
}
