package main

import (
	"testing"

	. "tap-mongodb/singer/singertest"
)

func TestMeltanoCannotUndoAFilterOrAnExclusion(t *testing.T) {
	p := newProject(t)
	p.Insert("users", `{"_id": 1, "Total": 500, "password": "MARK", "name": "kept"}`, `{"_id": 2, "Total": 5, "name": "MARK"}`)
	p.Command(`{"create": "ids", "viewOn": "users", "pipeline": [{"$project": {"_id": 1}}]}`)
	invoke := func(total string, selection ...string) result {
		p.Plugin("tap-mongodb")["select"] = selection
		p.Configure("tap-mongodb", Object{"collections": Object{"ids": Object{}, "users": Object{"filter": Object{"$expr": Object{"$gt": []any{total, 100}}}}}})
		return p.meltano("invoke", "tap-mongodb")
	}
	Contains(t, invoke("$Total", "*.*").stderr, "names no field")
	Contains(t, invoke(`\$Total`, "*.*", "!users.document.pass*").stderr, "select cannot exclude")
	Contains(t, invoke(`\$Total`, "users.document.name").stderr, "would load all of document")
	loaded := invoke(`\$Total`, "*.*", "!users.document.password").ok().stdout
	Contains(t, loaded, "kept", `"stream":"ids"`)
	Lacks(t, loaded, "MARK")
}
