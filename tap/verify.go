package tap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tap-mongodb/singer"
	"tap-mongodb/tap/config"
	"tap-mongodb/tap/parts"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/progress"
	"tap-mongodb/tap/state"
	"tap-mongodb/tap/verify"
)

// Verify is --verify. It returns an error unless the tables are equal, and a report if it got as far as them.
func (t *Tap) Verify(ctx context.Context, catalog *singer.Catalog, saved *singer.State, meter *progress.Meter) (*verify.Report, error) {
	if t.settings.Warehouse == nil {
		return nil, config.InputError{Err: errors.New("--verify needs the warehouse setting, with url and schema")}
	}
	if part, _ := parts.Of(saved); part != nil {
		return nil, config.InputError{Err: errors.New("the state is a part; merge it with the others, and verify after the next run")}
	}
	warehouse, err := verify.Connect(ctx, t.settings.Warehouse)
	if err != nil {
		return nil, err
	}
	defer warehouse.Close()
	p, err := t.plan(ctx, catalog, saved, growing)
	if err != nil {
		return nil, err
	}
	verifier := &verify.Verifier{Client: t.client, Warehouse: warehouse, Meter: meter}
	var tables []*verify.Table
	for _, s := range p.Streams {
		stream, err := toVerify(p, s, saved)
		if err != nil {
			return nil, err
		}
		for output := range s.Outputs {
			if tables = append(tables, verifier.Compare(ctx, stream, output, nil)); ctx.Err() != nil {
				return nil, errors.New("interrupted before the tables were compared")
			}
		}
	}
	report, err := verify.NewReport(tables)
	return &report, err
}

func toVerify(p *plan.Plan, s *plan.Stream, saved *singer.State) (verify.Stream, error) {
	bookmark, why, err := state.Resume(saved.Incoming()[s.ID], s, time.Now())
	if err != nil {
		return verify.Stream{}, config.InputError{Err: err}
	}
	history, loaded := p.Histories[s.ID]
	if loaded && why == "" && !history.Complete {
		why = "its snapshot is unfinished"
	} else if why != "" {
		why = "the next run is " + why
	}
	return verify.Stream{Plan: s, Bookmark: bookmark, Loaded: loaded, Unsettled: why}, nil
}

// repair mends the tables, before anything else is read. A stream that cannot be compared still syncs, and the run then fails.
func (r *run) repair(ctx context.Context, p *plan.Plan) error {
	warehouse, err := verify.Connect(ctx, r.settings.Warehouse)
	if err != nil {
		return err
	}
	defer warehouse.Close()
	verifier := &verify.Verifier{Client: r.client, Warehouse: warehouse}
	var first error
	for _, out := range r.streams {
		stream, err := toVerify(p, out.Plan, r.State)
		if err == nil {
			err = verifier.Repair(ctx, stream, out)
		}
		if ctx.Err() != nil {
			return errors.New("the run was stopped before its repair had ended")
		}
		if err != nil && first == nil {
			first = fmt.Errorf("stream %s: %w", out.Plan.ID, err)
		} else if err != nil {
			out.Log.Error(err.Error())
		}
	}
	return first
}
