package source

import (
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Pipeline is the user's change stream stages, changed so that they cannot hide
// a drop or rename, nor remove what the tap needs of an event.
type Pipeline []any

var (
	neededFields = []string{"_id", "operationType", "clusterTime", "ns", "to", "documentKey"}
	ddlEvents    = bson.A{"drop", "rename", "dropDatabase", "invalidate"}
)

// NewPipeline checks and guards the stages.
func NewPipeline(stages []bson.D) (Pipeline, error) {
	var pipeline Pipeline
	for i, stage := range stages {
		if len(stage) != 1 {
			return nil, fmt.Errorf("stage %d must have exactly one operator", i+1)
		}
		guarded, err := guard(stage[0].Key, stage[0].Value)
		if err != nil {
			return nil, fmt.Errorf("stage %d (%s) %w", i+1, stage[0].Key, err)
		}
		if guarded != nil {
			pipeline = append(pipeline, guarded)
		}
	}
	return pipeline, nil
}

func guard(operator string, argument any) (bson.M, error) {
	fields, _ := argument.(bson.D)
	switch operator {
	case "$match":
		argument = bson.M{"$or": bson.A{bson.M{"operationType": bson.M{"$in": ddlEvents}}, argument}}
	case "$redact":
		argument = bson.M{"$cond": bson.A{bson.M{"$in": bson.A{"$$ROOT.operationType", ddlEvents}}, "$$KEEP", argument}}
	case "$replaceRoot", "$replaceWith":
		if operator == "$replaceRoot" && len(fields) == 1 {
			argument = fields[0].Value
		}
		needed := bson.D{}
		for _, name := range neededFields {
			needed = append(needed, bson.E{Key: name, Value: "$" + name})
		}
		operator, argument = "$replaceRoot", bson.M{"newRoot": bson.M{"$mergeObjects": bson.A{argument, needed}}}
	case "$project":
		keeps := slices.ContainsFunc(fields, includes)
		fields = slices.DeleteFunc(slices.Clone(fields), func(field bson.E) bool { return isNeeded(field.Key) })
		if keeps {
			for _, name := range neededFields {
				fields = append(fields, bson.E{Key: name, Value: 1})
			}
		}
		argument = fields
		if len(fields) == 0 {
			return nil, nil
		}
	case "$unset":
		names, isList := argument.(bson.A)
		if !isList {
			names = bson.A{argument}
		}
		if argument = slices.DeleteFunc(slices.Clone(names), func(name any) bool { return isNeeded(fmt.Sprint(name)) }); len(argument.(bson.A)) == 0 {
			return nil, nil
		}
	case "$addFields", "$set":
		if i := slices.IndexFunc(fields, func(field bson.E) bool { return isNeeded(field.Key) }); i >= 0 {
			return nil, fmt.Errorf("changes %s, which the tap needs as it is", fields[i].Key)
		}
	case "$changeStreamSplitLargeEvent":
		return nil, nil // the tap adds it when an event needs it
	default:
		return nil, fmt.Errorf("is not allowed in a change stream; use $match, $project, $set, $unset, $redact or $replaceRoot")
	}
	return bson.M{operator: argument}, nil
}

func isNeeded(path string) bool {
	top, _, _ := strings.Cut(path, ".")
	return slices.Contains(neededFields, top)
}

// includes reports whether a field of $project lists what to keep, not what to drop.
func includes(field bson.E) bool {
	if nested, ok := field.Value.(bson.D); ok && len(nested) > 0 && !strings.HasPrefix(nested[0].Key, "$") {
		return slices.ContainsFunc(nested, includes)
	}
	return !slices.Contains([]string{"0", "false"}, fmt.Sprint(field.Value))
}
