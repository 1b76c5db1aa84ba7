package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
)

// Errors that callers act on.
var (
	ErrUnauthorized      = errors.New("the user lacks a right")
	ErrLogin             = errors.New("the login failed")
	ErrHistoryLost       = errors.New("the resume token has expired: the oplog no longer reaches back to the bookmark")
	ErrCollectionChanged = errors.New("the collection was dropped, renamed or replaced while it was read")
)

// dialerError is the failure of a Dialer itself, for which MongoDB is not to blame.
type dialerError interface {
	error
	InDialer()
}

// Server error codes.
const (
	codeUnauthorized            = 13
	codeAuthenticationFailed    = 18
	codeMaxTimeExpired          = 50
	codeCappedPositionLost      = 136 // DocumentDB: the token expired, or change streams are off
	codeQueryPlanKilled         = 175
	codeChangeStreamHistoryLost = 286
	codeCollectionUUIDMismatch  = 361
	codeAtlas                   = 8000
	codeObjectTooLarge          = 10334
)

func code(err error) int32 {
	failure, _ := errors.AsType[driver.Error](err)
	if failure.Code == 0 && failure.Wrapped != nil {
		return code(failure.Wrapped)
	}
	if failure.Code == codeAtlas {
		return atlasCode(failure.Message)
	}
	return failure.Code
}

// These match only at the start, since the rest of a message may quote a document.
var (
	atlasLacksRight = regexp.MustCompile(`(?i)^(user is not allowed to do action|\(Unauthorized\)|not authorized|command \w+ requires authentication)`)
	atlasBadLogin   = regexp.MustCompile(`(?i)^(bad auth|authentication failed)`)
)

// atlasCode returns what MongoDB itself would answer. The proxy before Atlas's
// shared tiers has one code for a missing right, a failed login and a missing feature.
func atlasCode(message string) int32 {
	switch {
	case atlasLacksRight.MatchString(message):
		return codeUnauthorized
	case atlasBadLogin.MatchString(message):
		return codeAuthenticationFailed
	}
	return codeAtlas
}

// commandError adds to an error what its command was about, for the log.
type commandError struct {
	subject string
	error
}

func (e *commandError) Unwrap() error { return e.error }

// subjectOf names what a command reads.
func subjectOf(database string, command bson.D) string {
	namespace := database
	collection, isNamed := command[0].Value.(string)
	if isNamed {
		namespace += "." + collection
	}
	switch {
	case slices.ContainsFunc(command, isChangeStream):
		return "the change stream of " + namespace
	case isNamed:
		return namespace
	}
	return command[0].Key + " on " + database
}

func isChangeStream(option bson.E) bool {
	stages, _ := option.Value.(bson.A)
	if option.Key != "pipeline" || len(stages) == 0 {
		return false
	}
	first, _ := stages[0].(bson.M)
	return first["$changeStream"] != nil
}

// isRefusal reports whether the server turned down the command itself, which
// is how it says that it lacks a feature.
func isRefusal(err error) bool {
	return code(err) != 0 && !isTransient(err) &&
		!slices.Contains([]int32{codeUnauthorized, codeChangeStreamHistoryLost, codeCollectionUUIDMismatch, codeObjectTooLarge}, code(err))
}

// explain puts a driver's error in the user's terms, with its remedy.
func explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if selection, ok := errors.AsType[topology.ServerSelectionError](err); ok {
		return explainSelection(selection)
	}
	// The driver's words around these two would blame MongoDB.
	if lost, ok := errors.AsType[dialerError](err); ok {
		return errors.New(lost.Error())
	}
	if stall, ok := errors.AsType[*stallError](err); ok {
		return errors.New(stall.Error())
	}
	_, isLogin := errors.AsType[*auth.Error](err)
	failure, _ := errors.AsType[driver.Error](err)
	switch {
	case code(err) == codeAuthenticationFailed || (isLogin && !failure.NetworkError()):
		return fmt.Errorf("%w (%s); check the user name, the password and authSource. In a connection string, "+
			"percent-encode any of %% + / ? @ in the password, or use the password setting", ErrLogin, innermost(err))
	case code(err) == codeUnauthorized:
		// The rest of the server's message repeats the whole command.
		reason, _, _ := strings.Cut(failure.Message, " to execute command")
		return fmt.Errorf("%w (%s); log in as a user with the read role on the database", ErrUnauthorized, reason)
	case code(err) == codeChangeStreamHistoryLost:
		return ErrHistoryLost
	case code(err) == codeCollectionUUIDMismatch:
		return ErrCollectionChanged
	case isTransient(err):
		return errors.New(err.Error())
	}
	return err
}

func explainSelection(selection topology.ServerSelectionError) error {
	remedy := "check the host and port in the connection string, that the server is up, and that its firewall admits this machine"
	if len(selection.Desc.Servers) == 0 {
		return errors.New("cannot reach MongoDB: no host is a member of the set that replicaSet names; check that option")
	}
	var states []string
	for _, server := range selection.Desc.Servers {
		if lost, ok := errors.AsType[dialerError](server.LastError); ok {
			return errors.New(lost.Error())
		}
		state := "no answer"
		if server.LastError != nil {
			state = innermost(server.LastError)
		} else if server.Kind != 0 {
			state = server.Kind.String()
			remedy = "no member fits the read preference; check replicaSet, and that the set has a primary that this machine can reach"
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](server.LastError); untrusted || strings.HasPrefix(state, "x509:") {
			remedy = "set tls_ca to the authority that signed the server's certificate, and use a host name that the certificate has"
		} else if strings.HasSuffix(state, "EOF") || strings.Contains(state, "reset by peer") || strings.Contains(state, "tls:") {
			remedy = "the server hung up; check whether it needs TLS (tls=true, tls_ca) or a client certificate (tls_certificate_key)"
		}
		states = append(states, fmt.Sprintf("%s: %s", server.Addr, state))
	}
	return fmt.Errorf("cannot reach MongoDB (%s); %s", strings.Join(states, ", "), remedy)
}

// innermost returns the message at the root of a chain of errors.
func innermost(err error) string {
	for inner := errors.Unwrap(err); inner != nil; inner = errors.Unwrap(inner) {
		err = inner
	}
	return err.Error()
}
