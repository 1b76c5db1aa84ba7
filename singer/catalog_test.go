package singer_test

import (
	"bytes"
	"fmt"
	"testing"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
)

const handWritten = `{"streams": [{"stream": "c", "key_properties": "id", "schema": {"properties": {"a": {"properties": {"b": {}, "c": {}}}}}, "metadata": [
	{"breadcrumb": [], "metadata": {"selected": "True", "replication-method": "log_based", "forced-replication-method": "INCREMENTAL"}},
	{"breadcrumb": ["properties", "id"], "metadata": {"selected": false, "inclusion": "automatic"}},
	{"breadcrumb": ["properties", "a", "properties", "b"], "metadata": {"selected-by-default": false}},
	{"breadcrumb": ["properties", "z", "items", "properties", "properties"], "metadata": {"inclusion": "unsupported"}}]}]}`

func TestAHandWrittenCatalog(t *testing.T) {
	catalog, err := singer.ReadCatalog(TempFile(t, "catalog.json", "\ufeff"+handWritten))
	Check(t, err)
	entry := catalog.Streams[0]
	Equal(t, []any{"c", true, "log_based", []string{"id"}}, []any{entry.ID, entry.Selected(), entry.Method(), entry.Keys()})
	Equal(t, [][]string{{"a", "b"}, {"z", "properties"}}, entry.Deselected())
	Equal(t, `{"a":{"properties":{"c":{}}}}`, string(singer.WithoutPath(entry.Schema.Properties(), entry.Deselected()[0]).JSON()))
}

func TestAStreamIsSelectedAsInTheSDK(t *testing.T) {
	for root, want := range map[string]bool{`{}`: false, `{"selected-by-default": true}`: true, `{"selected-by-default": true, "selected": false}`: false} {
		catalog, err := singer.ParseCatalog([]byte(`{"streams": [{"stream": "bare"}, {"stream": "c", "metadata": [{"breadcrumb": [], "metadata": ` + root + `}]}]}`))
		Check(t, err)
		Equal(t, []bool{true, want}, []bool{catalog.Streams[0].Selected(), catalog.Streams[1].Selected()})
	}
}

func TestBadCatalogsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                  `no "streams"`,
		`{"streams": [null]}`: "stream 1 has no tap_stream_id",
		`{"streams": [{"stream": "a"}, {"stream": "a"}]}`:                                   "listed twice",
		`{"streams": [{"stream": "a", "metadata": [{"metadata": {"selected": "maybe"}}]}]}`: "selected must be true or false",
	} {
		_, err := singer.ParseCatalog([]byte(text))
		Contains(t, fmt.Sprint(err), want)
	}
}

func FuzzCatalog(f *testing.F) {
	f.Add([]byte(handWritten))
	f.Fuzz(func(t *testing.T, text []byte) {
		catalog, err := singer.ParseCatalog(text)
		if err != nil {
			return
		}
		for _, entry := range catalog.Streams {
			for _, path := range entry.Deselected() {
				singer.SchemaMessage(entry.ID, singer.ObjectSchema(singer.WithoutPath(entry.Schema.Properties(), path)), entry.Keys(), nil)
			}
		}
		var written bytes.Buffer
		Check(t, catalog.Write(&written))
		_, err = singer.ParseCatalog(written.Bytes())
		Check(t, err)
	})
}
