package tap

import "context"

// preflight looks over a plan before anything is written.
func (t *Tap) preflight(ctx context.Context, p *plan) error {
	if len(p.streams) == 0 {
		t.log.Warn("no stream is selected")
	}
	if err := t.checkViews(ctx, p); err != nil {
		return err
	}
	return t.inspect(ctx, p.streams)
}
