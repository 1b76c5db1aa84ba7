package main

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "tap-mongodb/singer/singertest"
	. "tap-mongodb/tap/taptest"
	"tap-mongodb/tap/testserver"
)

// release copies the working tree into a repository of its own, tagged v9.8.7.
func release(t *testing.T) string {
	folder := t.TempDir()
	script := exec.Command("sh", "-ec", `
		git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -cf - | tar -C "$0" -xf -
		cd "$0"; git init -q; git add -A
		git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm release; git tag v9.8.7`, folder)
	script.Dir = testserver.Root()
	execute(t, script).ok()
	return folder
}

// withoutGo returns an environment whose PATH has no Go.
func withoutGo(t *testing.T) []string {
	hidden := t.TempDir()
	folders := filepath.SplitList(os.Getenv("PATH"))
	for _, folder := range folders {
		programs, _ := os.ReadDir(folder)
		for _, program := range programs {
			if program.Name() != "go" {
				_ = os.Symlink(filepath.Join(folder, program.Name()), filepath.Join(hidden, program.Name())) // the first of a name wins
			}
		}
	}
	return []string{"PATH=" + hidden, "GOROOT="}
}

// quickStart runs a block of the README's commands, with the given source and the project's database.
func (p *project) quickStart(block int, clone, source string) {
	p.t.Helper()
	address, err := url.Parse(p.Cluster.URI)
	Check(p.t, err)
	address.Path = "/" + p.Name()
	commands := inManual(p.t, "(?s)```sh\n(.*?)```")["README.md"][block]
	commands = strings.NewReplacer("git+file://$CLONE", "$SOURCE", "mongodb://localhost/shop", `"$ADDRESS"`).Replace(commands)

	meltano, err := p.Prepare()
	Check(p.t, err)
	script := exec.Command("sh", "-ec", `meltano() { "$0" "$@"; }; `+commands, meltano.Path)
	script.Dir, script.Env = meltano.Dir, append(meltano.Env, "CLONE="+clone, "SOURCE="+source, "ADDRESS="+address.String())
	execute(p.t, script).ok()
}

func TestInstallingIntoANewMeltanoProjectNeedsNoGo(t *testing.T) {
	NeedsServers(t)
	const install, run = 0, 1 // the README's blocks
	repository, wheels, environment := release(t), t.TempDir(), withoutGo(t)
	build := exec.Command(Tool(t, "uv"), "build", "--wheel", "--out-dir", wheels, repository)
	build.Env = append(os.Environ(), environment...)
	execute(t, build).ok()
	wheel, err := filepath.Glob(filepath.Join(wheels, "*-9.8.7-py3-none-*.whl"))
	Check(t, err)

	w := newWarehouse(t)
	w.Fill("c", 0, 3, 0)
	for i, source := range []string{wheel[0], "git+file://" + repository} {
		p := &project{w, &testserver.Meltano{Folder: t.TempDir(), Env: environment}}
		p.meltano("init", ".").ok()
		p.quickStart(install, repository, source)
		Check(t, p.Load(p.Folder))
		Equal[any](t, Object{"replication_method": "LOG_BASED"}, p.Plugin("tap-mongodb")["config"]) // a secret goes to .env

		p.Plugins()["loaders"] = []any{Object{"name": "target-postgres", "namespace": "target_postgres", "config": Postgres(t).TargetConfig(w.Name())}}
		Check(t, p.Use("target-postgres", "target-postgres"))
		Equal(t, "tap-mongodb 9.8.7", strings.TrimSpace(p.meltano("invoke", "tap-mongodb", "--version").ok().stdout))
		p.meltano("config", "test", "tap-mongodb").ok()
		Contains(t, p.meltano("select", "tap-mongodb", "--list").ok().stdout, "c.object_id")
		w.Update("c", `{}`, `{"$inc": {"installs": 1}}`)
		p.quickStart(run, repository, source)
		w.mirrors("c")

		// The loader is swapped by these two lines alone, or added from its definition.
		loader := "target-postgres"
		if source == wheel[0] {
			p.Plugin(loader)["pip_url"], p.Plugin(loader)["executable"] = "$TAP_MONGODB_SOURCE", "target-postgres-fast"
		} else {
			loader = "target-postgres-fast"
			p.meltano("add", loader, "--from-ref", filepath.Join(repository, "meltano-loader.yml"), "--no-install").ok()
			Check(t, p.Load(p.Folder))
			Equal(t, "$TAP_MONGODB_SOURCE", p.Plugin(loader)["pip_url"])
			p.Plugin(loader)["pip_url"] = wheel[0] // this spares a second compilation
			p.Configure(loader, Postgres(t).TargetConfig(w.Name()))
		}
		w.Update("c", `{}`, `{"$inc": {"installs": 1}}`)
		added := []string{"first", "second"}[i] // a cached catalog would lack it
		w.Fill(added, 0, 1, 0)
		p.meltano("run", "tap-mongodb", loader).ok()
		w.mirrors("c", added)
		Equal(t, "target-postgres-fast 9.8.7", strings.TrimSpace(p.meltano("invoke", loader, "--version").ok().stdout))
	}

	// The checkout's own project installs the tap from the checkout.
	p := &project{w, &testserver.Meltano{Folder: repository, Env: environment}}
	Check(t, p.Load(repository))
	Check(t, p.Use("target-jsonl", "target-jsonl"))
	p.Configure("tap-mongodb", settings(w.Database))
	p.Configure("target-jsonl", Object{"disable_collection": true})
	p.meltano("run", "tap-mongodb-cdc", "target-jsonl").ok()
	lines, err := os.ReadFile(filepath.Join(repository, "output", "c.jsonl"))
	Check(t, err)
	Equal(t, 3, strings.Count(string(lines), "\n"))
}

func TestGoInstallTakesItsVersionFromGit(t *testing.T) {
	NeedsServers(t)
	t.Parallel()
	folder, install := t.TempDir(), exec.Command("sh", "-ec", "git tag v0.8.7; go install -buildvcs=true ./cmd/tap-mongodb")
	install.Dir, install.Env = release(t), append(os.Environ(), "GOBIN="+folder)
	execute(t, install).ok()
	Equal(t, "tap-mongodb 0.8.7\n", execute(t, exec.Command(filepath.Join(folder, "tap-mongodb"), "--version")).ok().stdout)
}
