// Package preflight holds a plan up against the data, and refuses one whose
// filters or masks would miss their aim. It runs before anything is written.
package preflight

import (
	"context"
	"log/slog"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/source"
)

type checker struct {
	client   *source.Client
	settings *config.Settings
	log      *slog.Logger
}

// Check looks over a plan.
func Check(ctx context.Context, client *source.Client, p *plan.Plan, log *slog.Logger) error {
	if len(p.Streams) == 0 && p.Skips == nil {
		log.Warn("no stream is selected")
	}
	k := checker{client, p.Settings, log}
	if err := k.checkViews(ctx, p); err != nil {
		return err
	}
	if p.Skips == nil { // a part leaves a replaced collection alone
		if err := k.checkRenames(ctx, p); err != nil {
			return err
		}
	}
	return k.inspect(ctx, p.Streams)
}
