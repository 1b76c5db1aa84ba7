package config

import (
	"fmt"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/source"
)

// parseResyncs reads each entry as a rule that has only a filter.
func parseResyncs(entries singer.Object) ([]Rule, error) {
	rules := make([]Rule, len(entries))
	for i, entry := range entries {
		rules[i].pattern = entry.Name
		if err := rules[i].parseFilter(gjson.ParseBytes(entry.Value)); err != nil {
			return nil, fmt.Errorf("resync.%s: %w", entry.Name, err)
		}
	}
	return rules, nil
}

// ResyncFor returns the filter of the documents to emit again, which may be empty, or false if no entry matches.
func (s *Settings) ResyncFor(collection source.Collection) (filter bson.D, wanted bool) {
	var filters bson.A
	for _, rule := range s.resyncs {
		if !rule.matches(collection) {
			continue
		}
		if len(rule.Filter) == 0 {
			return bson.D{}, true
		}
		filter, filters = rule.Filter, append(filters, rule.Filter)
	}
	if len(filters) > 1 {
		filter = bson.D{{Key: "$or", Value: filters}}
	}
	return filter, filters != nil
}

func (s *Settings) checkResyncs(collections []source.Collection) error {
	for _, rule := range s.resyncs {
		if err := rule.checkMatch("resync", collections); err != nil {
			return err
		}
	}
	return nil
}
