package main

import "fmt"

// verification times --verify beside the load that it checks.
func (b *bench) verification() {
	t := b.table("Verify", "Documents of 1 KB", "Load", "Verify", "÷ load", "Verify, if every row differs")
	for _, millions := range []int{1, 5} {
		if name := fmt.Sprintf("%d,000,000", millions); t.wants(name) {
			loaded, equal, unequal := b.loadAndVerify(b.load(b.orders(millions * 1_000_000)))
			t.row(name, loaded, equal, ratio(equal, loaded), unequal)
		}
	}
}

func (b *bench) loadAndVerify(j job) (loaded, equal, unequal usage) {
	w := startWarehouse()
	defer w.Close()
	j.method = "LOG_BASED"
	load, states := b.piped(w, j, fast, w.Address), b.file([]byte{})
	load.once, load.verify, load.saveTo = true, nil, states
	loaded = b.time(load)
	w.exec("checkpoint")

	j.settings = object{"warehouse": object{"url": w.URL(), "schema": "run"}}
	verify := contender{name: "verify", command: append(b.ours(j).command, "--verify", "--state", states), marker: "equal ", want: 1, once: true}
	equal = b.time(verify)
	w.exec("alter table run.c0 drop namespace, add namespace jsonb default '{}'")
	verify.marker, verify.fails = "different in namespace", true
	return loaded, equal, b.time(verify)
}
