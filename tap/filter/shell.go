package filter

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
	"github.com/tidwall/gjson"
)

// shellToJSON rewrites a value in mongosh's syntax as Extended JSON. Nothing is
// run: it takes only literals, and the constructors of BSON types.
func shellToJSON(text string) (string, error) {
	// The parentheses keep an object from being read as a block.
	tree, err := js.Parse(parse.NewInputString("("+text+"\n)"), js.Options{})
	if failure, isSyntax := errors.AsType[*parse.Error](err); isSyntax {
		return "", fmt.Errorf("line %d: %s", min(failure.Line, 1+strings.Count(text, "\n")), failure.Message)
	} else if err != nil {
		return "", err
	}
	if statement, ok := tree.List[0].(*js.ExprStmt); ok && len(tree.List) == 1 {
		return toJSON(statement.Value)
	}
	return "", errors.New("it must be a single object")
}

func toJSON(node js.IExpr) (string, error) {
	switch node := node.(type) {
	case *js.GroupExpr:
		return toJSON(node.X)
	case *js.ObjectExpr:
		return objectToJSON(node)
	case *js.ArrayExpr:
		items := make([]string, len(node.List))
		for i, element := range node.List {
			var err error
			if items[i], err = toJSON(element.Value); err != nil {
				return "", err
			}
		}
		return "[" + strings.Join(items, ",") + "]", nil
	case *js.LiteralExpr:
		return literalToJSON(node)
	case *js.UnaryExpr:
		if number, err := toJSON(node.X); err == nil && node.Op == js.NegToken && json.Valid([]byte("-"+number)) {
			return "-" + number, nil
		}
	case *js.CallExpr:
		return constructorToJSON(node.X.String(), node.Args.List)
	case *js.NewExpr:
		if node.Args == nil {
			return constructorToJSON("new "+node.X.String(), nil)
		}
		return constructorToJSON("new "+node.X.String(), node.Args.List)
	case nil:
		return "", errors.New("a list has an empty place")
	}
	return "", notAValue(node)
}

func notAValue(node js.INode) error {
	var text strings.Builder
	node.JS(&text)
	return fmt.Errorf("%s is not a value; give only the query, with its text in quotes and nothing to compute", text.String())
}

func objectToJSON(object *js.ObjectExpr) (string, error) {
	members := make([]string, len(object.List))
	for i, property := range object.List {
		if property.Name == nil || property.Name.IsComputed() {
			return "", notAValue(property)
		}
		value, err := toJSON(property.Value)
		name := quote(string(property.Name.Literal.Data))
		if err == nil && property.Name.Literal.TokenType == js.StringToken {
			name, err = stringToJSON(string(property.Name.Literal.Data))
		}
		if err != nil {
			return "", err
		}
		members[i] = name + ":" + value
	}
	return "{" + strings.Join(members, ",") + "}", nil
}

func literalToJSON(literal *js.LiteralExpr) (string, error) {
	text := string(literal.Data)
	switch {
	case literal.TokenType == js.StringToken:
		return stringToJSON(text)
	case literal.TokenType == js.RegExpToken:
		end := strings.LastIndex(text, "/")
		// The flag g means nothing in a query, and the server refuses it.
		options := []byte(strings.ReplaceAll(text[end+1:], "g", ""))
		slices.Sort(options)
		return fmt.Sprintf(`{"$regularExpression":{"pattern":%s,"options":"%s"}}`, quote(text[1:end]), options), nil
	case json.Valid(literal.Data):
		return text, nil
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64), nil
	}
	return "", notAValue(literal)
}

// jsonEscapes leaves an escape such as \d for JSON to refuse. JavaScript would
// drop its backslash, and so change a regular expression in silence.
var jsonEscapes = strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `"`, `\"`, `\'`, `'`, `\$`, `$`)

func stringToJSON(quoted string) (string, error) {
	text := `"` + jsonEscapes.Replace(quoted[1:len(quoted)-1]) + `"`
	if !json.Valid([]byte(text)) {
		return "", fmt.Errorf("%s has an unknown escape; write a backslash twice", quoted)
	}
	return text, nil
}

// wrappers are the Extended JSON keys of the constructors that take one value as text.
var wrappers = map[string]string{
	"ISODate": "$date", "Date": "$date", "ObjectId": "$oid", "ObjectID": "$oid", "UUID": "$uuid",
	"NumberInt": "$numberInt", "Int32": "$numberInt", "NumberLong": "$numberLong", "Long": "$numberLong",
	"NumberDecimal": "$numberDecimal", "Decimal128": "$numberDecimal", "Double": "$numberDouble",
}

var undashedUUID = regexp.MustCompile(`^(\w{8})(\w{4})(\w{4})(\w{4})(\w{12})$`)

func constructorToJSON(called string, list []js.Arg) (string, error) {
	arguments := make([]gjson.Result, len(list))
	for i, argument := range list {
		text, err := toJSON(argument.Value)
		if err != nil {
			return "", err
		}
		arguments[i] = gjson.Parse(text)
	}
	switch name := strings.TrimPrefix(called, "new "); {
	case wrappers[name] == "$date" && len(arguments) == 0:
		return "", fmt.Errorf("%s() would be another filter on each run; give a date, or use $$NOW in $expr", called)
	case wrappers[name] == "$date" && len(arguments) == 1:
		return `{"$date":` + arguments[0].Raw + `}`, nil
	case name == "UUID" && len(arguments) == 1:
		return `{"$uuid":` + quote(undashedUUID.ReplaceAllString(arguments[0].Str, "$1-$2-$3-$4-$5")) + `}`, nil
	case wrappers[name] != "" && len(arguments) == 1:
		return fmt.Sprintf(`{%q:%s}`, wrappers[name], quote(strings.Trim(arguments[0].Raw, `"`))), nil
	case name == "BinData" && len(arguments) == 2:
		return fmt.Sprintf(`{"$binary":{"base64":%s,"subType":"%02x"}}`, arguments[1].Raw, arguments[0].Uint()), nil
	case name == "Timestamp" && len(arguments) == 1:
		return `{"$timestamp":` + arguments[0].Raw + `}`, nil
	case name == "Timestamp" && len(arguments) == 2:
		return fmt.Sprintf(`{"$timestamp":{"t":%s,"i":%s}}`, arguments[0].Raw, arguments[1].Raw), nil
	}
	return "", fmt.Errorf(`%s(…) is not understood; give only the query, with values such as ISODate("2024-01-31") or {"$date": "2024-01-31"}`, called)
}
