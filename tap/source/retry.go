package source

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
)

// transientCodes go away when the operation is tried again.
var transientCodes = map[int32]string{
	6: "HostUnreachable", 7: "HostNotFound", 43: "CursorNotFound", 63: "StaleShardVersion", 70: "ShardNotFound",
	89: "NetworkTimeout", 91: "ShutdownInProgress", 133: "FailedToSatisfyReadPreference",
	134: "ReadConcernMajorityNotAvailableYet", codeCappedPositionLost: "CappedPositionLost", 150: "StaleEpoch",
	codeQueryPlanKilled: "QueryPlanKilled", 189: "PrimarySteppedDown", 202: "NetworkInterfaceExceededTimeLimit",
	211: "KeyNotFound", 234: "RetryChangeStream", 237: "CursorKilled", 249: "StaleDbVersion", 262: "ExceededTimeLimit",
	279: "ClientDisconnect", 292: "CursorInUse", 9001: "SocketException", 10107: "NotWritablePrimary",
	11600: "InterruptedAtShutdown", 11601: "Interrupted", 11602: "InterruptedDueToReplStateChange",
	13388: "StaleConfig", 13435: "NotPrimaryNoSecondaryOk", 13436: "NotPrimaryOrSecondary",
}

// retryLimit is how long an operation may keep failing without progress. It
// outlasts an election or a restart.
const retryLimit = 2 * time.Minute

func isTransient(err error) bool {
	if code(err) == codeAuthenticationFailed {
		return false
	}
	failure, _ := errors.AsType[driver.Error](err)
	_, noServer := errors.AsType[topology.ServerSelectionError](err)
	_, noConnection := errors.AsType[topology.ConnectionError](err)
	var pool driver.RetryablePoolError
	return noServer || noConnection || errors.As(err, &pool) || errors.Is(err, errNoMajority) ||
		transientCodes[code(err)] != "" || failure.NetworkError() || failure.HasErrorLabel("ResumableChangeStreamError")
}

// retry repeats an operation through transient errors. The operation calls
// progressed to start the limit afresh. The result is explained, and so is
// never retried by an enclosing call.
func (c *Client) retry(ctx context.Context, operation func(progressed func()) error) error {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = 20*time.Millisecond, 3*time.Second
	var failingSince time.Time
	for {
		err := operation(func() { failingSince = time.Time{} })
		if failingSince.IsZero() {
			failingSince = time.Now()
			delays.Reset()
		}
		if err == nil || ctx.Err() != nil || !isTransient(err) || time.Since(failingSince) > retryLimit {
			return explain(ctx, err)
		}
		c.log.Warn("trying again after: " + explain(ctx, err).Error())
		select {
		case <-time.After(delays.NextBackOff()):
		case <-ctx.Done():
		}
	}
}
