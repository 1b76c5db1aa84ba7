package streammap

import (
	"errors"
	"fmt"

	"github.com/tidwall/gjson"
	"go.starlark.net/starlark"

	"tap-mongodb/singer"
	"tap-mongodb/tap/table"
)

// Mapper applies an Output's map to records. Each goroutine needs its own.
type Mapper struct {
	*Output
	*evaluator
	stored  []string // each column's JSON as the record has it
	value   []byte
	misfits singer.Object
}

// NewMapper returns nil if records pass unchanged.
func (o *Output) NewMapper() *Mapper {
	if o.unchanged && o.flattening == nil {
		return nil
	}
	return &Mapper{Output: o, evaluator: newEvaluator(len(o.slotOf))}
}

// RecognizeDecimals gives the mapper a test for whether some text stands for a
// Decimal128 in the current record. Adding or ordering such text is then refused.
func (m *Mapper) RecognizeDecimals(holds func(text string) bool) {
	if m != nil {
		m.holdsDecimal = holds
	}
}

// Append appends the mapped record, or returns false if the filter drops it. A
// delete always passes the filter: it lacks the fields that let its row in.
func (m *Mapper) Append(dst, record []byte, isDelete bool) (_ []byte, kept bool, err error) {
	m.record = string(record)
	clear(m.slots)
	for name, value := range gjson.Parse(m.record).ForEach {
		m.slots[m.slotOf[name.Str]] = value.Raw
	}
	m.stored = append(m.stored[:0], m.slots...)
	m.gatherFields()
	if m.filter != nil && !isDelete {
		passes, err := m.run(m.filter)
		if err != nil {
			return dst, false, fmt.Errorf("stream map %s, __filter__: %w", m.Name, err)
		}
		if !passes.Truth() {
			return dst, false, nil
		}
	}

	start, spilt := len(dst), "null"
	m.misfits = m.misfits[:0]
	for i := range m.columns {
		column := &m.columns[i]
		value := m.stored[column.slot]
		if column.value != nil && column.value.copiesStored && column.declared.Admits(gjson.Parse(m.stored[column.value.slots[0]])) {
			value = m.stored[column.value.slots[0]]
		} else if column.value != nil {
			if value, err = m.compute(column); err != nil {
				return dst, false, fmt.Errorf("stream map %s, %s: %w", m.Name, column.name, err)
			}
		}
		for i := 0; i < len(column.hides) && value != ""; i++ {
			value = without(value, column.hides[i])
		}
		switch {
		case column.isKey && (value == "null" || value == ""):
			return dst, false, fmt.Errorf("stream map %s: the key %s is null, which targets refuse. A delete holds only its _id, so build keys on object_id", m.Name, column.name)
		case value == "":
		case m.overflows && column.name == table.Overflow:
			spilt = value
		case m.flattening != nil:
			dst = m.appendFlat(dst, []string{column.name}, value)
		default:
			dst = append(append(append(dst, ','), column.key...), value...)
		}
	}
	if dst, err = m.appendOverflow(dst, spilt); err != nil {
		return dst, false, err
	}
	if len(dst) == start {
		dst = append(dst, ',')
	}
	dst[start] = '{' // in place of the first comma
	return append(dst, '}'), true, nil
}

func (m *Mapper) compute(column *outputColumn) (string, error) {
	result, err := m.run(column.value)
	if err == nil {
		m.value, err = compactJSON.append(m.value[:0], result)
	}
	if err != nil {
		return "", err
	}
	value, declared := string(m.value), column.declared
	if _, isFloat := result.(starlark.Float); isFloat && column.value.isCopy {
		value = m.slots[column.value.slots[0]] // a float would round a Decimal128's digits
	}
	if m.flattening != nil {
		if declared = m.flatTypes[m.flattening.key([]string{column.name})]; declared == nil || declared.TakesAnyText() {
			return value, nil // flattening expands it, or makes it text
		}
	}
	value, fits := conform(declared, value)
	if !fits {
		return "", errors.New("a result of type " + result.Type() + " does not fit the column's type, which comes from the column that it replaces " +
			"or from how the expression begins; put the whole expression in str(), int(), float() or bool()")
	}
	return value, nil
}

// conform returns a value in a form that its column admits, or false if it has none.
func conform(column *table.Type, value string) (string, bool) {
	if value[0] == '"' && column.TakesAnyText() {
		return value, true
	}
	parsed := gjson.Parse(value)
	switch {
	case column.Admits(parsed):
		return value, true
	case column.TakesAnyText():
		return string(gjson.AppendJSONString(nil, value)), true
	case column.Format == "date-time":
		moment, err := parseDate(parsed.Str)
		inUTC := `"` + isoText(moment.UTC()) + `"`
		return inUTC, err == nil && column.Admits(gjson.Parse(inUTC))
	}
	for _, choice := range column.Choices {
		if converted, fits := conform(choice, value); fits {
			return converted, true
		}
	}
	return "", false
}
