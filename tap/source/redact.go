package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
)

// A server's message can quote the document that it failed on, masked fields
// too. Not every server marks such messages, so each one is withheld as it
// arrives, unless it is known to hold no data.

// catalogCommands read no documents.
var catalogCommands = []string{
	"isMaster", "buildInfo", "connectionStatus", "listDatabases", "listCollections", "listIndexes", "modifyChangeStreams",
}

// datalessCodes are about the network, the user's rights, limits and missing features.
var datalessCodes = []int32{
	6, 7, codeUnauthorized, codeAuthenticationFailed, 26, 43, codeMaxTimeExpired, 59, 89, 115, 133, 166, 167, 168, 202,
	codeChangeStreamHistoryLost, 292, 303, 9001, 40324, 40415, 40573,
}

// absentCollection is a name that no collection is expected to have.
const absentCollection = "tap_mongodb_no_such_collection"

// answerIn returns the server's answer to the command itself, if the error is one.
func answerIn(err error) (driver.Error, bool) {
	answer, _ := errors.AsType[driver.Error](err)
	_, inHandshake := errors.AsType[topology.ConnectionError](err)
	return answer, answer.Message != "" && !answer.NetworkError() && !inHandshake && (answer.Code != 0 || answer.Raw != nil)
}

func isDataless(answer driver.Error) bool {
	return slices.Contains(datalessCodes, code(answer)) || changeStreamsAreOff(answer)
}

// redact keeps an error's code, name and labels, and withholds a message that may hold data.
func redact(err error) error {
	answer, isAnswer := answerIn(err)
	if !isAnswer || isDataless(answer) {
		return err
	}
	message := fmt.Sprintf("the server answered with code %d", answer.Code)
	if !isTransient(err) {
		message += ". Its message is left out, since it can quote a document's values; the server's log has it. " +
			"Check that any filter, view or change_stream_pipeline works on every document"
	}
	return driver.Error{Code: answer.Code, Name: answer.Name, Labels: answer.Labels, Message: message}
}

// redactFor is redact for the error of a command. If the command fails in the
// same way where there are no documents, its fault is in its own text, and that
// second message is safe to show whole.
func (c *Client) redactFor(ctx context.Context, database string, command bson.D, from *readpref.ReadPref, err error) error {
	if slices.Contains(catalogCommands, command[0].Key) {
		return err
	}
	if answer, isAnswer := answerIn(err); !isAnswer || !isRefusal(err) || isDataless(answer) {
		return redact(err)
	}
	for _, dry := range dryRuns(command) {
		owner, dryErr := c.mongo.Database(database).RunCommandCursor(ctx, dry, options.RunCmd().SetReadPreference(from))
		if dryErr == nil {
			(&cursor{owner: owner}).close()
		}
		if code(dryErr) == code(err) {
			return dryErr
		}
		if code(dryErr) != codeUnauthorized {
			break
		}
	}
	return redact(err)
}

// dryRuns returns forms of a query that the server parses alike, and that reach
// no document. The second is for a user who may read only certain collections.
func dryRuns(command bson.D) []bson.D {
	if command[0].Key != "find" && command[0].Key != "aggregate" {
		return nil
	}
	elsewhere := slices.DeleteFunc(slices.Clone(command), func(option bson.E) bool { return option.Key == "collectionUUID" })
	elsewhere[0].Value = absentCollection
	runs := []bson.D{elsewhere}
	for _, option := range command {
		if option.Key == "filter" {
			stages := bson.A{bson.M{"$documents": bson.A{}}, bson.M{"$match": option.Value}}
			runs = append(runs, bson.D{{Key: "aggregate", Value: 1}, {Key: "pipeline", Value: stages}, {Key: "cursor", Value: bson.M{}}})
		}
	}
	return runs
}

// changeStreamsAreOff tells this from an expired token, for which DocumentDB has the same code.
func changeStreamsAreOff(answer driver.Error) bool {
	return answer.Code == codeCappedPositionLost && strings.Contains(answer.Message, "modifyChangeStreams")
}
