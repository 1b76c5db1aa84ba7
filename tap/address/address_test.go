package address

import (
	"testing"

	. "tap-mongodb/singer/singertest"
)

func TestConnectionStringsReachTheDriverWhole(t *testing.T) {
	for _, c := range []struct {
		connection Connection
		want       string
	}{
		{Connection{String: "mongodb://h"}, "mongodb://h/"},
		{Connection{String: "mongodb://u:p+%40@a:1,[::1]:2/db?readPreferenceTags=dc:a&readPreferenceTags=&w=1&"},
			"mongodb://u:p%2B%40@a:1,[::1]:2/db?readPreferenceTags=dc%3Aa&readPreferenceTags=&w=1"},
		{Connection{String: "mongodb+srv://old:old@cluster.example.com?appName=@app@", Username: "n@me", Password: "a b/"},
			"mongodb+srv://n%40me:a%20b%2F@cluster.example.com/?appName=%40app%40"},
		{Connection{String: "mongodb://%2Ftmp%2Fmongodb.sock"}, "mongodb://%2Ftmp%2Fmongodb.sock/"},
		{Connection{CredentialJSON: `{"host": "h", "port": 1, "username": "u", "password": "%", "ssl": "true"}`, ExtraOptionsJSON: `{"ssl": "False", "retryWrites": false}`},
			"mongodb://u:%25@h:1/?tls=false&retryWrites=false"},
	} {
		address, err := c.connection.Resolve()
		Check(t, err)
		Equal(t, c.want, address.uri())
	}
}
