package postgres

import (
	"strings"
	"testing"
	"unicode/utf8"

	. "tap-mongodb/singer/singertest"
)

func TestNoServerIsAssumed(t *testing.T) {
	_, err := LoadSettings(nil)
	Contains(t, err.Error(), "set host and user, or sqlalchemy_url")
}

func TestConnectionSettingsStayText(t *testing.T) {
	for _, config := range []map[string]any{
		{"host": "db.example", "port": "6543", "user": `o'dd \ user`, "password": `p@:/?#% `, "database": "a b' host=other"},
		{"sqlalchemy_url": `postgresql+psycopg2://o'dd%20\%20user:p%40:/?#% @db.example:6543/a%20b'%20host=other`, "host": "ignored"},
	} {
		settings, err := LoadSettings([]string{TempFile(t, "config.json", config)})
		Check(t, err)
		c := settings.address.postgres
		Equal(t, []any{"db.example", uint16(6543), `o'dd \ user`, `p@:/?#% `, "a b' host=other"}, []any{c.Host, c.Port, c.User, c.Password, c.Database})
	}
}

func TestTableNames(t *testing.T) {
	for stream, want := range map[string]string{"t": "current.t", "s-t": "s.t", "d-s-t": "s.t", "a-b-c-t": "current.t", "fs.Files": "current.fs.Files"} {
		Equal(t, want, nameTable(stream, "", "current").String())
	}
	Equal(t, "chosen.t", nameTable("s-t", "chosen", "current").String())

	fits, long := strings.Repeat("a", 63), "a"+strings.Repeat("日", 30)
	Equal(t, fits, StorableName(fits))
	Equal(t, true, len(StorableName(long)) <= 63 && utf8.ValidString(StorableName(long)) && StorableName(long) != StorableName(long+"x"))
}
