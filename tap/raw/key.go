package raw

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Key is an _id or replication key that owns its bytes. The zero Key is no key.
//
// Its text is the type byte and the value in hex. Extended JSON would not
// survive invalid UTF-8, or a state store that reorders an object's keys.
type Key struct {
	kind bson.Type
	data string
}

// KeyOf copies a value out of its document.
func KeyOf(value bson.RawValue) Key { return Key{value.Type, string(value.Value)} }

// KeyFor returns the key for a Go value that the driver can marshal.
func KeyFor(value any) Key {
	kind, data, err := bson.MarshalValue(value)
	if err != nil {
		panic(err)
	}
	return Key{kind, string(data)}
}

// IsZero reports whether there is no key.
func (k Key) IsZero() bool { return k.kind == 0 }

// Class returns the key's class.
func (k Key) Class() Class { return ClassOf(k.kind) }

// Value returns the key for use in a query.
func (k Key) Value() bson.RawValue { return bson.RawValue{Type: k.kind, Value: []byte(k.data)} }

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) {
	if k.IsZero() {
		return nil, nil
	}
	return fmt.Appendf(nil, "%02x:%x", byte(k.kind), k.data), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(text []byte) error {
	*k = Key{}
	if len(text) == 0 {
		return nil
	}
	decoded, err := hex.DecodeString(string(bytes.Replace(text, []byte(":"), nil, 1)))
	if err == nil && len(decoded) > 0 && ClassOf(bson.Type(decoded[0])) != Other {
		value, rest, ok := bsoncore.ReadValue(decoded[1:], bsoncore.Type(decoded[0]))
		if _, isText := value.StringValueOK(); ok && len(rest) == 0 && (value.Type != bsoncore.TypeString || (isText && len(value.Data) > 4)) {
			*k = Key{bson.Type(decoded[0]), string(decoded[1:])}
			return nil
		}
	}
	return fmt.Errorf("%.60q is not a stored BSON value", text)
}

// Compare orders two numbers, ObjectIds, dates, timestamps or strings as the
// server does without a collation. Values of two classes go by their classes.
func Compare(a, b bson.RawValue) int {
	class := ClassOf(a.Type)
	if other := ClassOf(b.Type); class != other {
		return cmp.Compare(class, other)
	}
	switch class {
	case Number:
		return compareNumbers(a, b)
	case Date:
		return cmp.Compare(a.DateTime(), b.DateTime())
	case Timestamp:
		var x, y bson.Timestamp
		x.T, x.I = a.Timestamp()
		y.T, y.I = b.Timestamp()
		return x.Compare(y)
	case String:
		return bytes.Compare(Text(a.Value), Text(b.Value))
	default:
		return bytes.Compare(a.Value, b.Value)
	}
}

// Max returns the higher of two keys that Compare can order.
func Max(a, b Key) Key {
	if Compare(a.Value(), b.Value()) >= 0 {
		return a
	}
	return b
}

// IsInteger reports whether the value is an int32 or an int64.
func IsInteger(value bson.RawValue) bool {
	return value.Type == bson.TypeInt32 || value.Type == bson.TypeInt64
}

// IsNaN reports whether the value is a NaN, which sorts first among the
// numbers but matches no $gt or $lt.
func IsNaN(value bson.RawValue) bool {
	return (value.Type == bson.TypeDouble && math.IsNaN(value.Double())) ||
		(value.Type == bson.TypeDecimal128 && value.Decimal128().IsNaN())
}

func compareNumbers(a, b bson.RawValue) int {
	if IsInteger(a) && IsInteger(b) {
		return cmp.Compare(a.AsInt64(), b.AsInt64())
	}
	x, xSpecial := Exact(a)
	y, ySpecial := Exact(b)
	if x == nil || y == nil {
		return cmp.Compare(xSpecial, ySpecial)
	}
	return x.Cmp(y)
}

// Exact returns a finite number's exact value, else nil and its NaN or infinity.
func Exact(number bson.RawValue) (exact *big.Rat, special float64) {
	switch number.Type {
	case bson.TypeDouble:
		if exact = new(big.Rat).SetFloat64(number.Double()); exact == nil {
			return nil, number.Double()
		}
		return exact, 0
	case bson.TypeDecimal128:
		decimal := number.Decimal128()
		if decimal.IsNaN() {
			return nil, math.NaN()
		}
		if sign := decimal.IsInf(); sign != 0 {
			return nil, math.Inf(sign)
		}
		exact, _ = new(big.Rat).SetString(decimal.String())
		return exact, 0
	default:
		return big.NewRat(number.AsInt64(), 1), 0
	}
}

// ObjectIDAt returns the lowest ObjectId of an epoch second.
func ObjectIDAt(seconds int64) Key {
	var id bson.ObjectID
	binary.BigEndian.PutUint32(id[:], uint32(min(max(seconds, 0), math.MaxUint32)))
	return Key{bson.TypeObjectID, string(id[:])}
}
