package testserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"
)

// Cluster is a running MongoDB deployment.
type Cluster struct {
	URI    string
	Client *mongo.Client
	// Nodes are the processes that clients talk to.
	Nodes []*Process
	// Shards are the replica sets behind a mongos, and ConfigServer its own.
	Shards       []*Cluster
	ConfigServer *Cluster

	name string // of the replica set
}

// SmallOplog is the arguments for an oplog of 1 MB that is cut within a second or two.
var SmallOplog = []string{"--oplogSize", "1", "--syncdelay", "1", "--setParameter", "minSnapshotHistoryWindowInSeconds=0"}

// Standalone starts a server without an oplog.
func Standalone(arguments ...string) (*Cluster, error) {
	c := &Cluster{}
	err := c.addNode("mongod", arguments...)
	if err == nil {
		err = c.connect("")
	}
	return c.orClose(err)
}

// ReplicaSet starts a set whose members all may become primary.
func ReplicaSet(members int, arguments ...string) (*Cluster, error) {
	return replicaSet("rs", members, arguments...)
}

func replicaSet(name string, members int, arguments ...string) (*Cluster, error) {
	c := &Cluster{name: name}
	if !slices.Contains(arguments, "--oplogSize") {
		arguments = append([]string{"--oplogSize", "2000"}, arguments...)
	}
	for range members {
		if err := c.addNode("mongod", append([]string{"--replSet", name}, arguments...)...); err != nil {
			return c.orClose(err)
		}
	}
	err := c.initiate(options.Client(), slices.Contains(arguments, "--configsvr"))
	if err == nil {
		err = c.connect("replicaSet=" + name)
	}
	return c.orClose(err)
}

// Sharded starts two shards, named shard0 and shard1, behind a mongos. Each has
// this many members, and deletes the documents of a chunk as soon as it has moved.
func Sharded(members int) (*Cluster, error) {
	c := &Cluster{Shards: make([]*Cluster, 2)}
	var group errgroup.Group
	group.Go(func() (err error) {
		c.ConfigServer, err = replicaSet("config", 1, "--configsvr")
		return err
	})
	for i := range c.Shards {
		group.Go(func() (err error) {
			c.Shards[i], err = replicaSet(fmt.Sprint("shard", i), members, "--shardsvr", "--setParameter", "orphanCleanupDelaySecs=0")
			return err
		})
	}
	err := group.Wait()
	if err == nil {
		err = c.addNode("mongos", "--configdb", "config/"+c.ConfigServer.hosts())
	}
	if err == nil {
		err = c.connect("")
	}
	for _, shard := range c.Shards {
		if err == nil {
			err = c.Admin(bson.D{{Key: "addShard", Value: shard.name + "/" + shard.hosts()}})
		}
	}
	if err == nil {
		// Tests move their own chunks. Before MongoDB 6.0, the balancer would move even a few small ones.
		err = c.Admin(bson.M{"balancerStop": 1})
	}
	return c.orClose(err)
}

func (c *Cluster) addNode(program string, arguments ...string) error {
	node, port, err := newProcess()
	if err != nil {
		return err
	}
	c.Nodes = append(c.Nodes, node)
	node.command = []string{program, "--port", port, "--bind_ip", "127.0.0.1", "--nounixsocket",
		"--setParameter", "enableTestCommands=1", "--setParameter", "diagnosticDataCollectionEnabled=false"}
	if program == "mongod" {
		node.command = append(node.command, "--dbpath", node.Folder, "--setParameter", "shutdownTimeoutMillisForSignaledShutdown=100")
	}
	node.command = append(node.command, arguments...)
	return node.Start()
}

func (c *Cluster) hosts() string {
	var hosts []string
	for _, node := range c.Nodes {
		hosts = append(hosts, node.Address)
	}
	return strings.Join(hosts, ",")
}

// initiate forms the set, and waits until every member is ready.
func (c *Cluster) initiate(settings *options.ClientOptions, configServer bool) error {
	var members bson.A
	for i, node := range c.Nodes {
		members = append(members, bson.M{"_id": i, "host": node.Address, "tags": bson.M{"address": strings.ReplaceAll(node.Address, ":", "-")}})
	}
	config := bson.M{
		"_id": c.name, "members": members, "configsvr": configServer,
		"settings": bson.M{"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 300, "chainingAllowed": false},
	}
	for i, node := range c.Nodes {
		client, err := mongo.Connect(settings.SetHosts([]string{node.Address}).SetDirect(true))
		if err != nil {
			return err
		}
		admin := client.Database("admin")
		if i == 0 {
			err = admin.RunCommand(context.Background(), bson.M{"replSetInitiate": config}).Err()
		}
		if err == nil {
			err = node.await(func(ctx context.Context) error {
				var hello struct{ IsMaster, Secondary bool }
				err := admin.RunCommand(ctx, bson.M{"isMaster": 1}).Decode(&hello)
				if err == nil && !hello.IsMaster && (!hello.Secondary || len(c.Nodes) == 1) {
					err = errors.New("it has not joined its set")
				}
				return err
			})
		}
		if err = errors.Join(err, client.Disconnect(context.Background())); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) connect(query string) (err error) {
	c.URI = "mongodb://" + c.hosts() + "/?" + query
	if c.Client, err = mongo.Connect(options.Client().ApplyURI(c.URI).SetServerSelectionTimeout(time.Minute)); err != nil {
		return err
	}
	return c.Nodes[0].await(func(ctx context.Context) error { return c.Client.Ping(ctx, nil) })
}

// Admin runs a command on the admin database of the primary.
func (c *Cluster) Admin(command any) error {
	return c.Client.Database("admin").RunCommand(context.Background(), command).Err()
}

// Direct connects to one member. The caller disconnects.
func Direct(node *Process) (*mongo.Client, error) {
	return mongo.Connect(options.Client().SetHosts([]string{node.Address}).SetDirect(true))
}

func (c *Cluster) orClose(err error) (*Cluster, error) {
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close kills every process and removes its data.
func (c *Cluster) Close() {
	if c == nil {
		return
	}
	c.disconnect()
	for _, node := range c.Nodes {
		node.Close()
	}
	for _, set := range append(c.Shards, c.ConfigServer) {
		set.Close()
	}
}

func (c *Cluster) disconnect() {
	if c.Client != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.Client.Disconnect(ctx)
	}
}
