package verify

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/big"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

// storage is how a column holds a record's value.
type storage uint8

const (
	// asJSON is jsonb, and each type that is not listed here, which PostgreSQL turns into JSON.
	asJSON storage = iota
	asText
	// asLooseText is text that may also get numbers and objects, which loaders write in their own ways.
	asLooseText
	asNumber
	asTimestamp
	asTime
	asUUID
)

// layout is the columns that are compared.
type layout struct {
	columns []column
	byName  map[string]int
	keys    []int
	// zone is the server's, if it is not UTC. Without use_copy, target-postgres stores times in it.
	zone *time.Location
}

type column struct {
	name    string
	storage storage
	// selected is the SQL for its text.
	selected string
}

// digestBytes is the length of a row's digest: its hash, and two bytes for each column that tell which ones differ.
func (l *layout) digestBytes() int { return 8 + 2*len(l.columns) }

// digester reduces rows to a key and a digest. Each goroutine needs its own.
type digester struct {
	*layout
	hasher hasher
	// hashes are by column. zoned has the times as they are in the layout's zone.
	hashes, zoned []uint64
	keyValues     [][]byte
	key, scratch  []byte
}

func (l *layout) newDigester() *digester {
	return &digester{layout: l, hashes: make([]uint64, len(l.columns)), zoned: make([]uint64, len(l.columns)), keyValues: make([][]byte, len(l.columns))}
}

// record appends a record's digest and, with a zone, a second one. The key is the
// JSON of its values, with commas between, and is good until the next call.
func (d *digester) record(dst, record []byte) (key, digests []byte) {
	clear(d.hashes)
	clear(d.zoned)
	clear(d.keyValues)
	for i, end := 1, 0; record[i] != '}'; i = afterComma(record, end) {
		name, start := d.hasher.unquote(record, i)
		at, compared := d.byName[string(name)]
		var hash uint64
		if hash, end = d.hasher.value(record, start+1); !compared || hash == 0 {
			continue
		}
		value := record[start+1 : end]
		d.hashes[at], d.keyValues[at] = hash, value
		if value[0] == '"' && d.columns[at].storage > asText {
			content, _ := d.hasher.unquote(value, 0)
			if d.hashes[at] = d.hashText(at, content); d.columns[at].storage == asTimestamp && d.zone != nil {
				d.zoned[at] = d.hashText(at, d.inZone(content))
			}
		}
	}
	d.key = d.key[:0]
	for _, at := range d.keys {
		content := d.keyValues[at]
		if bytes.HasPrefix(content, []byte(`"`)) && d.columns[at].storage != asJSON {
			content, _ = d.hasher.unquote(content, 0)
		}
		d.appendKey(at, content)
	}
	if dst = d.appendDigest(dst); d.zone != nil {
		for at, hash := range d.zoned {
			if hash != 0 {
				d.hashes[at] = hash
			}
		}
		dst = d.appendDigest(dst)
	}
	return d.key, dst
}

// row is record for a table's row, given as the text of each column, or nil for NULL.
func (d *digester) row(dst []byte, values [][]byte) (key, digest []byte) {
	for at, text := range values {
		if d.hashes[at] = 0; text != nil {
			d.hashes[at] = d.hashText(at, text)
		}
	}
	d.key = d.key[:0]
	for _, at := range d.keys {
		d.appendKey(at, values[at])
	}
	return d.key, d.appendDigest(dst)
}

func (d *digester) appendDigest(dst []byte) []byte {
	var sum uint64
	for _, hash := range d.hashes {
		sum = mix(sum, hash)
	}
	dst = binary.LittleEndian.AppendUint64(dst, sum)
	for _, hash := range d.hashes {
		dst = binary.LittleEndian.AppendUint16(dst, uint16(mix(hash, 1)))
	}
	return dst
}

func (d *digester) hashText(at int, text []byte) (hash uint64) {
	switch storage := d.columns[at].storage; {
	case storage == asJSON, storage == asLooseText && json.Valid(text) && text[0] != '"' && text[0] != 'n':
		hash, _ = d.hasher.value(text, 0)
		return hash
	case storage == asNumber && len(text) > 0 && text[len(text)-1] <= '9':
		return d.hasher.number(text)
	case storage == asTimestamp:
		return xxhash.Sum64(d.plainTime(text))
	case storage == asTime:
		return xxhash.Sum64(d.plainTime(append([]byte(time.DateOnly+"T"), text...)))
	case storage == asLooseText && len(text) == 1 && (text[0] == 't' || text[0] == 'f'): // COPY's booleans
		return map[byte]uint64{'t': trueHash, 'f': falseHash}[text[0]]
	case storage == asUUID:
		return xxhash.Sum64(bytes.ToLower(text))
	}
	return xxhash.Sum64(text)
}

// plainTime gives a time in UTC one form, whether the tap or PostgreSQL wrote it.
func (d *digester) plainTime(text []byte) []byte {
	const seconds = len("2006-01-02T15:04:05")
	text = bytes.TrimSuffix(bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("Z")), []byte("+00:00")), []byte("+00"))
	if len(text) > seconds && text[seconds] == '.' && text[len(text)-1] <= '9' {
		text = bytes.TrimSuffix(bytes.TrimRight(text[:min(len(text), seconds+7)], "0"), []byte("."))
	}
	d.scratch = append(d.scratch[:0], text...)
	if i := bytes.IndexByte(d.scratch, ' '); i >= 0 && i < seconds {
		d.scratch[i] = 'T'
	}
	return d.scratch
}

func (d *digester) inZone(text []byte) []byte {
	moment, _ := time.Parse(time.RFC3339, string(text)) // the encoder has checked it
	const rest = "-01-02T15:04:05.999999"
	if moment = moment.In(d.zone); moment.Year() == 0 {
		return append(moment.AppendFormat([]byte("0001"), rest), " BC"...)
	}
	return moment.AppendFormat(nil, "2006"+rest)
}

// appendKey gives equal values one text.
func (d *digester) appendKey(at int, text []byte) {
	if len(d.key) > 0 {
		d.key = append(d.key, ',')
	}
	switch storage := d.columns[at].storage; {
	case text == nil:
		d.key = append(d.key, "null"...)
	case storage == asJSON:
		d.key = append(d.key, gjson.GetBytes(text, `@pretty:{"sortKeys":true}|@ugly`).Raw...)
	case storage == asNumber:
		d.key = append(d.key, plainNumber(string(text))...)
	case storage == asTimestamp:
		d.key = fmt.Appendf(d.key, `"%s+00:00"`, d.plainTime(text))
	case storage == asUUID:
		d.key = gjson.AppendJSONString(d.key, string(bytes.ToLower(text)))
	default:
		d.key = gjson.AppendJSONString(d.key, string(text))
	}
}

func plainNumber(text string) string {
	number, isNumber := new(big.Rat).SetString(text)
	if !isNumber {
		return "null"
	}
	places, _ := number.FloatPrec()
	return number.FloatString(places)
}
