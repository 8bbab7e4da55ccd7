package scaffold

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
)

// Settings are the fields of a new manifest.
type Settings struct {
	Provider   string   `json:"provider"`
	Command    []string `json:"command,omitempty"`
	Toolchains []string `json:"toolchains"`
	Write      []string `json:"write"`
	Checks     []string `json:"checks"`
}

func (p project) detect(ctx context.Context, provider string) (s *Settings, notes finding.List) {
	s = &Settings{Toolchains: []string{}, Checks: []string{}, Write: p.writable()}
	s.Provider, notes = p.provider(ctx, provider)
	for _, language := range []struct {
		preset string
		signs  []string
		test   func() string
	}{
		{"go", []string{"go.mod", "go.work"}, p.goTest},
		{"node", []string{"package.json"}, p.nodeTest},
		{"python", []string{"pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", ".venv", "venv/pyvenv.cfg"}, p.pythonTest},
		{"rust", []string{"Cargo.toml"}, p.rustTest},
	} {
		if !p.has(language.signs...) {
			continue
		}
		s.Toolchains = append(s.Toolchains, language.preset)
		if test := language.test(); test != "" {
			s.Checks = append(s.Checks, test)
		}
	}
	// A language's own command comes first: its preset is known to serve it.
	if len(s.Checks) == 0 && p.makeTests() {
		s.Checks = []string{"make test"}
	}
	if len(s.Checks) == 0 {
		notes = append(notes, finding.Finding{
			Code: finding.ChecksNotFound, Problem: "no test command was found, so only a person can close a task",
			Next: "add one to checks in agentflow.yaml",
		})
	}
	return s, notes
}

func (p project) goTest() string {
	if !p.has("go.mod") {
		return "go test work"
	}
	return "go test ./..."
}

func (p project) rustTest() string {
	// Without the flag, a workspace whose root is a package tests that one alone.
	if strings.Contains(p.text("Cargo.toml"), "[workspace") {
		return "cargo test --workspace"
	}
	return "cargo test"
}

func (p project) nodeTest() string {
	var pkg struct{ Scripts struct{ Test string } }
	_ = json.Unmarshal([]byte(strings.TrimPrefix(p.text("package.json"), "\ufeff")), &pkg) // Then it has no script.
	switch script := strings.TrimSpace(pkg.Scripts.Test); {
	case script == "", strings.Contains(script, "no test specified"):
		return ""
	case p.has("pnpm-lock.yaml"):
		return "pnpm test"
	case p.has("yarn.lock"):
		return "yarn test"
	}
	return "npm test"
}

// pythonTest picks unittest only if every test file uses it: it passes over
// pytest's plain functions, and exits 0.
func (p project) pythonTest() string {
	const pytest = "python3 -m pytest"
	mentions := func(rel string) bool { return strings.Contains(p.text(rel), "pytest") }
	if p.has("pytest.ini", "conftest.py", "tests/conftest.py") || len(p.glob("test*/*/test*.py", "test*/*_test.py")) > 0 ||
		slices.ContainsFunc(p.glob("pyproject.toml", "setup.cfg", "tox.ini", "requirements*.txt", "Pipfile"), mentions) {
		return pytest
	}
	files := p.glob("test*.py", "tests/test*.py", "test/test*.py")
	if len(files) == 0 {
		return ""
	}
	dir := filepath.Dir(files[0])
	if slices.ContainsFunc(files, func(rel string) bool { return filepath.Dir(rel) != dir || !strings.Contains(p.text(rel), "TestCase") }) {
		return pytest
	}
	return "python3 -m unittest discover -s " + dir
}

// makeTests reports whether the file that make would read has a rule for test.
func (p project) makeTests() bool {
	files := p.glob("GNUmakefile", "makefile", "Makefile")
	if len(files) == 0 {
		return false
	}
	for line := range strings.Lines(p.text(files[0])) {
		line, _, _ = strings.Cut(line, "#")
		targets, rest, rule := strings.Cut(line, ":")
		rest, _, _ = strings.Cut(rest, ";")
		if rule && line[0] != '\t' && !strings.Contains(targets+rest, "=") && slices.Contains(strings.Fields(targets), "test") {
			return true
		}
	}
	return false
}

// writable returns the folders at the top, which leaves the build's own files
// read-only. Where sources lie at the top, or no short list will do, it is the whole.
func (p project) writable() (folders []string) {
	const most = 8
	listing, _ := os.ReadDir(string(p))
	for _, d := range listing {
		switch name := d.Name(); {
		case name[0] == '.', d.IsDir() && (generated(name) || p.has(name+"/.git", name+"/pyvenv.cfg")):
		case d.IsDir() && plain(name):
			folders = append(folders, name+"/")
		case d.IsDir(), source(name):
			return []string{"."}
		}
	}
	if len(folders) == 0 || len(folders) > most {
		return []string{"."}
	}
	return folders
}

func generated(name string) bool {
	switch name {
	case "node_modules", "vendor", "venv", "target", "dist", "build", "coverage", "__pycache__":
		return true
	}
	return strings.HasSuffix(name, ".egg-info")
}

func source(name string) bool {
	switch filepath.Ext(name) {
	case ".go", ".rs", ".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".c", ".cc", ".cpp", ".h", ".java", ".rb", ".php", ".html":
		return !strings.Contains(name, ".config.") && !slices.Contains([]string{"setup.py", "conftest.py", "noxfile.py", "build.rs"}, name)
	}
	return false
}

// plain reports whether name needs no quoting in YAML.
func plain(name string) bool {
	return name[0] != '-' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") == ""
}
