package preflight

import (
	"cmp"
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/config"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/source"
)

// checkRenames refuses a masked collection that was made, and renamed to a name
// with no such masks, between two runs. Only the backlog tells of that, and a new snapshot would skip it.
func (k checker) checkRenames(ctx context.Context, p *plan.Plan) (err error) {
	newcomers, starts := map[string][]*plan.Stream{}, map[string]source.LogPosition{}
	for _, s := range p.Streams {
		database, since := s.Collection.Database, p.Histories[s.ID]
		if s.Method != config.LogBased || !k.client.Server.Causal {
			continue
		}
		if s.IsNewcomer() && s.HasMaskedNeighbour() {
			newcomers[database] = append(newcomers[database], s)
		}
		if start, known := starts[database]; since.Method == config.LogBased && !since.Position.Time.IsZero() && (!known || since.Position.Earlier(start)) {
			starts[database] = since.Position
		}
	}
	for database, streams := range newcomers {
		if start, known := starts[database]; known {
			former, problem := k.formerNames(ctx, streams[0].Collection, start)
			for _, s := range streams {
				for _, name := range former[s.Collection.Name] {
					problem = cmp.Or(problem, s.CheckRename(name))
				}
			}
			err = cmp.Or(err, problem)
		}
	}
	return err
}

// formerNames returns those that each collection of a database has had since a position, as far as the server can still tell.
func (k checker) formerNames(ctx context.Context, in source.Collection, since source.LogPosition) (map[string][]string, error) {
	now, err := k.client.Now(ctx)
	if err != nil || !since.Time.Before(now.Cluster) {
		return nil, err
	}
	former := map[string][]string{}
	watch := source.Watch{Database: in.Database, Readable: in.Name, Stages: source.Pipeline{
		bson.M{"$match": bson.M{"operationType": bson.M{"$in": bson.A{"rename", "drop", "invalidate"}}}},
	}}
	err = k.client.Changes(ctx, &watch, since, now.Cluster, func(changes source.Changes) error {
		for _, event := range changes.Events {
			if event.RenamedTo != "" {
				former[event.RenamedTo] = append(former[event.Collection], event.Collection)
			}
			delete(former, event.Collection)
		}
		return nil
	})
	if errors.Is(err, source.ErrHistoryLost) || errors.Is(err, source.ErrUnauthorized) {
		err = nil
	}
	return former, err
}
