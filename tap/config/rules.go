package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tap-mongodb/singer/configure"
	"tap-mongodb/singer/spelling"

	"tap-mongodb/tap/record"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/singer"
	"tap-mongodb/tap/filter"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
)

// Rule is an entry of the collections setting, or several merged.
type Rule struct {
	FilterText     json.RawMessage `json:"filter"`
	Include        []string        `json:"include_fields"`
	Exclude        []string        `json:"exclude_fields"`
	Hash           []string        `json:"hash_fields"`
	ReplicationKey string          `json:"replication_key"`
	StreamName     string          `json:"stream_name"`

	Filter  bson.D `json:"-"`
	pattern string
}

func parseRules(collections singer.Object, hasHashKey bool) ([]Rule, error) {
	rules := make([]Rule, len(collections))
	for i, entry := range collections {
		rules[i].pattern = entry.Name
		if err := rules[i].parse(entry.Value, hasHashKey); err != nil {
			return nil, fmt.Errorf("collections.%s: %w", entry.Name, err)
		}
	}
	return rules, nil
}

func (r *Rule) parse(text []byte, hasHashKey bool) error {
	if err := json.Unmarshal(text, r); err != nil {
		return err
	}
	if r.FilterText != nil {
		if err := r.parseFilter(gjson.ParseBytes(r.FilterText)); err != nil {
			return err
		}
	}
	if len(r.Hash) > 0 && !hasHashKey {
		return errors.New("hash_fields needs the hash_key setting; an unkeyed hash is easily reversed")
	}
	for _, path := range r.Paths() {
		if err := CheckPath(path); err != nil {
			return err
		}
	}
	for _, path := range slices.Concat(r.Exclude, r.Hash) {
		if path == "_id" || strings.HasPrefix(path, "_id.") {
			return errors.New("_id cannot be excluded or hashed: object_id, resume tokens and the state all hold it")
		}
	}
	return nil
}

func (r *Rule) parseFilter(value gjson.Result) (err error) {
	if r.Filter, err = filter.Parse(value.String()); err != nil {
		return fmt.Errorf("filter is not Extended JSON, nor a query as mongosh takes it: %w", err)
	}
	if value.IsObject() && configure.UnderMeltano() {
		r.Filter = rejoinPaths("", r.Filter)
	}
	if err = filter.CheckExpansion(r.Filter); err != nil {
		return fmt.Errorf("filter: %w", err)
	}
	return nil
}

// rejoinPaths undoes Meltano's change of {"a.b": 1} into {"a": {"b": 1}}, which
// as a query would demand the whole subdocument. $eq still asks for that.
func rejoinPaths(prefix string, query bson.D) (joined bson.D) {
	var operators bson.D
	for _, field := range query {
		inner, nests := field.Value.(bson.D)
		switch isOperator := strings.HasPrefix(field.Key, "$"); {
		case nests && (field.Key == "$elemMatch" || field.Key == "$not"):
			operators = append(operators, bson.E{Key: field.Key, Value: rejoinPaths("", inner)})
		case isOperator:
			operators = append(operators, field)
		case nests && len(inner) > 0:
			joined = append(joined, rejoinPaths(prefix+field.Key+".", inner)...)
		default:
			joined = append(joined, bson.E{Key: prefix + field.Key, Value: field.Value})
		}
	}
	if prefix != "" && operators != nil {
		operators = bson.D{{Key: strings.TrimSuffix(prefix, "."), Value: operators}}
	}
	return append(joined, operators...)
}

// CheckPath refuses the notations that would silently match no field.
func CheckPath(path string) error {
	if slices.Contains(strings.Split(path, "."), "") || strings.ContainsAny(path, "*[\x00") ||
		strings.HasPrefix(path, "$") || strings.Contains(path, ".$.") {
		return fmt.Errorf("%q is not a dotted path like address.city; paths pass through arrays by themselves, and have no wildcards", path)
	}
	return nil
}

func (r *Rule) matches(collection source.Collection) bool {
	return spelling.Glob(r.pattern, collection.Name) || spelling.Glob(r.pattern, collection.String())
}

// Volatile returns what makes the filter's matches change with no write, or "".
func (r Rule) Volatile() string { return filter.Volatile(r.Filter) }

// Paths returns those of all its field lists.
func (r Rule) Paths() []string { return slices.Concat(r.Exclude, r.Hash, r.Include) }

// Mask returns what its field lists hide, or nil.
func (r Rule) Mask(hashKey string) *record.Mask {
	return record.NewMask(SplitPaths(r.Include), SplitPaths(r.Exclude), SplitPaths(r.Hash), hashKey)
}

// NamedRules returns the entries that are for a collection by name, and not by a glob.
func (s *Settings) NamedRules(collection source.Collection) []Rule {
	return slices.DeleteFunc(slices.Clone(s.rules), func(r Rule) bool { return r.pattern != collection.Name && r.pattern != collection.String() })
}

// MasksByGlob reports whether a collection that does not exist yet could be masked by its name alone.
func (s *Settings) MasksByGlob() bool {
	return slices.ContainsFunc(s.rules, func(r Rule) bool { return spelling.IsGlob(r.pattern) && len(r.Paths()) > 0 }) ||
		slices.ContainsFunc(s.StreamMaps.Names(), spelling.IsGlob)
}

// RuleFor merges the entries that match. Filters, exclusions and hashes add up,
// so no entry can undo another's protection; otherwise the last one wins.
func (s *Settings) RuleFor(collection source.Collection) Rule {
	var merged Rule
	for _, rule := range s.rules {
		if !rule.matches(collection) {
			continue
		}
		merged.Filter = raw.And(merged.Filter, rule.Filter)
		merged.Exclude, merged.Hash = append(merged.Exclude, rule.Exclude...), append(merged.Hash, rule.Hash...)
		merged.ReplicationKey = cmp.Or(rule.ReplicationKey, merged.ReplicationKey)
		merged.StreamName = cmp.Or(rule.StreamName, merged.StreamName)
		if rule.Include != nil {
			merged.Include = rule.Include
		}
	}
	return merged
}

// CheckRules refuses an entry that matches nothing: a misspelt exclusion must not leak.
func (s *Settings) CheckRules(collections []source.Collection) error {
	for _, pattern := range slices.Concat(s.wanted, s.unwanted) {
		if pattern.refusal != nil && !slices.ContainsFunc(collections, func(c source.Collection) bool { return pattern.matches(c.Name) }) {
			return InputError{fmt.Errorf("%q, in filter_collections or exclude_collections, is neither a collection nor a regular expression like orders_.* (%w)",
				pattern.text, pattern.refusal)}
		}
	}
	if err := s.checkExclusions(collections); err != nil {
		return InputError{err}
	}
	for _, rule := range s.rules {
		if err := rule.checkMatch("collections", collections); err != nil && string(s.Collections.Get(rule.pattern)) != "{}" {
			return err
		}
	}
	return s.checkResyncs(collections)
}

// checkMatch refuses an entry of a setting that matches none of the collections.
func (r *Rule) checkMatch(setting string, collections []source.Collection) error {
	names := make([]string, len(collections))
	for i, collection := range collections {
		if names[i] = collection.Name; r.matches(collection) {
			return nil
		}
	}
	return InputError{fmt.Errorf("%s: %q matches no collection; the nearest is %q", setting, r.pattern, spelling.Nearest(r.pattern, names))}
}

// SplitPaths cuts each path at its dots.
func SplitPaths(dotted []string) (paths [][]string) {
	for _, path := range dotted {
		paths = append(paths, strings.Split(path, "."))
	}
	return paths
}
