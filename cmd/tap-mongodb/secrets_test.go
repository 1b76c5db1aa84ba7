package main

import (
	"encoding/json"
	"net"
	"os/exec"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

func TestAPasswordAppearsInNoOutput(t *testing.T) {
	t.Parallel()
	server := Secure(t)
	db, address := NewDatabase(t, server.Cluster), server.Nodes[0].Address
	db.Fill("c", 0, 1, 0)
	db.Admin(`{"createUser": "$DB", "pwd": "MARKER", "roles": [{"role": "read", "db": "$DB"}]}`)
	host, port, _ := net.SplitHostPort(address)
	user, quick := db.Name(), "serverSelectionTimeoutMS=300"

	ways := func(password string) []Object {
		credentials, _ := json.Marshal(Object{"host": host, "port": port, "username": user, "password": password})
		login := "mongodb://" + user + ":" + password + "@"
		return []Object{
			{"username": user, "password": password},
			{"mongodb_connection_string": login + address},
			{"documentdb_credential_json_string": string(credentials)},
			{"mongodb_connection_string": login + closedPort(t) + "/?" + quick},
			{"mongodb_connection_string": login + address + "/?authMechanism=nonsense"},
			{"mongodb_connection_string": login + address + ":x"},
			{"mongodb_connection_string": "mongo://" + user + ":" + password + "@" + address},
			{"mongodb_connection_string": "mongodb+srv://" + user + ":" + password + "@" + address},
			{"mongodb_connection_string": "mongodb://" + user + ":" + password},
			{"mongodb_connection_string": "mongodb://" + address + "/?tlsCertificateKeyFile=/none&tlsCertificateKeyFilePassword=" + password},
			{"mongodb_connection_string": "mongodb://k:s@" + address + "/?authMechanism=MONGODB-AWS&authMechanismProperties=AWS_SESSION_TOKEN:" + password},
			{"mongodb_connection_string": []string{login + address}},
			{"documentdb_credential_json_string": string(credentials[:len(credentials)-1])},
			{"documentdb_credential_json_extra_options": Object{"tlsCertificateKeyFilePassword": password, "maxPoolSize": "x"}},
			{"password": Object{"value": password}},
			{"pasword": password},
			{"tls_certificate_key": password},
			{"tls_certificate_key": "-----BEGIN PRIVATE KEY-----\n" + password},
			{"ssh_tunnel": Object{"host": host, "username": "u", "private_key": password, "private_key_password": password}},
		}
	}
	succeeded := 0
	for _, password := range []string{"MARKER", "MARKER-wrong", "MARK%zz/ER", "12/MARK?ER@", "MARK@ER/x", "12?MARK=ER", "MARK:ER"} {
		for _, way := range ways(password) {
			config := settings(db, logBased, Object{"tls_ca": server.CA}, way)
			environment := []string{"LOGLEVEL=debug"}
			for name, value := range config {
				text, isText := value.(string)
				if encoded, _ := json.Marshal(value); !isText {
					text = string(encoded)
				}
				environment = append(environment, "TAP_MONGODB_"+strings.ToUpper(name)+"="+text)
			}
			file := TempFile(t, "config.json", config)
			for _, arguments := range [][]string{{"--config", file}, {"--config", "ENV", "--check"}} {
				cmd := exec.Command(binary(t), arguments...)
				cmd.Env = environment
				ended := execute(t, cmd)
				Lacks(t, ended.stdout+ended.stderr, "MARK")
				if ended.exit == 0 {
					succeeded++
				}
			}
		}
	}
	Equal(t, 3*2, succeeded)
}
