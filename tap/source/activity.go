package source

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// activity is a server's list of the operations that it is running for the tap.
type activity struct {
	// The list was made at some time between asked and answered.
	asked, answered time.Time
	ages            []time.Duration
}

// includes reports whether some operation began when a request was sent, or up
// to delay later. Time is all that a socket under TLS knows of its request, and
// it needs no clocks to agree. Another operation that began at the same time
// can pass for the request, but only until it ends.
func (a activity) includes(sent time.Time, delay time.Duration) bool {
	return slices.ContainsFunc(a.ages, func(age time.Duration) bool {
		drift := delay/10 + age/100
		return !a.answered.Add(-age).Before(sent.Add(-drift)) && !a.asked.Add(-age).After(sent.Add(delay+drift))
	})
}

// askActivity asks one server over a new connection, since the pooled ones may
// be dead. A user needs no right to list their own operations.
func askActivity(ctx context.Context, settings *options.ClientOptions, dialer options.ContextDialer, address string) (activity, error) {
	if settings.LoadBalanced != nil && *settings.LoadBalanced {
		return activity{}, errors.New("a load balancer hides which server has the request")
	}
	direct := options.Client().SetHosts([]string{address}).SetDirect(true).SetDialer(dialer).SetServerMonitoringMode(options.ServerMonitoringModePoll)
	direct.AppName, direct.Auth, direct.TLSConfig = settings.AppName, settings.Auth, settings.TLSConfig
	direct.DisableOCSPEndpointCheck = settings.DisableOCSPEndpointCheck
	direct.DisableCertificateRevocationCheck = settings.DisableCertificateRevocationCheck
	client, err := mongo.Connect(direct)
	if err != nil {
		return activity{}, err
	}
	defer disconnect(client)
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()

	found := activity{asked: time.Now()}
	listing, err := client.Database("admin").Aggregate(ctx, bson.A{
		bson.M{"$currentOp": bson.M{"allUsers": false, "localOps": true}},
		bson.M{"$match": bson.M{
			"appName": *settings.AppName, "microsecs_running": bson.M{"$exists": true},
			"command.maxAwaitTimeMS": bson.M{"$exists": false}, // the driver's heartbeats
		}},
		bson.M{"$project": bson.M{"microsecs_running": 1}},
	})
	var operations []struct {
		Microseconds int64 `bson:"microsecs_running"`
	}
	if err == nil {
		err = listing.All(ctx, &operations)
	}
	if err == nil && len(operations) == 0 {
		// A list that lacks even this question proves nothing.
		err = errors.New("$currentOp does not show the tap's operations")
	}
	found.answered = time.Now()
	for _, operation := range operations {
		found.ages = append(found.ages, time.Duration(operation.Microseconds)*time.Microsecond)
	}
	return found, err
}
