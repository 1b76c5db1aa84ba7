package filter

import (
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
)

// Volatile returns the variable or operator by which a query's matches can
// change though no document does, or "" if it has none.
func Volatile(query bson.D) string { return volatileIn(marshal(query), false) }

func volatileIn(container []byte, inExpression bool) (found string) {
	for name, value := range raw.Fields(container) {
		switch text, _ := value.StringValueOK(); {
		case string(name) == "$rand" || string(name) == "$sampleRate":
			found = string(name)
		case inExpression && string(name) == "$literal":
		case inExpression && (text == "$$NOW" || strings.HasPrefix(text, "$$CLUSTER_TIME")):
			found = text
		case raw.Nests(value):
			found = volatileIn(value.Value, inExpression || string(name) == "$expr")
		}
		if found != "" {
			break
		}
	}
	return found
}
