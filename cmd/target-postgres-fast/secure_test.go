package main

import (
	"context"
	"maps"
	"testing"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/testserver"
)

func TestWaysToLogIn(t *testing.T) {
	const password = `p%zz+a/s?s#'w\: rd`
	w, server := newWarehouse(t), securePostgres(t)
	// These users may fill the table, but not create or change anything.
	lines := []string{schema("t", idAndText), record("t", `{"id":1}`)}
	w.load(lines[0]).ok()
	w.Exec(`set password_encryption = 'scram-sha-256'; create user typist password $p$` + password + `$p$; create user holder;
		grant usage on schema ` + w.Schema + ` to typist, holder; grant select, insert, update on t to typist, holder`)
	t.Cleanup(func() {
		_, _ = w.Admin.Exec(context.Background(), `drop owned by typist, holder; drop user typist, holder`)
	})
	base, caFile := maps.Clone(w.Config), TempFile(t, "ca.pem", server.CA)
	try := func(settings Object) result {
		w.Config = maps.Clone(base)
		maps.Copy(w.Config, Object{"user": "typist", "password": password})
		maps.Copy(w.Config, settings)
		ended := w.load(lines...)
		Lacks(t, ended.stderr, password, "not-the-password", "PRIVATE KEY")
		return ended
	}

	try(Object{}).ok()
	try(Object{"ssl_enable": true, "ssl_mode": "require", "ssl_certificate_authority": "~/.postgresql/root.crl"}).ok()
	try(Object{"ssl_enable": true, "ssl_certificate_authority": server.CA}).ok()
	try(Object{"ssl_enable": true, "ssl_mode": "verify-ca", "ssl_certificate_authority": caFile, "host": "localhost"}).ok()
	try(Object{"user": "holder", "ssl_client_certificate_enable": true, "ssl_client_certificate": server.ClientCertificate, "ssl_client_private_key": TempFile(t, "key", server.ClientKey)}).ok()
	try(Object{"password": "", "sqlalchemy_url": "postgresql+psycopg://typist:" + password + "@" + server.Address + "/postgres?sslmode=verify-full&sslrootcert=" + caFile}).ok()
	w.Has(`select count(*) from t`, "6")

	try(Object{"password": "not-the-password"}).fails(1, "check user and password", "password authentication failed")
	try(Object{"database": "none"}).fails(1, "check database")
	try(Object{"user": "holder"}).fails(1, "client certificate")
	try(Object{"ssl_enable": true}).fails(1, "check ssl_certificate_authority")
	try(Object{"ssl_enable": true, "ssl_mode": "require", "ssl_certificate_authority": server.ClientCertificate}).fails(1, "check ssl_certificate_authority")
	try(Object{"ssl_enable": true, "ssl_certificate_authority": caFile, "host": "localhost"}).fails(1, "a name in the server's certificate")
	try(Object{"default_target_schema": "forbidden"}).fails(1, "creating the schema forbidden", "permission denied")
	w.Has(`select count(*) from t`, "6")
}

func TestLoadingThroughAnSSHHost(t *testing.T) {
	w := newWarehouse(t)
	host, err := testserver.StartSSH(w.Server.Address)
	Check(t, err)
	defer host.Close()
	setting := host.Setting()
	setting["enable"], w.Config["ssh_tunnel"] = true, setting
	w.load(schema("t", idAndText, "id"), records("t", 0, 4000)).ok()
	w.Has(`select count(*) from t`, "4000")

	host.Close()
	w.load().fails(1, "ssh_tunnel")
}
