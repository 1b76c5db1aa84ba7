package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
)

// modelTable applies messages one by one, in order.
type modelTable struct {
	name              string
	keyed, hardDelete bool
	rows              map[int]*modelRow
	// hasExtra is whether the current SCHEMA declares the column extra.
	hasExtra bool
	version  int
}

type modelRow struct {
	id, arrival   int
	amount, extra string
	version       int // 0 is none
	deleted       bool
}

func (m *modelTable) put(row modelRow) {
	key := row.arrival
	if m.keyed {
		key = row.id
	}
	if !m.hasExtra {
		if row.extra = "NULL"; m.rows[key] != nil {
			row.extra = m.rows[key].extra
		}
	}
	if m.rows[key] = &row; row.deleted && m.hardDelete && m.keyed {
		delete(m.rows, key)
	}
}

func (m *modelTable) sweep() {
	for key, row := range m.rows {
		if row.version < m.version {
			if row.deleted = true; m.hardDelete {
				delete(m.rows, key)
			}
		}
	}
}

func (m *modelTable) schema(stream string) string {
	properties := `"id":{"type":"number"},"arrival":{"type":"integer"},"amount":{"type":["integer","boolean"]},"pad":{"type":"string"}`
	if m.hasExtra {
		properties += `,"extra":{"type":"string"}`
	}
	if m.keyed {
		return schema(stream, properties, "id")
	}
	return schema(stream, properties)
}

func (m *modelTable) lines() (lines []string) {
	for _, row := range slices.SortedFunc(maps.Values(m.rows), func(a, b *modelRow) int { return a.arrival - b.arrival }) {
		lines = append(lines, fmt.Sprintf("%d|%d|%s|%s|%d|%t", row.id, row.arrival, row.amount, row.extra, row.version, row.deleted))
	}
	return lines
}

func TestTheResultIsThatOfApplyingTheMessagesInOrder(t *testing.T) {
	t.Parallel()
	for seed := range 8 {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			r, hardDelete := NewRandom(seed), seed%2 == 1
			w := newWarehouse(t, Object{"hard_delete": hardDelete, "max_parallelism": 1 + seed%4})
			proxy, loader, arrival := w.proxy(), w.open(), 0
			var tables []*modelTable
			for _, name := range []string{"a", "b", "log"} {
				m := &modelTable{name: name, keyed: name != "log", hardDelete: hardDelete, rows: map[int]*modelRow{}, hasExtra: true, version: 1}
				tables = append(tables, m)
				loader.send(m.schema(name), m.schema("twin-"+name))
			}
			loader.send(state(0))
			loader.confirms(0)

			// row returns the fields of a record, without the closing brace.
			row := func(m *modelTable, version, keys int) string {
				arrival++
				row := modelRow{id: r.IntN(keys), arrival: arrival, amount: "1", extra: fmt.Sprint("e", arrival), version: version}
				if keys > 10_000 {
					row.id = 10_000 + arrival
				} else {
					row.deleted = r.IntN(15) == 0
				}
				if r.IntN(3000) == 0 {
					row.amount = Pick(r, "1.5", "99999999999999999999", "true")
				}
				m.put(row)
				return fmt.Sprintf(`{"id":%d%s,"arrival":%d,"amount":%s,"extra":%q,"pad":"%s%[6]s%[6]s%[6]s","_sdc_deleted_at":%s`,
					row.id, Pick(r, "", ".0"), arrival, row.amount, row.extra, padding, map[bool]string{true: `"2020-01-01"`, false: "null"}[row.deleted])
			}
			for range 50 {
				m, keys := tables[Pick(r, 0, 0, 0, 1, 2)], Pick(r, 5, 500, 500, 1<<30)
				stream, count := Pick(r, "", "", "", "twin-")+m.name, Pick(r, 1, 10, 100, 900)
				var lines []string
				switch r.IntN(10) {
				case 0:
					m.sweep()
					lines = append(lines, activate(stream, m.version))
				case 1:
					m.version++
				case 2:
					m.hasExtra = !m.hasExtra
					lines = append(lines, m.schema(m.name), m.schema("twin-"+m.name))
				case 3:
					proxy.Cut()
				case 4, 5:
					for range count {
						lines = append(lines, row(m, m.version, keys)+fmt.Sprintf(`,"_sdc_table_version":%d}`, m.version))
					}
					lines = []string{batch(t, stream, lines...)}
				default:
					for range count {
						if r.IntN(20) == 0 {
							lines = append(lines, record(stream, row(m, 0, keys)+"}"))
						} else {
							lines = append(lines, versioned(stream, m.version, row(m, m.version, keys)+"}"))
						}
					}
				}
				loader.send(strings.Join(lines, ""), state(arrival))
			}
			Equal(t, fmt.Sprintf(`{"n":%d}`, arrival), lastLine(loader.finish().ok().stdout))
			for _, m := range tables {
				w.Has(`select id::bigint, arrival, amount, extra, coalesce(_sdc_table_version, 0), (_sdc_deleted_at is not null)::text from `+m.name+` order by arrival`, m.lines()...)
			}
		})
	}
}
