package tap

import "context"

// preflight looks over a plan before anything is written.
func (t *Tap) preflight(_ context.Context, p *plan) error {
	if len(p.streams) == 0 {
		t.log.Warn("no stream is selected")
	}
	return nil
}
