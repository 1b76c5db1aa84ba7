package streammap

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// maxSteps stops a runaway comprehension. It is far above any real expression.
const maxSteps = 100_000_000

// scope is the names that an expression may read.
type scope struct {
	slotOf    map[string]int
	constants starlark.StringDict
}

// program is an expression bound to a stream: a function of the columns that it reads.
type program struct {
	text     string
	function starlark.Value
	slots    []int
	isRandom bool // it reads the clock, or chance
	isCopy   bool // the expression is just a column's name
	// copiesStored says that it takes the column's own value, and leaves a sibling's to a copy of that.
	copiesStored bool
}

const wholeRecord = -1

var clockOrChance = regexp.MustCompile(`\b(rand|randint|uuid4|datetime_datetime_(utc)?now|datetime_date_today)\b`)

var wholeRecordUse = regexp.MustCompile(`\b(record|_)\b\s*($|[^\[.\s])`)

// mayRead reports whether a program that has the whole record names a column, or does more than pick from it.
func (p *program) mayRead(column string) bool {
	return strings.Contains(p.text, column) || wholeRecordUse.MatchString(p.text)
}

// bind resolves the names. self is the column that the expression is for, if any.
func (e *expression) bind(names scope, self string) (*program, error) {
	p, globals := &program{text: e.text, isRandom: clockOrChance.MatchString(e.starlark)}, maps.Clone(functions)
	var parameters []string
	for _, name := range e.names {
		slot, isColumn := names.slotOf[name]
		switch {
		case name == "self" && self != "":
			slot, isColumn = names.slotOf[self]
		case (name == "_" || name == "record") && names.slotOf != nil:
			slot, isColumn = wholeRecord, true
		}
		switch {
		case names.constants[name] != nil:
			globals[variable(name)] = names.constants[name]
		case isColumn:
			parameters, p.slots = append(parameters, variable(name)), append(p.slots, slot)
		default:
			return nil, fmt.Errorf("cannot run %q: %s is not defined; the columns are %s",
				e.text, name, strings.Join(slices.Sorted(maps.Keys(names.slotOf)), ", "))
		}
	}
	p.isCopy = len(p.slots) == 1 && p.slots[0] != wholeRecord && e.text == e.names[0]
	globals.Freeze()
	var err error
	p.function, err = starlark.EvalOptions(&syntax.FileOptions{}, &starlark.Thread{}, "", "lambda "+strings.Join(parameters, ", ")+": "+e.starlark, globals)
	if err != nil {
		return nil, fmt.Errorf("cannot run %q: %w", e.text, err)
	}
	return p, nil
}

// evaluator runs programs on one record at a time.
type evaluator struct {
	thread *starlark.Thread
	record string
	slots  []string // each column's JSON, or "" if the record lacks it
	// sawNull is set when a field is missing or null. An operation that then
	// fails on None gives null.
	sawNull      bool
	holdsDecimal func(text string) bool
}

func newEvaluator(columns int) *evaluator {
	e := &evaluator{thread: &starlark.Thread{}, slots: make([]string, max(1, columns))}
	e.thread.SetLocal("evaluator", e)
	return e
}

// noteNull records a null that was read from the record.
func noteNull(thread *starlark.Thread, value starlark.Value) starlark.Value {
	if value == nil || value == starlark.None {
		thread.Local("evaluator").(*evaluator).sawNull = true
		return starlark.None
	}
	return value
}

func (e *evaluator) run(p *program) (starlark.Value, error) {
	e.sawNull = false
	arguments := make(starlark.Tuple, len(p.slots))
	for i, slot := range p.slots {
		text := e.record
		if slot != wholeRecord {
			text = e.slots[slot]
		}
		arguments[i] = lazyObject(text)
		if !strings.HasPrefix(text, "{") {
			arguments[i] = noteNull(e.thread, parseJSON(text))
		}
	}
	limit := e.thread.ExecutionSteps() + maxSteps
	e.thread.SetMaxExecutionSteps(limit)
	result, err := starlark.Call(e.thread, p.function, arguments, nil)
	switch {
	case err == nil:
		return result, nil
	case e.thread.ExecutionSteps() >= limit:
		return nil, errors.New("it takes over 100 million steps")
	case e.sawNull && strings.Contains(err.Error(), starlark.None.Type()): // Starlark has no error codes
		return starlark.None, nil
	}
	// The rest of the message may quote the value that the map was meant to hide.
	reason, _, _ := strings.Cut(err.Error(), `"`)
	reason, _, _ = strings.Cut(reason, "literal")
	return nil, errors.New(strings.TrimSpace(reason))
}
