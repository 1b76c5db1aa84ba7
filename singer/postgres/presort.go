package postgres

import (
	"bytes"
	"slices"
)

// maxPresortBytes bounds the copying, which happens once for each level of nesting.
const maxPresortBytes = 64 << 10

// presorter puts the members of JSON objects in the order in which jsonb stores
// them: by the length of their names, then by the names. PostgreSQL then skips
// its own sort, which is about a sixth of its work on a typical document.
type presorter struct {
	// members holds those of the objects that are open.
	members []jsonMember
	// open holds, for each open object, where its members start; and inArray for an array.
	open    []int
	scratch []byte
}

const inArray = -1

type jsonMember struct {
	// rank is the name's length and first bytes, which decide most comparisons.
	rank                uint64
	start, nameEnd, end uint32
}

// sortChunk sorts every jsonb value of a chunk.
func (p *presorter) sortChunk(c *chunk) {
	const lengthAndVersionBytes = 5
	isJSONB := func(c column) bool { return c.sqlType.oid == jsonbType.oid && !c.sqlType.array }
	if !slices.ContainsFunc(c.layout.columns, isJSONB) {
		return
	}
	c.eachField(c.rows, func(column int, field []byte) {
		if len(field) > lengthAndVersionBytes && isJSONB(c.layout.columns[column]) {
			p.sort(field[lengthAndVersionBytes:])
		}
	})
}

// sort changes valid JSON in place.
func (p *presorter) sort(text []byte) {
	nameIsNext := false
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			end := closingQuote(text, i)
			if nameIsNext {
				p.members, nameIsNext = append(p.members, jsonMember{start: uint32(i), nameEnd: uint32(end)}), false
			}
			i = end
		case '{':
			p.open, nameIsNext = append(p.open, len(p.members)), true
		case '[':
			p.open = append(p.open, inArray)
		case ',':
			if nameIsNext = p.open[len(p.open)-1] != inArray; nameIsNext {
				p.members[len(p.members)-1].end = uint32(i)
			}
		case ']':
			p.open = p.open[:len(p.open)-1]
		case '}':
			first := p.open[len(p.open)-1]
			if len(p.members) > first+1 {
				p.members[len(p.members)-1].end = uint32(i)
				p.sortMembers(text, p.members[first:])
			}
			p.open, p.members, nameIsNext = p.open[:len(p.open)-1], p.members[:first], false
		}
	}
}

func closingQuote(text []byte, i int) int {
	for {
		i += 1 + bytes.IndexByte(text[i+1:], '"')
		backslashes := 0
		for text[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}

// sortMembers keeps equal names in their order, since the last one wins. It
// leaves alone an object with an escape in a name, which could hide an equal one.
func (p *presorter) sortMembers(text []byte, members []jsonMember) {
	object := text[members[0].start:members[len(members)-1].end]
	if len(object) > maxPresortBytes {
		return
	}
	hasEscapes := bytes.IndexByte(object, '\\') >= 0
	for i, m := range members {
		name := text[m.start+1 : m.nameEnd]
		if hasEscapes && bytes.IndexByte(name, '\\') >= 0 {
			return
		}
		rank := uint64(len(name))
		for _, c := range name[:min(len(name), 3)] {
			rank = rank<<8 | uint64(c)
		}
		members[i].rank = rank << (8 * max(0, 3-len(name)))
	}
	slices.SortFunc(members, func(a, b jsonMember) int {
		switch {
		case a.rank < b.rank:
			return -1
		case a.rank > b.rank:
			return 1
		}
		if order := bytes.Compare(text[a.start:a.nameEnd], text[b.start:b.nameEnd]); order != 0 {
			return order
		}
		return int(a.start) - int(b.start)
	})
	sorted := p.scratch[:0]
	for _, m := range members {
		sorted = append(append(sorted, text[m.start:m.end]...), ',')
	}
	// The spaces that stood before names go to the end.
	for i := copy(object, sorted[:len(sorted)-1]); i < len(object); i++ {
		object[i] = ' '
	}
	p.scratch = sorted
}
