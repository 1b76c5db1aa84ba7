package source

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
)

// transientCodes go away when the operation is tried again. The names are those
// of the server's error_codes.yml. The errors of a snapshot read (239, 246, 272)
// are not here, since they come again at the same cluster time.
var transientCodes = map[int32]string{
	// The network, also between a mongos and its shards.
	6: "HostUnreachable", 7: "HostNotFound", 89: "NetworkTimeout", 202: "NetworkInterfaceExceededTimeLimit",
	279: "ClientDisconnect", 317: "ConnectionPoolExpired", 384: "ConnectionError", 9001: "SocketException",
	91331: "RetriableRemoteCommandFailure",
	// Elections, restarts and upgrades.
	91: "ShutdownInProgress", 133: "FailedToSatisfyReadPreference", 134: "ReadConcernMajorityNotAvailableYet",
	189: "PrimarySteppedDown", 211: "KeyNotFound", 10107: "NotWritablePrimary", 11600: "InterruptedAtShutdown",
	11602: "InterruptedDueToReplStateChange", 13435: "NotPrimaryNoSecondaryOk", 13436: "NotPrimaryOrSecondary",
	10045600: "InterruptedDueToFCVChange",
	// Lost cursors.
	43: "CursorNotFound", codeCappedPositionLost: "CappedPositionLost", 143: "CursorInUse", codeQueryPlanKilled: "QueryPlanKilled",
	234: "RetryChangeStream", 237: "CursorKilled", 11601: "Interrupted",
	// Data that moves between shards.
	63: "OBSOLETE_StaleShardVersion", 70: "ShardNotFound", 150: "StaleEpoch", 249: "StaleDbVersion",
	453: "InterruptedDueToReshardingCriticalSection", 13388: "StaleConfig",
	// Load. The last is Cosmos DB's.
	24: "LockTimeout", 262: "ExceededTimeLimit", 365: "TemporarilyUnavailable", 402: "ResourceExhausted",
	407: "PooledConnectionAcquisitionExceededTimeLimit", 433: "AdmissionQueueOverflow", 449: "RateLimitExceeded",
	450: "PooledConnectionAcquisitionRejected", 462: "IngressRequestRateLimitExceeded", 16500: "TooManyRequests",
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
	_, poolStalled := errors.AsType[topology.WaitQueueTimeoutError](err)
	var pool driver.RetryablePoolError
	return noServer || noConnection || poolStalled || errors.As(err, &pool) || errors.Is(err, errNoMajority) ||
		transientCodes[code(err)] != "" || failure.NetworkError() ||
		failure.HasErrorLabel("ResumableChangeStreamError") || failure.HasErrorLabel(driver.ErrSystemOverloadedError)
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
		stall, stalled := errors.AsType[*stallError](err)
		if failingSince.IsZero() || (stalled && stall.mayNeedLonger()) {
			failingSince = time.Now()
			delays.Reset()
		}
		if err == nil || ctx.Err() != nil || !isTransient(err) || time.Since(failingSince) > retryLimit {
			return explain(ctx, err)
		}
		line := "trying again after: " + explain(ctx, err).Error()
		if failed, ok := errors.AsType[*commandError](err); ok {
			line = failed.subject + ": " + line
		}
		c.log.Warn(line)
		select {
		case <-time.After(delays.NextBackOff()):
		case <-ctx.Done():
		}
	}
}
