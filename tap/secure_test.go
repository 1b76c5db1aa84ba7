package tap_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

const awkwardPassword = "p%zz+a/s?s@w:o rd"

// secure returns a pipeline that logs in with only the read role on its database.
func secure(t *testing.T, config string) *pipeline {
	server := Secure(t)
	p := newPipeline(t, server.Cluster, config)
	p.Admin(fmt.Sprintf(`{"createUser": "$DB", "pwd": %q, "roles": [{"role": "read", "db": "$DB"}]}`, awkwardPassword))
	p.config["username"], p.config["password"], p.config["tls_ca"] = p.Name(), awkwardPassword, server.CA
	p.Fill("c", 0, 2, 0)
	return p
}

func TestWaysToLogIn(t *testing.T) {
	t.Parallel()
	p, server := secure(t, logBased), Secure(t)
	address, caFile := server.Nodes[0].Address, TempFile(t, "ca.pem", server.CA)
	host, port, _ := net.SplitHostPort(address)
	escaped := url.UserPassword(p.Name(), awkwardPassword).String()
	Check(t, p.Client().Database("$external").RunCommand(t.Context(),
		Doc(fmt.Sprintf(`{"createUser": %q, "roles": [{"role": "read", "db": %q}]}`, testserver.ClientSubject, p.Name()))).Err())
	secret := Object{"host": host, "port": port, "username": p.Name(), "password": awkwardPassword, "ssl": true, "engine": "mongo"}
	secretText, _ := json.Marshal(secret)

	keyAt := strings.Index(server.ClientPEM, "-----BEGIN PRIVATE")
	certificateFile, keyFile := TempFile(t, "client.crt", server.ClientPEM[:keyAt]), TempFile(t, "client.key", server.ClientPEM[keyAt:])

	noLogin := Object{"username": nil, "password": nil}
	for name, settings := range map[string][]Object{
		"settings":                          {},
		"settings over the string":          {{"mongodb_connection_string": "mongodb://other:wrong@" + address + "/?authMechanism=SCRAM-SHA-1"}},
		"a CA file":                         {{"tls_ca": caFile}},
		"a CA with \\n":                     {{"tls_ca": strings.ReplaceAll(server.CA, "\n", `\n`)}},
		"the string":                        {noLogin, {"tls_ca": nil, "database": nil, "mongodb_connection_string": fmt.Sprintf(" mongodb://%s@%s/%s?authSource=admin&tlsCAFile=%s\n", escaped, address, p.Name(), caFile)}},
		"an unchecked host name":            {{"mongodb_connection_string": "mongodb://localhost:" + port + "/?directConnection=true&tlsAllowInvalidHostnames=true"}},
		"an unchecked certificate":          {{"tls_ca": nil, "mongodb_connection_string": server.URI + "&tls=true&tlsAllowInvalidCertificates=true"}},
		"pymongo 3's authority":             {{"tls_ca": nil, "mongodb_connection_string": server.URI + "&connect=false&ssl=True&ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs=" + caFile}},
		"pymongo 3's unchecked certificate": {{"tls_ca": nil, "mongodb_connection_string": server.URI + "&ssl=true&ssl_cert_reqs=CERT_NONE"}},
		"pymongo 3's X.509":                 {noLogin, {"mongodb_connection_string": server.URI + "&authMechanism=MONGODB-X509&ssl_certfile=" + certificateFile + "&ssl_keyfile=" + keyFile}},
		"tls_ca over pymongo 3's":           {{"mongodb_connection_string": server.URI + "&ssl_ca_certs=/no/such/file"}},
		"Studio 3T":                         {{"mongodb_connection_string": server.URI + "&3t.uriVersion=3&3t.connection.name=me@work&3t.alwaysShowAuthDB=true"}},
		"Compass":                           {{"mongodb_connection_string": server.URI + "&authMechanism=DEFAULT&authSource=admin&appName=MongoDB+Compass"}},
		"Java":                              {{"mongodb_connection_string": "mongodb://localhost:" + port + "/?directConnection=true;sslInvalidHostNameAllowed=true;socketTimeoutMS=0"}},
		"credential JSON":                   {noLogin, {"documentdb_credential_json_string": string(secretText), "tls_ca": nil, "documentdb_credential_json_extra_options": fmt.Sprintf(`{"tlsCAFile": %q}`, caFile)}},
		"credentials as an object":          {noLogin, {"documentdb_credential_json_string": secret}},
		"X.509":                             {noLogin, {"mongodb_connection_string": server.URI + "&authMechanism=MONGODB-X509", "tls_certificate_key": server.ClientPEM}},
	} {
		t.Run(name, func(t *testing.T) {
			attempt := p.fork(`{}`)
			attempt.t = t
			for _, group := range settings {
				for name, value := range group {
					attempt.config[name] = value
				}
			}
			attempt.mirrors("c")
		})
	}
}

func TestFailuresToConnectNameTheirRemedy(t *testing.T) {
	t.Parallel()
	p, address := secure(t, `{}`), Secure(t).Nodes[0].Address
	_, port, _ := net.SplitHostPort(address)
	with := func(uri string) string {
		return fmt.Sprintf(`"mongodb_connection_string": "mongodb://%s&serverSelectionTimeoutMS=4000"`, uri)
	}
	for config, want := range map[string][]string{
		`"password": "wrong"`:                                            {"login failed", "authSource"},
		`"username": null, "password": null`:                             {"lacks a right", "read role"},
		with(p.Name() + ":" + awkwardPassword + "@" + address + "/?a=b"): {"percent-encode", "password setting"},
		`"tls_ca": null, ` + with(address+"/?tls=true"):                  {"tls_ca", "unknown authority"},
		`"tls_ca": null, ` + with(address+"/?tls=false"):                 {"hung up", "TLS"},
		with("localhost:" + port + "/?directConnection=true"):            {"host name", "localhost"},
		with(address + "/?replicaSet=other"):                             {"replicaSet"},
		`"tls_ca": "/no/such/file"`:                                      {"tls_ca", "neither PEM text nor a readable file"},
		// The server has no such mechanism, which shows that the driver was asked for it.
		with(address + "/?authMechanism=MONGODB-AWS"): {"login failed", "MONGODB-AWS"},
	} {
		t.Run(want[0], func(t *testing.T) {
			t.Parallel()
			attempt := p.fork("{" + config + "}")
			attempt.t = t
			attempt.fails(want...)
		})
	}
	report, err := p.fork(`{"password": "wrong"}`).check()
	Contains(t, fmt.Sprint(report, err), "ok    connection", "FAIL  login", "to mend")
}

func TestAReaderSeesViewsAndNoSystemCollections(t *testing.T) {
	t.Parallel()
	p := secure(t, logBased)
	p.createViews()
	p.Command(`{"create": "endless", "viewOn": "orders", "pipeline": [{"$set": {"n": {"$range": [0, 90000]}}}, {"$unwind": "$n"},
		{"$set": {"m": {"$range": [0, 90000]}}}, {"$unwind": "$m"}, {"$count": "rows"}]}`)
	Equal(t, []string{"c", "endless", "lacks", "orders", "plain", "repeats", "series"}, streamIDs(p.discover()))
	p.deselect("endless")
	p.mirrors(views...)
}

func TestARoleWithOneCollection(t *testing.T) {
	t.Parallel()
	for name, extra := range map[string]string{
		"only that":      ``,
		"and listing":    `, {"resource": {"db": "$DB", "collection": ""}, "actions": ["listCollections"]}`,
		"and a writable": `, {"resource": {"db": "$DB", "collection": "private"}, "actions": ["insert"]}`,
	} {
		t.Run(name, func(t *testing.T) {
			p := secure(t, logBased)
			p.Fill("private", 0, 1, 0)
			p.Admin(`{"createRole": "$DB", "roles": [], "privileges": [{"resource": {"db": "$DB", "collection": "c"}, "actions": ["find", "changeStream"]}` + extra + `]}`)
			p.Admin(`{"updateUser": "$DB", "roles": ["$DB"]}`)
			Equal(t, []string{"c"}, streamIDs(p.discover()))
			p.mirrors("c")
			p.Update("c", `{}`, `{"$set": {"a": 1}}`)
			p.mirrors("c")
			p.Rename("private", "c")
			p.mirrors("c")
			p.emits()
			p.fork(`{"replication_method": "INCREMENTAL"}`).mirrors("c")
		})
	}
}

func TestAnSSHTunnel(t *testing.T) {
	p := secure(t, logBased)
	host, err := testserver.StartSSH(Secure(t).Nodes[0].Address)
	Check(t, err)
	defer host.Close()
	tunnel := host.Setting()
	_, port, _ := net.SplitHostPort(host.Address)
	hostKey := string(ssh.MarshalAuthorizedKey(host.HostKey))
	tunnel["port"], p.config["ssh_tunnel"] = port, tunnel
	p.Fill("c", 2, 5000, 1000)
	p.afterRecords(1500, host.Cut)
	p.mirrors("c")
	if host.Forwarded.Load() == 0 {
		t.Fatal("the tunnel was not used")
	}

	_, stranger := testserver.NewSSHKey()
	tunnel["host_key"] = string(ssh.MarshalAuthorizedKey(stranger.PublicKey()))
	p.fails("ssh_tunnel", ssh.FingerprintSHA256(host.HostKey), "host_key")
	tunnel["host_key"] = nil
	home := t.TempDir()
	t.Setenv("HOME", home)
	p.fails("cannot be verified", "host_key")
	Check(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	Check(t, os.WriteFile(filepath.Join(home, ".ssh", "known_hosts"), []byte("[127.0.0.1]:"+port+" "+hostKey), 0o600))
	p.emits()
	tunnel["private_key_password"] = "wrong"
	p.fails("private_key_password")
}
