package main

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/pem"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "tap-mongodb/tap/taptest"

	"tap-mongodb/tap/config"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/testserver"
)

func read(t *testing.T, path ...string) string {
	return readFile(t, filepath.Join(append([]string{testserver.Root()}, path...)...))
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	Check(t, err)
	return string(text)
}

// inManual returns the first group of each match in every page, by the page's path.
func inManual(t *testing.T, pattern string) map[string][]string {
	pages, err := fs.Glob(os.DirFS(testserver.Root()), "docs/*.md")
	Check(t, err)
	found := map[string][]string{}
	for _, page := range append(pages, "README.md", "CHANGELOG.md") {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, page), -1) {
			found[page] = append(found[page], match[1])
		}
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

func TestTheManualsSettingsAreValid(t *testing.T) {
	base := TempFile(t, "base.json", `{"mongodb_connection_string": "mongodb://localhost/shop"}`)
	variables := strings.NewReplacer("$DOCDB_SECRET", `'{"host": "localhost"}'`,
		"$SSH_PRIVATE_KEY", sshKeyFile(t), "$SSH_HOST_KEY", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI"+strings.Repeat("A", 43))
	for page, blocks := range inManual(t, "(?s)```yaml\n(.*?)```") {
		for _, block := range blocks {
			var plugin struct{ Config Object }
			Check(t, yaml.Unmarshal([]byte(variables.Replace(block)), &plugin))
			if _, err := config.Load([]string{base, TempFile(t, "config.json", plugin.Config)}); err != nil || plugin.Config == nil {
				t.Errorf("%s: %v in\n%s", page, err, block)
			}
		}
	}
}

func sshKeyFile(t *testing.T) string {
	_, key, err := ed25519.GenerateKey(nil)
	Check(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	Check(t, err)
	return TempFile(t, "key", string(pem.EncodeToMemory(block)))
}

func TestTheManualsCommandsAndLinksExist(t *testing.T) {
	for _, targets := range inManual(t, "(?m)(?:^|`)make ([a-z-]+)") {
		for _, target := range targets {
			Contains(t, read(t, "Makefile"), "\n"+target+":")
		}
	}
	for page, links := range inManual(t, `\]\(([^):]+)\)`) {
		for _, link := range links {
			file, anchor, hasAnchor := strings.Cut(link, "#")
			if text := read(t, filepath.Dir(page), cmp.Or(file, filepath.Base(page))); hasAnchor {
				Contains(t, strings.ToLower(strings.ReplaceAll(text, " ", "-")), "#-"+anchor+"\n")
			}
		}
	}
}

func TestTheManualsMessagesAreThePrograms(t *testing.T) {
	t.Parallel()
	NeedsServers(t)
	loader, err := testserver.Build("target-postgres-fast")
	Check(t, err)
	defer loader.Close()
	tapBytes, err := os.ReadFile(binary(t))
	Check(t, err)
	loaderBytes, err := os.ReadFile(string(loader))
	Check(t, err)
	messages := inManual(t, "(?m)^\\| `([^`]+)` \\|")["docs/troubleshooting.md"]
	Equal(t, true, len(messages) > 0)
	for _, message := range messages {
		if !bytes.Contains(tapBytes, []byte(message)) && !bytes.Contains(loaderBytes, []byte(message)) {
			t.Errorf("neither the tap nor the loader says %q", message)
		}
	}
}

func TestTheRecipeWithoutMeltanoRuns(t *testing.T) {
	db := newDatabase(t)
	folder := filepath.Dir(configFile(t, db))
	Check(t, os.WriteFile(filepath.Join(folder, "target.json"), []byte(`{"do_timestamp_file": false, "disable_collection": true}`), 0o600))
	for id := range 3 {
		db.Fill("c", id, 1, 0)
		script := exec.Command("bash", "-c", inManual(t, "(?s)```bash\n(.*?)```")["docs/recipes.md"][0])
		script.Dir = folder
		script.Env = append(os.Environ(), "PATH="+filepath.Dir(binary(t))+":"+filepath.Dir(Tool(t, "target-jsonl"))+":"+os.Getenv("PATH"))
		execute(t, script).ok()
	}
	rows, err := os.ReadFile(filepath.Join(folder, "c.jsonl"))
	Check(t, err)
	Equal(t, 3, bytes.Count(rows, []byte("\n")))
}
