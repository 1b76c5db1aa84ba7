package source

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Collection is a collection, a view or a time series.
type Collection struct {
	Database, Name string
	// Kind is "collection", "view" or "timeseries", or empty if it is missing.
	Kind string
	// UUID is in hex. Views, DocumentDB and users without listCollections get none.
	UUID string
	// These are false where the options cannot be seen.
	Uncollated, LacksImages, Clustered bool
}

// Exists reports whether the collection was there when it was listed.
func (c Collection) Exists() bool { return c.Kind != "" }

// Computed reports whether it is a view or time series: it has no change
// stream and no _id index, and its rows may lack or repeat an _id.
func (c Collection) Computed() bool { return c.Exists() && c.Kind != "collection" }

func (c Collection) String() string { return c.Database + "." + c.Name }

// ByName indexes collections by their String.
func ByName(collections []Collection) map[string]Collection {
	named := make(map[string]Collection, len(collections))
	for _, collection := range collections {
		named[collection.String()] = collection
	}
	return named
}

var listDatabases = bson.D{{Key: "listDatabases", Value: 1}, {Key: "nameOnly", Value: true}, {Key: "authorizedDatabases", Value: true}}

// Databases returns the names of those that the user may see.
func (c *Client) Databases(ctx context.Context) (names []string, err error) {
	err = c.retry(ctx, func(func()) error {
		reply, err := c.run(ctx, "admin", listDatabases, c.reads)
		for _, database := range raw.Fields(raw.Field(reply, "databases").Value) {
			names = append(names, raw.Field(database.Value, "name").StringValue())
		}
		return err
	})
	slices.Sort(names)
	return names, err
}

// Collections lists a database by name, without system.*. It reads no documents.
func (c *Client) Collections(ctx context.Context, database string) ([]Collection, error) {
	return c.list(ctx, database, bson.D{})
}

// Refresh returns the collection as it is now.
func (c *Client) Refresh(ctx context.Context, collection Collection) (Collection, error) {
	found, err := c.list(ctx, collection.Database, bson.D{{Key: "name", Value: collection.Name}})
	if len(found) == 0 {
		return Collection{Database: collection.Database, Name: collection.Name}, err
	}
	return found[0], err
}

func (c *Client) list(ctx context.Context, database string, filter bson.D) ([]Collection, error) {
	command := bson.D{{Key: "listCollections", Value: 1}, {Key: "filter", Value: filter}}
	open := func() (*cursor, error) { return c.openOnPrimary(ctx, database, command) }
	infos, err := c.collect(ctx, open)
	if errors.Is(err, ErrUnauthorized) {
		command = append(command, bson.E{Key: "nameOnly", Value: true}, bson.E{Key: "authorizedCollections", Value: true})
		infos, err = c.collect(ctx, open)
	}
	var collections []Collection
	for _, info := range infos {
		collection := Collection{Database: database, Name: raw.Field(info, "name").StringValue(), Kind: "collection"}
		if kind, ok := raw.Field(info, "type").StringValueOK(); ok {
			collection.Kind = kind
		}
		if _, uuid, ok := info.Lookup("info", "uuid").BinaryOK(); ok && !collection.Computed() {
			collection.UUID = hex.EncodeToString(uuid)
		}
		if options := raw.Document(info, "options"); options != nil {
			images, _ := options.Lookup("changeStreamPreAndPostImages", "enabled").BooleanOK()
			collection.Uncollated, collection.LacksImages = raw.Document(options, "collation") == nil, !images
			collection.Clustered = raw.Document(options, "clusteredIndex") != nil
		}
		// Queryable Encryption keeps its own state in enxcol_.* collections.
		if !strings.HasPrefix(collection.Name, "system.") && !strings.HasPrefix(collection.Name, "enxcol_.") {
			collections = append(collections, collection)
		}
	}
	slices.SortFunc(collections, func(a, b Collection) int { return strings.Compare(a.Name, b.Name) })
	return collections, err
}

// Readable splits collections by whether the user may read them. It asks once
// for the user's privileges, and tries only the collections that they omit.
func (c *Client) Readable(ctx context.Context, collections []Collection) (readable, refused []Collection) {
	// With no answer there are no privileges, and each collection is tried.
	status, _ := c.run(ctx, "admin", bson.D{{Key: "connectionStatus", Value: 1}, {Key: "showPrivileges", Value: true}}, c.reads)
	users, isListed := status.Lookup("authInfo", "authenticatedUsers").ArrayOK()
	logins, _ := users.Values()
	needsNoLogin := isListed && len(logins) == 0
	granted := map[string]bool{} // by database; "" is every one
	for _, privilege := range raw.Fields(status.Lookup("authInfo", "authenticatedUserPrivileges").Value) {
		database, hasDatabase := bson.Raw(privilege.Value).Lookup("resource", "db").StringValueOK()
		name, hasName := bson.Raw(privilege.Value).Lookup("resource", "collection").StringValueOK()
		for _, action := range raw.Fields(raw.Field(privilege.Value, "actions").Value) {
			if hasDatabase && hasName && name == "" && action.StringValue() == "find" {
				granted[database] = true
			}
		}
	}
	for _, collection := range collections {
		if needsNoLogin || granted[""] || granted[collection.Database] ||
			!errors.Is(c.Reader(collection, nil, bson.Timestamp{}).Probe(ctx), ErrUnauthorized) {
			readable = append(readable, collection)
		} else {
			refused = append(refused, collection)
		}
	}
	return readable, refused
}

// Count returns the server's estimate of a collection's documents.
func (c *Client) Count(ctx context.Context, collection Collection) (count int64, err error) {
	err = c.retry(ctx, func(func()) error {
		reply, err := c.run(ctx, collection.Database, bson.D{{Key: "count", Value: collection.Name}}, c.reads)
		count, _ = raw.Field(reply, "n").AsInt64OK()
		return err
	})
	return count, err
}

// Bytes returns the size of the whole collection, or 0 if the server does not tell.
func (r Reader) Bytes(ctx context.Context) int64 {
	bytes, _ := r.client.stats(ctx, r.collection)
	return bytes
}

func (c *Client) stats(ctx context.Context, collection Collection) (bytes, documents int64) {
	reply, _ := c.run(ctx, collection.Database, bson.D{{Key: "collStats", Value: collection.Name}}, c.reads)
	bytes, _ = raw.Field(reply, "size").AsInt64OK()
	documents, _ = raw.Field(reply, "count").AsInt64OK()
	return bytes, documents
}

// LacksIndex reports whether it is certain that no index begins with the field.
func (r Reader) LacksIndex(ctx context.Context, field string) bool {
	c, collection := r.client, r.collection
	indexes, err := c.collect(ctx, func() (*cursor, error) {
		return c.open(ctx, collection.Database, bson.D{{Key: "listIndexes", Value: collection.Name}})
	})
	return err == nil && !slices.ContainsFunc(indexes, func(index bson.Raw) bool {
		return raw.Document(index, "key").Index(0).Key() == field
	})
}
