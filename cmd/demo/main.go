// Command demo shows two LOG_BASED runs of the tap on a throwaway replica set.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"tap-mongodb/tap/testserver"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: demo <path of tap-mongodb>")
	}
	if err := demo(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func demo(ctx context.Context, tap string) error {
	fmt.Println("# Starting a one-node replica set")
	cluster, err := testserver.ReplicaSet(1)
	if err != nil {
		return err
	}
	defer cluster.Close()
	statePath, configPath := filepath.Join(cluster.Nodes[0].Folder, "state.json"), filepath.Join(cluster.Nodes[0].Folder, "config.json")
	config := fmt.Appendf(nil, `{"mongodb_connection_string": %q, "database": "shop", "replication_method": "LOG_BASED"}`, cluster.URI)
	if err := os.WriteFile(configPath, config, 0o600); err != nil {
		return err
	}
	var state []byte

	insert := func(document bson.M) mongo.WriteModel { return mongo.NewInsertOneModel().SetDocument(document) }
	for _, step := range []struct {
		title  string
		writes []mongo.WriteModel
	}{
		{"Three users, with three types of _id. The first run takes a snapshot", []mongo.WriteModel{
			insert(bson.M{"name": "Ada", "joined": time.Now()}),
			insert(bson.M{"_id": 2, "name": "Grace", "tags": bson.A{"navy", "cobol"}}),
			insert(bson.M{"_id": "edsger", "name": "Edsger"}),
		}},
		{"An insert, an update and a delete. The second run goes on from the state", []mongo.WriteModel{
			insert(bson.M{"name": "Barbara"}),
			mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": 2}).SetUpdate(bson.M{"$set": bson.M{"rank": "admiral"}}),
			mongo.NewDeleteOneModel().SetFilter(bson.M{"_id": "edsger"}),
		}},
	} {
		fmt.Printf("\n# %s\n", step.title)
		if _, err := cluster.Client.Database("shop").Collection("users").BulkWrite(ctx, step.writes); err != nil {
			return err
		}
		if err := os.WriteFile(statePath, state, 0o600); err != nil {
			return err
		}
		cmd := exec.Command(tap, "--config", configPath, "--state", statePath)
		cmd.Env, cmd.Stderr = []string{"LOGLEVEL=warning"}, os.Stderr
		messages, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("%s: %w", tap, err)
		}
		fmt.Print(string(messages))
		state = messages[bytes.LastIndex(messages, []byte(`{"type":"STATE"`)):]
	}
	fmt.Println("\n# Removing the replica set")
	return nil
}
