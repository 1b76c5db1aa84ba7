package testserver

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// Map is a YAML or JSON object.
type Map = map[string]any

// Meltano is a project in a folder of its own.
type Meltano struct {
	Folder  string
	Env     []string
	project Map
}

// NewMeltano copies the checkout's meltano.yml. Its plugins run the given tap
// and the provided target-postgres, so nothing needs to be installed.
func NewMeltano(folder, tap string) (*Meltano, error) {
	m := &Meltano{Folder: folder}
	err := m.Load(Root())
	if err == nil {
		err = errors.Join(m.Use("tap-mongodb", tap), m.Use("target-postgres", "target-postgres"))
	}
	return m, err
}

// Load takes the project from a folder's meltano.yml.
func (m *Meltano) Load(folder string) error {
	text, err := os.ReadFile(filepath.Join(folder, "meltano.yml"))
	m.project = nil
	if err != nil {
		return err
	}
	return yaml.Unmarshal(text, &m.project)
}

// Plugins returns the project's plugins by type.
func (m *Meltano) Plugins() Map { return m.project["plugins"].(Map) }

// Plugin returns a plugin's definition, to be changed in place.
func (m *Meltano) Plugin(name string) Map {
	for _, plugins := range m.Plugins() {
		for _, plugin := range plugins.([]any) {
			if plugin.(Map)["name"] == name {
				return plugin.(Map)
			}
		}
	}
	panic("the project has no plugin " + name)
}

// Use has a plugin run a program, given by its path or as a Tool.
func (m *Meltano) Use(name, program string) (err error) {
	if !filepath.IsAbs(program) {
		program, err = Tool(program)
	}
	delete(m.Plugin(name), "pip_url")
	m.Plugin(name)["executable"] = program
	return err
}

// Configure adds to a plugin's config.
func (m *Meltano) Configure(name string, settings Map) {
	config, _ := m.Plugin(name)["config"].(Map)
	if config == nil {
		config = Map{}
	}
	maps.Copy(config, settings)
	m.Plugin(name)["config"] = config
}

// Prepare saves the project, if it has one yet, and prepares a call of meltano in it.
func (m *Meltano) Prepare(arguments ...string) (*exec.Cmd, error) {
	program, err := Tool("meltano")
	if err == nil && m.project != nil {
		err = os.WriteFile(filepath.Join(m.Folder, "meltano.yml"), must(yaml.Marshal(m.project)), 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("preparing meltano: %w", err)
	}
	cmd := exec.Command(program, arguments...)
	cmd.Dir = m.Folder
	cmd.Env = append(append(os.Environ(), "MELTANO_SEND_ANONYMOUS_USAGE_STATS=false", "MELTANO_CLI_DISABLE_VERSION_CHECK=true", "NO_COLOR=1"), m.Env...)
	return cmd, nil
}
