package raw

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Class is a group of BSON types that compare with each other. Classes are
// numbered in the server's sort order. A query's $gt never leaves its class.
type Class uint8

// The classes, lowest first. Other stands for no class in particular.
const (
	Other Class = iota
	MinKey
	Null
	Number
	String
	Object
	Array
	Binary
	ObjectID
	Bool
	Date
	Timestamp
	Regex
	DBPointer
	Code
	ScopedCode
	MaxKey
)

var classNames = []string{
	"other", "minKey", "null", "number", "string", "object", "array", "binData", "objectId",
	"bool", "date", "timestamp", "regex", "dbPointer", "javascript", "javascriptWithScope", "maxKey",
}

var classOfType = [256]Class{
	bson.TypeMinKey: MinKey, bson.TypeNull: Null, bson.TypeUndefined: Null,
	bson.TypeInt32: Number, bson.TypeInt64: Number, bson.TypeDouble: Number, bson.TypeDecimal128: Number,
	bson.TypeString: String, bson.TypeSymbol: String, bson.TypeEmbeddedDocument: Object, bson.TypeArray: Array,
	bson.TypeBinary: Binary, bson.TypeObjectID: ObjectID, bson.TypeBoolean: Bool, bson.TypeDateTime: Date,
	bson.TypeTimestamp: Timestamp, bson.TypeRegex: Regex, bson.TypeDBPointer: DBPointer,
	bson.TypeJavaScript: Code, bson.TypeCodeWithScope: ScopedCode, bson.TypeMaxKey: MaxKey,
}

// ClassOf returns the class of a BSON type.
func ClassOf(kind bson.Type) Class { return classOfType[kind] }

// Floor returns the lowest value of the class, or no key for Other.
func (c Class) Floor() Key { return floors[c] }

var floors = func() (keys [MaxKey + 1]Key) {
	for class, value := range map[Class]any{
		MinKey: bson.MinKey{}, Null: bson.Null{}, Number: math.NaN(), String: "", Object: bson.D{}, Array: bson.A{},
		Binary: bson.Binary{Data: []byte{}}, ObjectID: bson.ObjectID{}, Bool: false, Date: bson.DateTime(math.MinInt64),
		Timestamp: bson.Timestamp{}, Regex: bson.Regex{}, DBPointer: bson.DBPointer{}, Code: bson.JavaScript(""),
		ScopedCode: bson.CodeWithScope{Scope: bson.D{}}, MaxKey: bson.MaxKey{},
	} {
		keys[class] = KeyFor(value)
	}
	return keys
}()

// String returns the name that MongoDB's $type uses.
func (c Class) String() string { return classNames[c] }

// MarshalText implements encoding.TextMarshaler.
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Class) UnmarshalText(text []byte) error {
	index := slices.Index(classNames, string(text))
	if index < 0 {
		return fmt.Errorf("%q is not a BSON type", text)
	}
	*c = Class(index)
	return nil
}

// ClassSet is a set of classes. In JSON it is a list of names.
type ClassSet uint32

// Has reports whether the class is in the set.
func (s ClassSet) Has(c Class) bool { return s&(1<<c) != 0 }

// With returns the set with the class added.
func (s ClassSet) With(c Class) ClassSet { return s | 1<<c }

// MarshalJSON implements json.Marshaler.
func (s ClassSet) MarshalJSON() ([]byte, error) {
	names := []string{}
	for class, name := range classNames {
		if s.Has(Class(class)) {
			names = append(names, name)
		}
	}
	return json.Marshal(names)
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *ClassSet) UnmarshalJSON(text []byte) error {
	var classes []Class
	err := json.Unmarshal(text, &classes)
	for _, class := range classes {
		*s = s.With(class)
	}
	return err
}
