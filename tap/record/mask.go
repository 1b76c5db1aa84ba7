package record

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"

	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/table"
)

// Mask removes and hashes fields. It rewrites BSON before anything else sees
// it, so no later step can leak what it hides.
//
// Paths pass through arrays, and may also name an index. A stored name with
// dots counts as a path, as it does in update descriptions and shard keys.
type Mask struct {
	root    *pathNode
	keepAll bool // there is no include list
	hashKey []byte
}

type pathNode struct {
	children               map[string]*pathNode
	include, exclude, hash bool
	leadsToInclude         bool
}

// NewMask returns nil if there is nothing to mask. A nil include keeps every
// field; otherwise _id is kept too.
func NewMask(include, exclude, hashed [][]string, hashKey string) *Mask {
	if include == nil && exclude == nil && hashed == nil {
		return nil
	}
	m := &Mask{root: &pathNode{}, keepAll: include == nil, hashKey: []byte(hashKey)}
	if include != nil {
		m.root.add([]string{"_id"}, true).include = true
	}
	for _, path := range include {
		m.root.add(path, true).include = true
	}
	for _, path := range exclude {
		m.root.add(path, false).exclude = true
	}
	for _, path := range hashed {
		m.root.add(path, false).hash = true
	}
	return m
}

func (n *pathNode) add(path []string, include bool) *pathNode {
	for _, name := range path {
		for part := range bytes.SplitSeq([]byte(name), []byte(".")) {
			if n.children == nil {
				n.children = map[string]*pathNode{}
			}
			if n.children[string(part)] == nil {
				n.children[string(part)] = &pathNode{}
			}
			n = n.children[string(part)]
			n.leadsToInclude = n.leadsToInclude || include
		}
	}
	return n
}

// Hides reports whether the plain value at a dotted path is kept from the output.
func (m *Mask) Hides(path string) bool {
	if m == nil {
		return false
	}
	w := masker{Mask: m}
	place := w.step(w.topOfPaths(anyNumberIsIndex), []byte(path), false)
	return place.excluded || place.hashed || !place.included
}

// Treats returns what the mask does to a field.
func (m *Mask) Treats(path []string) table.Treatment {
	if m == nil {
		return table.Shown
	}
	w := masker{Mask: m}
	at := w.top()
	for _, name := range path {
		if at.hashed {
			return table.Excluded // an object is hashed whole
		}
		at = w.step(at, []byte(name), false)
	}
	switch {
	case at.excluded:
		return table.Excluded
	case at.dropped():
		return table.LeftOut
	case !at.included:
		return table.LeadsToShown
	case at.hashed:
		return table.Hashed
	}
	return table.Shown
}

// Apply returns a masked copy of a document, or the document if m is nil.
func (m *Mask) Apply(document bson.Raw) bson.Raw {
	w := masker{Mask: m}
	return w.apply(document)
}

// masker applies a Mask, reusing its buffers from one document to the next.
type masker struct {
	*Mask
	nodes   []*pathNode // a stack that backs each place's nodes
	out     []byte
	scratch []byte
	hmac    hash.Hash
}

// place is where a walk stands: the rules still in play, and the verdict so far.
type place struct {
	nodes                      []*pathNode
	included, excluded, hashed bool
	// isIndex is set where the names are paths, whose numbers may be array indexes.
	isIndex indexTest
}

// indexTest reports whether a numeric part of a dotted path is surely an array
// index. If it is not, it may be the key of a map, which is data.
type indexTest func(path []byte, part int) bool

func anyNumberIsIndex([]byte, int) bool { return true }

func (w *masker) topOfPaths(isIndex indexTest) place {
	top := w.top()
	top.isIndex = isIndex
	return top
}

func (w *masker) top() place {
	w.nodes = append(w.nodes[:0], w.root)
	return place{nodes: w.nodes, included: w.keepAll}
}

// apply returns the masked document, which is valid until the next call.
func (w *masker) apply(document bson.Raw) bson.Raw {
	if w.Mask == nil || document == nil {
		return document
	}
	w.out = w.container(w.out[:0], document, w.top(), false)
	return w.out
}

func (w *masker) container(dst, document []byte, parent place, isArray bool) []byte {
	start, stacked := len(dst), len(w.nodes)
	dst = append(dst, 0, 0, 0, 0)
	for name, value := range raw.Fields(document) {
		w.nodes = w.nodes[:stacked]
		switch at, nests := w.step(parent, name, isArray), raw.Nests(value); {
		case at.dropped() || (!at.included && !nests):
		case at.hashed && value.Type != bson.TypeArray && value.Type != bson.TypeNull:
			dst = w.appendHash(raw.AppendName(dst, bson.TypeString, name), value)
		case nests && (len(at.nodes) > 0 || at.hashed):
			dst = w.container(raw.AppendName(dst, value.Type, name), value.Value, at, value.Type == bson.TypeArray)
		default:
			dst = append(raw.AppendName(dst, value.Type, name), value.Value...)
		}
	}
	return raw.Close(dst, start)
}

// step moves from a place to its field of this name.
func (w *masker) step(at place, name []byte, inArray bool) place {
	path, isIndex := name, at.isIndex
	at.isIndex = nil
	for position := 0; ; position++ {
		part, rest, more := bytes.Cut(name, []byte("."))
		numeric := position > 0 && isArrayIndex(part)
		element := inArray || (numeric && isIndex != nil && isIndex(path, position))
		// A hashed object is hashed whole, names and all.
		at.excluded = at.excluded || (position > 0 && at.hashed && !element)
		// A number that may be a key lets exclusions through, but gets nothing included.
		passes := element || (numeric && (at.included || at.names(part)))
		start := len(w.nodes)
		for _, node := range at.nodes {
			if passes {
				w.nodes = append(w.nodes, node)
			}
			if child := node.children[string(part)]; child != nil {
				at.included, at.excluded, at.hashed = at.included || child.include, at.excluded || child.exclude, at.hashed || child.hash
				if child.children != nil {
					w.nodes = append(w.nodes, child)
				}
			}
		}
		at.nodes, name = w.nodes[start:], rest
		if !more {
			return at
		}
	}
}

func (p place) dropped() bool {
	if p.excluded || p.included {
		return p.excluded
	}
	for _, node := range p.nodes {
		if node.leadsToInclude {
			return false
		}
	}
	return true
}

// names reports whether a rule in play names this field.
func (p place) names(field []byte) bool {
	return slices.ContainsFunc(p.nodes, func(node *pathNode) bool { return node.children[string(field)] != nil })
}

// isArrayIndex reports whether text has the form of one.
func isArrayIndex(text []byte) bool {
	_, err := strconv.ParseUint(string(text), 10, 32)
	return err == nil && (text[0] != '0' || len(text) == 1)
}

// appendHash appends a BSON string: the HMAC of the value's natural text, so
// that a warehouse can compute the same hash to join on.
func (w *masker) appendHash(dst []byte, value bson.RawValue) []byte {
	if w.hmac == nil {
		w.hmac = hmac.New(sha256.New, w.hashKey)
	}
	w.hmac.Reset()
	w.scratch = appendNatural(w.scratch[:0], value)
	w.hmac.Write(w.scratch)
	w.scratch = w.hmac.Sum(w.scratch[:0])
	dst = binary.LittleEndian.AppendUint32(dst, 2*sha256.Size+1)
	return append(hex.AppendEncode(dst, w.scratch), 0)
}
