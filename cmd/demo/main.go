// Command demo mirrors a throwaway MongoDB into a throwaway PostgreSQL, twice.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"tap-mongodb/tap/testserver"
)

const usersSQL = `select object_id, document->>'name' as name, document->>'city' as city, _sdc_deleted_at is not null as deleted from shop.users order by 1`

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: demo <folder of tap-mongodb and target-postgres-fast>")
	}
	if err := demo(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func demo(ctx context.Context, programs string) error {
	fmt.Println("Starting a throwaway MongoDB and PostgreSQL.")
	cluster, err := testserver.ReplicaSet(1)
	if err != nil {
		return err
	}
	defer cluster.Close()
	postgres, err := testserver.StartPostgres()
	if err != nil {
		return err
	}
	defer postgres.Close()
	p := pipeline{programs: programs, folder: cluster.Nodes[0].Folder}
	if err := errors.Join(
		p.save("tap.json", testserver.Map{"mongodb_connection_string": cluster.URI, "database": "shop", "replication_method": "LOG_BASED"}),
		p.save("target.json", postgres.TargetConfig("shop")),
		p.save("state.json", testserver.Map{}),
	); err != nil {
		return err
	}

	insert := func(id int, name, city string) mongo.WriteModel {
		return mongo.NewInsertOneModel().SetDocument(bson.M{"_id": id, "name": name, "city": city})
	}
	for _, step := range []struct {
		title  string
		writes []mongo.WriteModel
	}{
		{"MongoDB gets three users. The first run copies them.", []mongo.WriteModel{
			insert(1, "Ada", "London"), insert(2, "Grace", "New York"), insert(3, "Edsger", "Rotterdam"),
		}},
		{"Grace moves, Edsger is deleted and Barbara joins. The second run reads only these changes.", []mongo.WriteModel{
			mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": 2}).SetUpdate(bson.M{"$set": bson.M{"city": "Arlington"}}),
			mongo.NewDeleteOneModel().SetFilter(bson.M{"_id": 3}),
			insert(4, "Barbara", "Boston"),
		}},
	} {
		fmt.Printf("\n%s\n", step.title)
		if _, err := cluster.Client.Database("shop").Collection("users").BulkWrite(ctx, step.writes); err != nil {
			return err
		}
		if err := p.run(); err != nil {
			return err
		}
		if err := printUsers(ctx, postgres); err != nil {
			return err
		}
	}
	return nil
}

// pipeline keeps its settings and its state in a folder.
type pipeline struct{ programs, folder string }

func (p pipeline) path(name string) string { return filepath.Join(p.folder, name) }

func (p pipeline) save(name string, content any) error {
	text, err := json.Marshal(content)
	return errors.Join(err, os.WriteFile(p.path(name), text, 0o600))
}

func (p pipeline) run() error {
	fmt.Println("$ tap-mongodb --config tap.json --state state.json | target-postgres-fast --config target.json")
	tap := exec.Command(filepath.Join(p.programs, "tap-mongodb"), "--config", p.path("tap.json"), "--state", p.path("state.json"))
	target := exec.Command(filepath.Join(p.programs, "target-postgres-fast"), "--config", p.path("target.json"))
	for _, cmd := range []*exec.Cmd{tap, target} {
		cmd.Env, cmd.Stderr = []string{"LOGLEVEL=warning"}, os.Stderr
	}
	var states bytes.Buffer
	messages, err := tap.StdoutPipe()
	if target.Stdin, target.Stdout = messages, &states; err == nil {
		err = tap.Start()
	}
	if err != nil {
		return err
	}
	if err := errors.Join(target.Run(), tap.Wait()); err != nil {
		return err
	}
	return os.WriteFile(p.path("state.json"), states.Bytes(), 0o600)
}

func printUsers(ctx context.Context, postgres *testserver.Postgres) error {
	connection, err := postgres.Connect(ctx)
	if err != nil {
		return err
	}
	defer connection.Close(ctx)
	result := connection.PgConn().ExecParams(ctx, usersSQL, nil, nil, nil, nil).Read()
	if result.Err != nil {
		return result.Err
	}
	fmt.Println("=>", usersSQL)
	var names []string
	for _, field := range result.FieldDescriptions {
		names = append(names, field.Name)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\t%s\n", strings.Join(names, "\t"))
	for _, row := range result.Rows {
		fmt.Fprintf(table, "\t%s\n", bytes.Join(row, []byte("\t")))
	}
	return table.Flush()
}
