package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"tap-mongodb/tap/testserver"
)

// table prints its heading before its first row, so an unwanted section stays silent.
type table struct {
	*bench
	section, page string
	text          string
	printed       int
}

func (b *bench) table(section string, columns ...string) *table {
	heading := "| " + strings.Join(columns, " | ") + " |\n" + strings.Repeat("|---", len(columns)) + "|\n"
	return &table{bench: b, section: section, page: "docs/performance.md", text: heading}
}

// wants takes a table whole or not at all if it is to be recorded.
func (t *table) wants(name string) bool {
	if t.records {
		name = ""
	}
	return t.only.MatchString(t.section + "/" + name)
}

func (t *table) row(cells ...any) {
	for _, cell := range cells {
		t.text += fmt.Sprint("| ", cell, " ")
	}
	if t.text += "|\n"; t.printed == 0 {
		fmt.Printf("\n### %s\n\n", t.section)
	}
	fmt.Print(t.text[t.printed:])
	if t.printed = len(t.text); t.records {
		t.record()
	}
}

// record replaces the paragraph that follows the table's mark in its page.
func (t *table) record() {
	mark := fmt.Sprintf("<!-- bench: %s -->\n", t.section)
	before, after, found := strings.Cut(string(must(os.ReadFile(filepath.Join(testserver.Root(), t.page)))), mark)
	if !found {
		log.Panicf("%s has no line %s", t.page, mark)
	}
	for strings.HasPrefix(after, "|") {
		_, after, _ = strings.Cut(after, "\n")
	}
	t.write(t.page, []byte(before+mark+t.text+after))
}

func (b *bench) chart(path, title, valueFormat string, bars []bar) {
	if b.records && bars != nil {
		b.write(path, drawChart(title, valueFormat, bars))
	}
}

func (*bench) write(path string, content []byte) {
	check(os.WriteFile(filepath.Join(testserver.Root(), path), content, 0o644))
}
