package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"log"
	"maps"
	"os"
	"os/exec"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/testserver"
)

type object = map[string]any

const python = "python"

// job is one sync, to be given to either tap.
type job struct {
	server, database string
	settings         object // that both taps know
	method           string
	state            []byte
	lines            int
}

func (b *bench) file(content any) string {
	text, isText := content.([]byte)
	if !isText {
		text = must(json.Marshal(content))
	}
	file := must(os.CreateTemp(b.folder, "*.json"))
	defer file.Close()
	must(file.Write(text))
	return file.Name()
}

func (j job) config(own object) object {
	config := object{"mongodb_connection_string": uri(j.server), "database": j.database}
	maps.Copy(config, j.settings)
	maps.Copy(config, own)
	return config
}

func (b *bench) contender(name string, j job, command ...string) contender {
	if j.state != nil {
		command = append(command, "--state", b.file(j.state))
	}
	if j.settings["batch_config"] == nil {
		return contender{name: name, command: command, marker: "\n", want: j.lines}
	}
	return contender{name: name, command: command, marker: `"BATCH"`, want: 1, prepare: func() *exec.Cmd {
		check(os.RemoveAll(b.batchFolder()))
		check(os.Mkdir(b.batchFolder(), 0o700))
		return &exec.Cmd{Args: command}
	}}
}

// ours discovers as it syncs.
func (b *bench) ours(j job) contender {
	own := object{"replication_method": j.method, "log_based_key": "object_id"}
	return b.contender("tap", j, b.tap, "--config", b.file(j.config(own)))
}

// python is given its catalog, where its method is chosen.
func (b *bench) python(j job) contender {
	if b.skip.MatchString(python) {
		return contender{name: python}
	}
	program, config := must(testserver.Tool("python-tap")), b.file(j.config(nil))
	var catalog struct {
		Streams []object `json:"streams"`
	}
	check(json.Unmarshal(must(exec.Command(program, "--config", config, "--discover").Output()), &catalog))
	for _, stream := range catalog.Streams {
		stream["replication_method"] = j.method
		for _, entry := range stream["metadata"].([]any) {
			entry.(object)["metadata"].(object)["selected"] = true
		}
	}
	return b.contender(python, j, program, "--config", config, "--catalog", b.file(catalog))
}

func (b *bench) drain(j job, more ...string) contender {
	return contender{name: "drain", command: append([]string{must(os.Executable()), "drain", uri(j.server), j.database}, more...)}
}

// sync runs a tap untimed, and returns its last STATE's value and its number of records.
func sync(c contender) (state []byte, records int) {
	cmd := exec.Command(c.command[0], c.command[1:]...)
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	for lines.Buffer(nil, 1<<28); lines.Scan(); {
		if value, isState := bytes.CutPrefix(lines.Bytes(), []byte(`{"type":"STATE","value":`)); isState {
			state = append(state[:0], value[:len(value)-1]...)
		} else if bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"RECORD"`)) {
			records++
		}
	}
	if check(cmd.Wait()); state == nil {
		log.Panicf("%s wrote no STATE", c.name)
	}
	return state, records
}

// tokenState returns a resume token for now, and a state at it in the form that both taps read.
func (b *bench) tokenState(database string) (token string, state []byte) {
	db := b.client.Database(database)
	changes := must(db.Watch(ctx, bson.A{}))
	defer changes.Close(ctx)
	token = changes.ResumeToken().Lookup("_data").StringValue()
	bookmarks := object{}
	for _, name := range must(db.ListCollectionNames(ctx, bson.M{})) {
		bookmarks[name] = object{"replication_key": "replication_key", "replication_key_value": token}
	}
	return token, must(json.Marshal(object{"bookmarks": bookmarks}))
}
