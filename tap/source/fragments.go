package source

import (
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// fragments puts together an event that the server split for being over 16 MB.
type fragments struct {
	joined []byte
}

func (f *fragments) pending() bool { return f.joined != nil }

// add returns the whole event, with its last fragment's token, or nil if more is to come.
func (f *fragments) add(document bson.Raw) bson.Raw {
	split := raw.Document(document, "splitEvent")
	if split == nil {
		return document
	}
	number := raw.Field(split, "fragment").AsInt64()
	if number == 1 || f.joined == nil {
		f.joined = make([]byte, 4)
	}
	last := number == raw.Field(split, "of").AsInt64()
	for name, value := range raw.Fields(document) {
		if string(name) != "splitEvent" && (last || string(name) != "_id") {
			f.joined = append(raw.AppendName(f.joined, value.Type, name), value.Value...)
		}
	}
	if !last {
		return nil
	}
	whole := raw.Close(f.joined, 0)
	f.joined = nil
	return whole
}
