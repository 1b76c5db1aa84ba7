package preflight

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/source"
)

// checkRenames refuses a masked collection that was made, and renamed over a mirrored one, between two runs.
// Only the backlog tells of that, and the new snapshot would skip it.
func (k checker) checkRenames(ctx context.Context, p *plan.Plan) error {
	byDatabase, starts := map[string]map[string]*plan.Stream{}, map[string]source.LogPosition{}
	for _, s := range p.Streams {
		since, replaced := s.ReplacedSince()
		if !replaced || since.Time.IsZero() || s.Method != config.LogBased || !s.HasMaskedNeighbour() || !k.client.Server.Causal {
			continue
		}
		database := s.Collection.Database
		if byDatabase[database] == nil {
			byDatabase[database], starts[database] = map[string]*plan.Stream{}, since
		}
		if byDatabase[database][s.Collection.Name] = s; since.Earlier(starts[database]) {
			starts[database] = since
		}
	}
	for database, streams := range byDatabase {
		if err := k.checkRenamesIn(ctx, database, streams, starts[database]); err != nil {
			return err
		}
	}
	return nil
}

func (k checker) checkRenamesIn(ctx context.Context, database string, streams map[string]*plan.Stream, since source.LogPosition) error {
	now, err := k.client.Now(ctx)
	if err != nil || !since.Time.Before(now.Cluster) {
		return err
	}
	watch := source.Watch{Database: database, Stages: source.Pipeline{bson.M{"$match": bson.M{"operationType": "rename"}}}}
	for name := range streams {
		watch.Readable = name
	}
	refusals := map[string]error{} // the last rename onto a name decides
	err = k.client.Changes(ctx, &watch, since, now.Cluster, func(changes source.Changes) error {
		for _, event := range changes.Events {
			if s := streams[event.RenamedTo]; s != nil {
				refusals[event.RenamedTo] = s.CheckRename(event.Collection)
			}
		}
		return nil
	})
	if errors.Is(err, source.ErrHistoryLost) || errors.Is(err, source.ErrUnauthorized) {
		err = nil // nothing can tell any more
	}
	for _, refusal := range refusals {
		err = errors.Join(err, refusal)
	}
	return err
}
