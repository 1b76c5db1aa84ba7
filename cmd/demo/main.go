// Command demo mirrors a throwaway MongoDB into a throwaway PostgreSQL, and then finds and mends a damaged row.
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
		p.save("tap.json", testserver.Map{
			"mongodb_connection_string": cluster.URI, "database": "shop", "replication_method": "LOG_BASED",
			"warehouse": testserver.Map{"url": postgres.URL(), "schema": "shop"},
		}),
		p.save("repair.json", testserver.Map{"repair": true}),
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
		if err := runSQL(ctx, postgres, usersSQL); err != nil {
			return err
		}
	}
	return damageAndMend(ctx, p, postgres)
}

func damageAndMend(ctx context.Context, p pipeline, postgres *testserver.Postgres) error {
	fmt.Println("\nSomeone deletes Ada from the warehouse. --verify finds it.")
	if err := runSQL(ctx, postgres, "delete from shop.users where object_id = '1'"); err != nil {
		return err
	}
	if p.verify() == nil {
		return errors.New("--verify has missed the damage")
	}
	fmt.Println("\nA run with repair: true sends just that row.")
	if err := p.run("--config", "repair.json"); err != nil {
		return err
	}
	return p.verify()
}

// pipeline keeps its settings and its state in a folder.
type pipeline struct{ programs, folder string }

func (p pipeline) path(name string) string { return filepath.Join(p.folder, name) }

func (p pipeline) save(name string, content any) error {
	text, err := json.Marshal(content)
	return errors.Join(err, os.WriteFile(p.path(name), text, 0o600))
}

// command runs in the folder, and logs only errors.
func (p pipeline) command(program string, arguments ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.programs, program), arguments...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.folder, []string{"LOGLEVEL=error"}, os.Stderr
	return cmd
}

func (p pipeline) tap(more ...string) *exec.Cmd {
	cmd := p.command("tap-mongodb", append([]string{"--config", "tap.json", "--state", "state.json"}, more...)...)
	fmt.Print("$ tap-mongodb ", strings.Join(cmd.Args[1:], " "))
	return cmd
}

func (p pipeline) verify() error {
	cmd := p.tap("--verify")
	fmt.Println()
	cmd.Stdout, cmd.Stderr = os.Stdout, nil
	return cmd.Run()
}

func (p pipeline) run(more ...string) error {
	tap, target := p.tap(more...), p.command("target-postgres-fast", "--config", "target.json")
	fmt.Println(" | target-postgres-fast --config target.json")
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

func runSQL(ctx context.Context, postgres *testserver.Postgres, sql string) error {
	connection, err := postgres.Connect(ctx)
	if err != nil {
		return err
	}
	defer connection.Close(ctx)
	result := connection.PgConn().ExecParams(ctx, sql, nil, nil, nil, nil).Read()
	if result.Err != nil {
		return result.Err
	}
	if fmt.Println("=>", sql); len(result.Rows) == 0 {
		return nil
	}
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
