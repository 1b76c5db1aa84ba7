package testserver

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// DocumentDB is a proxy that makes a real mongod answer as AWS documents, and
// as other connectors report, that DocumentDB does. It is a stand-in: the real
// service cannot run in a test.
type DocumentDB struct {
	*Proxy
	version string
	elastic bool

	mutex   sync.Mutex
	enabled map[string]bool // change streams, by namespace
}

// NewDocumentDB reports this version. An elastic cluster has no change streams and no $expr.
func NewDocumentDB(server, version string, elastic bool) (d *DocumentDB, err error) {
	d = &DocumentDB{version: version, elastic: elastic, enabled: map[string]bool{}}
	d.Proxy, err = listen(server, d.serve)
	return d, err
}

// The wire protocol: the offset of the first document in each kind of message.
const (
	opReply, replyBody = 1, 36
	opMsg, msgBody     = 2013, 21
)

func (d *DocumentDB) serve(client, server net.Conn) {
	for request := readMessage(client); request != nil; request = readMessage(client) {
		var own bson.D
		if binary.LittleEndian.Uint32(request[12:]) == opMsg {
			request = editMessage(request, msgBody, func(command bson.D) bson.D {
				own = d.answer(command)
				return edit(command, toServer).(bson.D)
			})
		}
		reply := slices.Clone(request)
		if own != nil {
			copy(reply[8:], request[4:8]) // responseTo
			reply = editMessage(reply, msgBody, func(bson.D) bson.D { return own })
		} else if _, err := server.Write(request); err != nil {
			return
		} else if reply = readMessage(server); reply == nil {
			return
		} else {
			body := map[uint32]int{opReply: replyBody, opMsg: msgBody}[binary.LittleEndian.Uint32(reply[12:])]
			reply = editMessage(reply, body, func(answer bson.D) bson.D { return edit(answer, d.toClient).(bson.D) })
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

func readMessage(from io.Reader) []byte {
	message := make([]byte, 4)
	if _, err := io.ReadFull(from, message); err != nil {
		return nil
	}
	message = append(message, make([]byte, binary.LittleEndian.Uint32(message)-4)...)
	if _, err := io.ReadFull(from, message[4:]); err != nil {
		return nil
	}
	return message
}

func editMessage(message []byte, body int, change func(bson.D) bson.D) []byte {
	end := body + int(binary.LittleEndian.Uint32(message[body:]))
	var document bson.D
	must(0, bson.Unmarshal(message[body:end], &document))
	message = slices.Concat(message[:body], must(bson.Marshal(change(document))), message[end:])
	binary.LittleEndian.PutUint32(message, uint32(len(message)))
	return message
}

// edit passes every field at any depth through change, which may drop it by clearing its key.
func edit(value any, change func(bson.E) bson.E) any {
	switch value := value.(type) {
	case bson.A:
		for i := range value {
			value[i] = edit(value[i], change)
		}
	case bson.D:
		kept := bson.D{}
		for _, field := range value {
			if field = change(field); field.Key != "" {
				kept = append(kept, bson.E{Key: field.Key, Value: edit(field.Value, change)})
			}
		}
		return kept
	}
	return value
}

var unsupported = []string{
	"startAfter", "showExpandedEvents", "fullDocumentBeforeChange", "$changeStreamSplitLargeEvent", "afterClusterTime",
	"collectionUUID", "min", "max", "noCursorTimeout", "$bucketAuto", "$bsonSize", "splitVector", "$facet",
}

// answer returns the proxy's own reply to a command, or nil to pass it on.
func (d *DocumentDB) answer(command bson.D) bson.D {
	fields := map[string]any{}
	edit(command, func(field bson.E) bson.E { fields[field.Key] = field.Value; return field })
	refusal := func(code int, message string) bson.D {
		return bson.D{{Key: "ok", Value: 0}, {Key: "code", Value: code}, {Key: "errmsg", Value: message}}
	}
	for _, name := range unsupported {
		if fields[name] != nil {
			return refusal(303, "Feature not supported: "+name)
		}
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch {
	case fields["level"] == "snapshot":
		return refusal(303, "Feature not supported: readConcern snapshot outside a transaction")
	case fields["$expr"] != nil && d.elastic:
		return refusal(303, "Feature not supported: $expr")
	case fields["modifyChangeStreams"] != nil:
		d.enabled[fmt.Sprint(fields["database"], ".", fields["collection"])] = true
		return bson.D{{Key: "ok", Value: 1}}
	case fields["$changeStream"] != nil && d.elastic:
		return refusal(303, "Feature not supported: $changeStream")
	case fields["$changeStream"] != nil && !d.enabled[fmt.Sprint(fields["$db"], ".", fields["aggregate"])]:
		return refusal(136, "modifyChangeStreams has not been run for this collection")
	}
	return nil
}

func toServer(field bson.E) bson.E {
	if token, ok := field.Value.(string); ok && field.Key == "_data" {
		field.Value = strings.ToUpper(strings.TrimPrefix(token, "01"))
	}
	return field
}

func (d *DocumentDB) toClient(field bson.E) bson.E {
	switch field.Key {
	case "$clusterTime", "topologyVersion", "lastWrite", "postBatchResumeToken", "uuid", "errorLabels", "codeName":
		field.Key = ""
	case "_data":
		field.Value = "01" + strings.ToLower(field.Value.(string))
	case "version":
		field.Value = d.version
	case "code":
		if field.Value == int32(286) {
			field.Value = int32(136)
		}
	case "setName":
		if d.elastic {
			field = bson.E{Key: "msg", Value: "isdbgrid"}
		}
	}
	return field
}
