// Package record turns raw BSON into the JSON of Singer records. A document
// never becomes a Go map or struct: its bytes are masked, then written out.
package record

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/table"
)

// Format describes a stream's records. It does not change once encoders use it.
type Format struct {
	Database, Collection string
	// Columns are the properties of the stream's schema.
	Columns     singer.Object
	EventFields []string
	Values      Values
	Mask        *Mask
	// Flat is nil in the object layout.
	Flat *Flat
	// Constants are the values of the columns that are the same in every row, beside namespace.
	Constants singer.Object

	once     sync.Once
	compiled *compiled
}

// Row is a scanned document or a change event.
type Row struct {
	ID       bson.RawValue
	Document bson.Raw
	// QuoteID puts a string id in quotes, to tell it from its Lookalike.
	QuoteID bool
	// Suffix tells apart the rows of a view that share or lack an _id.
	Suffix []byte
	// Time is the cluster time in epoch seconds, or 0.
	Time uint32

	Token     string
	Operation string
	Event     bson.Raw
}

// Deleted reports whether the row stands for a document that is gone.
func (r *Row) Deleted() bool { return r.Operation == "delete" }

// AsDelete returns the row that removes this one's document.
func (r Row) AsDelete() Row {
	r.Operation, r.Document = "delete", IDDocument(r.ID)
	r.Event = raw.Without(r.Event, "fullDocument", "updateDescription")
	return r
}

// Encoder writes records. Each goroutine needs its own.
type Encoder struct {
	*Format
	json     jsonWriter // in the stream's mode
	plain    jsonWriter
	masker   masker
	idText   []byte
	document bson.Raw // of the last row, masked

	// These are for the flat layout.
	id         bson.RawValue
	slots      []slot // by column
	cells      []byte // of the declared columns
	lastOrders [][]*route
	overflow   []byte
	overflowed Overflowed
	survey     *table.Survey

	replaced Replacements
}

// compiled is what all of a format's encoders share.
type compiled struct {
	columns []column
	routes  *route
	objects int // among the routes
}

type column struct {
	name   string
	prefix []byte // ,"name": and any constant value
	// A field's column has a kind, which is Any if it is declared.
	kind       table.Kind
	declared   *table.Type
	isConstant bool
}

// NewEncoder returns an encoder of this format.
func (f *Format) NewEncoder() *Encoder {
	f.once.Do(f.compile)
	e := &Encoder{Format: f, masker: masker{Mask: f.Mask}}
	e.json.Values, e.plain.Values = f.Values, f.Values
	e.plain.Mode, e.plain.KeepNUL = Plain, f.Values.KeepNUL || f.Values.Mode == Canonical
	e.slots, e.lastOrders = make([]slot, len(f.compiled.columns)), make([][]*route, f.compiled.objects)
	return e
}

func (f *Format) compile() {
	f.compiled = &compiled{}
	for _, property := range f.Columns {
		constant := f.Constants.Get(property.Name)
		if property.Name == "namespace" {
			constant = f.namespace(singer.Schema(property.Value))
		}
		prefix := fmt.Appendf(nil, ",%s:%s", singer.Quote(property.Name), constant)
		f.compiled.columns = append(f.compiled.columns, column{name: property.Name, prefix: prefix, isConstant: constant != nil})
	}
	if f.Flat != nil {
		f.compiled.addRoutes(f.Flat)
	}
}

func (f *Format) namespace(schema singer.Schema) []byte {
	parts := singer.Object{{Name: "database", Value: singer.Quote(f.Database)}, {Name: "collection", Value: singer.Quote(f.Collection)}}
	return slices.DeleteFunc(parts, func(part singer.Member) bool {
		return schema.Sub("properties") != nil && schema.Properties().Get(part.Name) == nil
	}).JSON()
}

// Append appends a row's record. After an error the encoder must not be used.
func (e *Encoder) Append(dst []byte, row *Row, now time.Time) (_ []byte, err error) {
	// The walkers do not check lengths, since the server has. Recovering here
	// costs nothing on good documents.
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("a document cannot be read: %v", problem)
		}
	}()

	e.idText = append(e.idText[:0], "id|"...)
	if !row.ID.IsZero() {
		e.idText = appendID(e.idText, row.ID, row.QuoteID)
	}
	e.idText = append(e.idText, row.Suffix...)
	var event bson.Raw
	if len(e.EventFields) > 0 {
		event = e.masker.event(row.Event)
	}
	document := e.masker.apply(row.Document)
	e.document = document
	if e.id = row.ID; e.Flat != nil {
		e.sortFields(document)
	}

	// Growing step by step would leave several copies of a large record for the collector.
	start := len(dst)
	dst = slices.Grow(dst, len(document)+len(document)/8)
	for i := range e.compiled.columns {
		switch c, slot := &e.compiled.columns[i], &e.slots[i]; {
		case c.isConstant:
			dst = append(dst, c.prefix...)
		case c.kind == 0:
			dst = e.envelope(dst, c, row, document, event, now)
		case slot.value.IsZero():
			dst = append(append(dst, c.prefix...), "null"...)
		case c.declared != nil:
			dst = append(append(dst, c.prefix...), slot.written...)
		default:
			dst = e.inferredCell(append(dst, c.prefix...), c.kind, slot.value)
		}
	}
	if len(dst) == start {
		dst = append(dst, ',')
	}
	dst[start] = '{' // in place of the first comma
	if e.json.replaced != [replacementKinds]int{} || e.plain.replaced != [replacementKinds]int{} {
		err = e.noteReplacements(row.ID, document)
	}
	return append(dst, '}'), err
}

func (e *Encoder) envelope(dst []byte, c *column, row *Row, document, event bson.Raw, now time.Time) []byte {
	before := dst
	dst = append(dst, c.prefix...)
	switch c.name {
	case "replication_key":
		if row.Token != "" {
			return e.plain.text(dst, []byte(row.Token))
		}
		if row.ID.Type == bson.TypeObjectID && len(row.Suffix) == 0 {
			return append(AppendScanKey(append(dst, '"'), row.ID.Value), '"')
		}
		return e.plain.text(dst, e.idText)
	case "object_id":
		if !row.ID.IsZero() || len(row.Suffix) > 0 {
			return e.plain.text(dst, e.idText[len("id|"):])
		}
	case "document":
		return e.object(dst, document)
	case table.Overflow:
		if len(e.overflow) > 4 {
			return e.object(dst, raw.Close(e.overflow, 0))
		}
	case "operation_type":
		if row.Operation != "" {
			return e.plain.text(dst, []byte(row.Operation))
		}
	case "cluster_time":
		if row.Time != 0 {
			return appendDate(dst, int64(row.Time)*1000)
		}
	case "_sdc_extracted_at":
		if row.Token != "" {
			return appendDate(dst, int64(row.Time)*1000)
		}
		return appendDate(dst, now.UnixMilli())
	case "_sdc_batched_at":
		return appendDate(dst, now.UnixMilli())
	case "_sdc_deleted_at":
		if row.Deleted() {
			return appendDate(dst, int64(row.Time)*1000)
		}
		return before
	default:
		return e.eventColumn(dst, c.name, event)
	}
	return append(dst, "null"...)
}

func (e *Encoder) object(dst []byte, document bson.Raw) []byte {
	if document == nil {
		return append(dst, "null"...)
	}
	return e.json.container(dst, document, false)
}

// HoldsDecimal reports whether the last row's document has a Decimal128 that is
// written as this text. The record itself does not tell one from a string.
func (e *Encoder) HoldsDecimal(text string) bool { return holdsDecimal(e.document, text) }

func holdsDecimal(container bson.Raw, text string) bool {
	for _, value := range raw.Fields(container) {
		if (raw.Nests(value) && holdsDecimal(value.Value, text)) || (value.Type == bson.TypeDecimal128 && string(appendDecimal(nil, value)) == text) {
			return true
		}
	}
	return false
}

// IDDocument returns {_id: id}, the document of a delete.
func IDDocument(id bson.RawValue) bson.Raw {
	return raw.Close(append(raw.AppendName(make([]byte, 4, 10+len(id.Value)), id.Type, []byte("_id")), id.Value...), 0)
}

// ScannedRow returns the row for a document that was read from its collection.
func ScannedRow(document bson.Raw, clusterTime uint32) Row {
	return Row{ID: raw.Field(document, "_id"), Document: document, Time: clusterTime}
}
