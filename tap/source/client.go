// Package source talks to MongoDB: it connects, lists collections, scans ranges
// of _ids and reads change streams, and hands on raw BSON. It finds what a
// server can do by asking, never from its version.
package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"tap-mongodb/tap/raw"
)

const (
	// HandshakeTimeout bounds the making of a connection, with its TLS and its login.
	HandshakeTimeout = 30 * time.Second
	// nearRoundTrip is where waiting for the link begins to outweigh a batch's work.
	nearRoundTrip = 5 * time.Millisecond
	// farewellTimeout bounds the cleaning up of cursors and sessions.
	farewellTimeout = 500 * time.Millisecond
)

// Client is a connection to one deployment.
type Client struct {
	Server Server

	mongo  *mongo.Client
	dialer Dialer
	reads  *readpref.ReadPref
	// Change streams and their snapshots have slots of their own, so that no long
	// scan of another stream lets their bookmarks expire.
	slots, logSlots slots
	log             *slog.Logger
	near            atomic.Bool // some command took less than nearRoundTrip
	cannotPin       atomic.Bool // the server refuses collectionUUID
}

// Server is what the handshake tells of a deployment.
type Server struct {
	ReplicaSet string
	Sharded    bool
	// Causal servers can be read at or after a cluster time. DocumentDB and
	// standalone servers cannot.
	Causal bool
}

// Standalone reports whether the server keeps no oplog.
func (s Server) Standalone() bool { return s.ReplicaSet == "" && !s.Sharded }

// Endpoint is how a deployment is reached.
type Endpoint struct {
	Options *options.ClientOptions
	// SocketTimeout, if set, bounds a silence that the server cannot explain.
	SocketTimeout time.Duration
	// Dialer is nil to dial directly. The client closes it.
	Dialer Dialer
}

// Dialer opens connections by way of something else, such as an SSH host.
type Dialer interface {
	options.ContextDialer
	Close()
}

// Patience is the silence after which a connection is suspected.
func (e Endpoint) Patience() time.Duration {
	return min(defaultPatience, cmp.Or(e.SocketTimeout, defaultPatience))
}

// Connect reaches the deployment and logs in. It does not retry: a server that
// is not there at the start is most often a wrong address.
func Connect(ctx context.Context, endpoint Endpoint, maxCursors int, log *slog.Logger) (_ *Client, err error) {
	c := &Client{slots: make(slots, maxCursors), logSlots: make(slots, maxCursors), log: log, reads: readpref.Primary(), dialer: endpoint.Dialer}
	settings, dialer := endpoint.Options, cmp.Or[options.ContextDialer](endpoint.Dialer, &net.Dialer{})
	settings.SetDialer(&watchdog{
		dialer: dialer, patience: endpoint.Patience(), blindBound: cmp.Or(endpoint.SocketTimeout, defaultBlindBound),
		ask: func(ctx context.Context, server string) (activity, error) {
			return askActivity(ctx, settings, dialer, server)
		},
	})
	// The driver's two at a time would take many round trips to reach the connections that small collections use.
	settings.MaxConnecting = cmp.Or(settings.MaxConnecting, new(uint64(12)))
	if c.mongo, err = mongo.Connect(settings); err != nil {
		c.Close()
		return nil, fmt.Errorf("cannot use the connection settings: %w", err)
	}
	if settings.ReadPreference != nil {
		c.reads = settings.ReadPreference
	}

	hello, err := c.hello(ctx, c.reads)
	if err != nil {
		c.Close()
		return nil, explain(ctx, err)
	}
	c.Server.ReplicaSet, _ = raw.Field(hello, "setName").StringValueOK()
	router, _ := raw.Field(hello, "msg").StringValueOK()
	c.Server.Sharded = router == "isdbgrid"
	c.Server.Causal = raw.Document(hello, "$clusterTime") != nil
	if !c.Server.Causal && c.reads.Mode() != readpref.PrimaryMode && !c.Server.Standalone() {
		log.Info("reading from the primary, because this server cannot make a replica wait until it is up to date")
		c.reads = readpref.Primary()
	}
	return c, nil
}

// Close ends the connection. The server times out whatever it is not told of.
func (c *Client) Close() {
	if c.mongo != nil {
		disconnect(c.mongo)
	}
	if c.dialer != nil {
		c.dialer.Close()
	}
}

func disconnect(client *mongo.Client) {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	_ = client.Disconnect(ctx)
}

// Describe returns the server's version and topology, and the user who is logged in.
func (c *Client) Describe(ctx context.Context) (version, topology, user string) {
	// Either command may be refused; its answer is then left out.
	build, _ := c.run(ctx, "admin", bson.D{{Key: "buildInfo", Value: 1}}, c.reads)
	status, _ := c.run(ctx, "admin", bson.D{{Key: "connectionStatus", Value: 1}}, c.reads)
	version, _ = build.Lookup("version").StringValueOK()
	user, _ = status.Lookup("authInfo", "authenticatedUsers", "0", "user").StringValueOK()
	switch {
	case c.Server.Sharded:
		topology = "sharded cluster"
	case c.Server.Standalone():
		topology = "standalone server"
	default:
		topology = "replica set " + c.Server.ReplicaSet
	}
	return version, topology, user
}

// hello uses the command's old name, which every server knows.
func (c *Client) hello(ctx context.Context, from *readpref.ReadPref) (bson.Raw, error) {
	return c.run(ctx, "admin", bson.D{{Key: "isMaster", Value: 1}}, from)
}

func (c *Client) run(ctx context.Context, database string, command bson.D, from *readpref.ReadPref) (bson.Raw, error) {
	defer c.noteRoundTrip(time.Now())
	reply, err := c.mongo.Database(database).RunCommand(ctx, command, options.RunCmd().SetReadPreference(from)).Raw()
	if err != nil {
		return nil, &commandError{subjectOf(database, command), c.redactFor(ctx, database, command, from, err)}
	}
	return reply, nil
}

// IsDistant reports whether every command so far has taken some milliseconds.
func (c *Client) IsDistant() bool { return !c.near.Load() }

// noteRoundTrip goes by the quickest command, since a busy machine slows most.
func (c *Client) noteRoundTrip(asked time.Time) {
	if time.Since(asked) < nearRoundTrip {
		c.near.Store(true)
	}
}
