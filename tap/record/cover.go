package record

// Touches reports whether the mask hides all or a part of a top-level field.
func (m *Mask) Touches(field string) bool {
	return m != nil && (m.Hides(field) || (m.root.children[field] != nil && m.root.children[field].children != nil))
}

// Covers reports whether the mask hides all that another one hides.
func (m *Mask) Covers(other *Mask) bool {
	if m == nil || other == nil {
		return other == nil
	}
	covers := other.keepAll || !m.keepAll
	other.root.walk("", func(path string, node *pathNode) {
		covers = covers && (m.Hides(path) || (!node.exclude && !node.hash))
	})
	m.root.walk("", func(path string, node *pathNode) {
		covers = covers && (!node.include || m.Hides(path) || !other.Hides(path))
	})
	return covers
}

func (n *pathNode) walk(prefix string, visit func(path string, node *pathNode)) {
	for name, child := range n.children {
		visit(prefix+name, child)
		child.walk(prefix+name+".", visit)
	}
}
