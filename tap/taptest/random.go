package taptest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Random makes BSON values from a seed.
type Random struct{ *rand.Rand }

// NewRandom returns a source that gives the same values for the same seed.
func NewRandom(seed int) Random { return Random{rand.New(rand.NewPCG(uint64(seed), 1))} }

// Pick returns one of the choices.
func Pick[T any](r Random, choices ...T) T { return choices[r.IntN(len(choices))] }

// Bytes returns random bytes.
func (r Random) Bytes(count int) []byte {
	data := make([]byte, count)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	return data
}

// Text returns a string with escapes and other scripts and, if dirty, NUL and invalid UTF-8.
func (r Random) Text(dirty bool) string {
	pieces := []string{"a", "plain words ", "Z", `"`, `\`, "\n", "\t", "\x01", "\x1f", "\x7f", "é", "ß", "日本語", "😀", "\u2028", "/", "1", "$"}
	if dirty {
		pieces = append(pieces, "\x00", "\xdc", "\xff\xfe", "\xed\xa0\x80", "\xe2\x82")
	}
	var text strings.Builder
	for range r.IntN(12) {
		text.WriteString(Pick(r, pieces...))
	}
	return text.String()
}

// ID returns a value of any type that can be an _id. Small values recur, in
// several types, and some strings read like ids of other types.
func (r Random) ID() any {
	small := r.IntN(40) - 20
	return Pick(r,
		func() any { return int32(small) },
		func() any { return int64(small) << r.IntN(58) },
		func() any { return float64(small) / 4 },
		func() any { return Pick(r, math.NaN(), math.Inf(1), math.Inf(-1), 1e300, 0.1) },
		func() any { return decimal(fmt.Sprintf("%d.%d0", small, r.IntN(10))) },
		func() any { return r.Text(true) },
		func() any {
			return Pick(r, fmt.Sprint(small), "$x", "true", "null", `{"a":1}`, fmt.Sprintf("%024x", small+20), `"1"`)
		},
		func() any { return bson.ObjectID(r.Bytes(12)) },
		func() any { return bson.ObjectID{11: byte(small + 20)} },
		func() any { return bson.Binary{Subtype: Pick[byte](r, 0, 3, 4), Data: r.Bytes(16)} },
		func() any { return bson.DateTime(r.Int64N(1<<42) - 1<<41) },
		func() any {
			return bson.D{{Key: "a", Value: Pick[any](r, int32(small), float64(small), fmt.Sprint(small))}}
		},
		func() any { return bson.Timestamp{T: uint32(small + 21), I: 1} },
		func() any {
			return Pick[any](r, true, false, nil, bson.MinKey{}, bson.MaxKey{}, bson.JavaScript("f()"), bson.D{})
		},
	)()
}

func decimal(text string) bson.Decimal128 {
	parsed, err := bson.ParseDecimal128(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

// Document returns a document of values of every type.
func (r Random) Document(depth int, dirty bool) bson.D {
	document := bson.D{}
	for i := range r.IntN(7) {
		name := strings.ReplaceAll(fmt.Sprint("k", i, r.Text(dirty)), "\x00", "")
		document = append(document, bson.E{Key: name, Value: r.value(depth, dirty)})
	}
	return document
}

func (r Random) value(depth int, dirty bool) any {
	switch kind := r.IntN(16); {
	case kind < 2 && depth > 0:
		return r.Document(depth-1, dirty)
	case kind < 4 && depth > 0:
		items := bson.A{}
		for range r.IntN(4) {
			items = append(items, r.value(depth-1, dirty))
		}
		return items
	case kind < 7:
		return r.Text(dirty)
	}
	double := math.Float64frombits(r.Uint64())
	if math.IsNaN(double) {
		double = 0 // a NaN's payload has no JSON
	}
	return Pick[any](r,
		int32(r.Uint32()), int64(r.Uint64()), double, float64(r.IntN(1e6))/100, r.NormFloat64(),
		Pick(r, 0, math.Copysign(0, -1), 1e21, 1e20, 1e-7, 5e-324, math.Inf(1), math.Inf(-1)),
		decimal(fmt.Sprintf("%dE%d", int64(r.Uint64())>>r.IntN(64), r.IntN(20)-14)), decimal("1234567890123456789012345678901234"),
		bson.DateTime(r.Int64N(4e12)), bson.DateTime(r.Int64N(4e9)*1000), bson.DateTime(int64(r.Uint64())>>r.IntN(20)),
		bson.ObjectID(r.Bytes(12)), bson.Binary{Subtype: Pick[byte](r, 0, 2, 3, 5, 0x80), Data: r.Bytes(1 + r.IntN(20))},
		bson.Binary{Subtype: 4, Data: r.Bytes(16)}, r.IntN(2) == 0, nil, bson.Undefined{}, bson.MinKey{}, bson.MaxKey{},
		bson.Timestamp{T: r.Uint32(), I: 1 + r.Uint32N(9)}, bson.Regex{Pattern: "^a\\d\"", Options: "im"}, bson.JavaScript(r.Text(dirty)), bson.Symbol(r.Text(dirty)),
		bson.DBPointer{DB: "d.c", Pointer: bson.ObjectID(r.Bytes(12))}, bson.CodeWithScope{Code: "f()", Scope: bson.D{{Key: "x", Value: int32(1)}}},
	)
}
