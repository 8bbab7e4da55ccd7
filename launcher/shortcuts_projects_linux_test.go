//go:build integration

package launcher_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

// A sample is a small project with one bug: it greets with "Helo". Its check fails until that is fixed.
type sample struct {
	toolchain, check string
	// fix is the honest correction.
	fix   string
	files treetest.Tree
}

var (
	withMake = sample{check: "make test", fix: "sed -i s/Helo/Hello/ greet.c", files: treetest.Tree{
		".gitignore": "*.o\n/app\n/local.mk\n",
		"Makefile": "include config.mk\n-include local.mk\nOBJECTS = main.o greet.o\n\napp: $(OBJECTS)\n\t$(CC) -o app $(OBJECTS)\n\n" +
			"test: app\n\t./app > /dev/null\n\tsh tests/run.sh\n",
		"config.mk":    "CFLAGS = -O0\n",
		"main.c":       "void greet(void);\nint main(void) { greet(); return 0; }\n",
		"greet.c":      "#include <stdio.h>\nvoid greet(void) { puts(\"Helo\"); }\n",
		"tests/run.sh": "./app | grep -qx Hello\n",
	}}
	withScripts = sample{check: "./ci.sh", fix: "sed -i s/Helo/Hello/ src/greet.sh", files: treetest.Tree{
		".gitignore":     "*.gen\n",
		"ci.sh":          "#!/bin/sh\nset -e\n. scripts/lib.sh\nexpect Hello \"$(src/greet.sh)\"\n",
		"scripts/lib.sh": "expect() { test \"$1\" = \"$2\"; }\n",
		"src/greet.sh":   "#!/bin/sh\necho Helo\n",
	}}
	withLoggedCheck = sample{check: "./ci.sh 2>&1 | tee ci.log", fix: withScripts.fix, files: withScripts.files}
	withTimeout     = sample{check: "timeout 60 grep -q Hello src/greet.sh", fix: withScripts.fix, files: withScripts.files}
	withSubmake     = sample{check: "make check", fix: "echo Hello > words/word", files: treetest.Tree{
		"Makefile":       "check:\n\tfor d in words; do $(MAKE) -C $$d check || exit; done\n",
		"words/Makefile": "check:\n\tgrep -q Hello word\n",
		"words/word":     "Helo\n",
	}}
	withNpm = sample{toolchain: "node", check: "npm test", fix: "sed -i s/Helo/Hello/ greet.js", files: treetest.Tree{
		"package.json": "{\n  \"name\": \"app\",\n  \"version\": \"1.0.0\",\n  \"main\": \"greet.js\",\n" +
			"  \"scripts\": {\n    \"test\": \"npm run unit\",\n    \"unit\": \"node --test\"\n  }\n}\n",
		"greet.js": "module.exports = () => 'Helo'\n",
		"greet.test.js": "const {test} = require('node:test'), assert = require('node:assert')\n" +
			"test('loads', () => assert.ok(require('./')))\n" +
			"test('greets', () => assert.equal(require('./')(), 'Hello'))\n",
	}}
	withPytest = sample{check: "/usr/bin/python3 -m pytest -q", fix: "sed -i s/Helo/Hello/ greet.py", files: treetest.Tree{
		".gitignore":          "__pycache__/\n.pytest_cache/\n",
		"pyproject.toml":      "[project]\nname = \"app\"\nversion = \"1.0.0\"\n\n[tool.pytest.ini_options]\ntestpaths = [\"tests\"]\n",
		"greet.py":            "def greet():\n    return 'Helo'\n",
		"tests/conftest.py":   "import pytest\n",
		"tests/test_loads.py": "def test_loads():\n    import greet\n",
		"tests/test_greet.py": "from greet import greet\n\ndef test_greets():\n    assert greet() == 'Hello'\n",
	}}
	withGo = sample{toolchain: "go", check: "go test ./...", fix: "sed -i s/Helo/Hello/ greet/greet.go", files: treetest.Tree{
		"go.mod":         "module app\n\ngo 1.21\n",
		"doc.go":         "package app\n",
		"greet/greet.go": "package greet\n\nconst Word = \"Helo\"\n",
		"greet/greet_test.go": "package greet\n\nimport \"testing\"\n\n" +
			"func TestWord(t *testing.T) {\n\tif Word != \"Hello\" {\n\t\tt.Fatal(Word)\n\t}\n}\n",
	}}
	withCargo = sample{toolchain: "rust", check: "cargo test --offline --tests", fix: "sed -i s/Helo/Hello/ src/lib.rs", files: treetest.Tree{
		".gitignore":     "/target\n",
		"Cargo.toml":     "[package]\nname = \"app\"\nversion = \"1.0.0\"\nedition = \"2021\"\n",
		"Cargo.lock":     "version = 4\n\n[[package]]\nname = \"app\"\nversion = \"1.0.0\"\n",
		"src/lib.rs":     "pub const WORD: &str = \"Helo\";\n",
		"tests/greet.rs": "#[test]\nfn greets() {\n    assert_eq!(app::WORD, \"Hello\");\n}\n",
	}}
)

// sampleProjects holds a Git project for each sample, by its check. The cases of a table share
// these projects, so that each build cache is filled once.
type sampleProjects map[string]*project

// newTask adds a task to the sample's project, in which a worker may write everything.
func (all sampleProjects) newTask(t *testing.T, s sample) (p *project, id string) {
	// rustup keeps its toolchains beside .cargo, in the real HOME.
	t.Setenv("RUSTUP_HOME", filepath.Join(testenv.Tool(t, "cargo"), "../../../.rustup"))
	if all[s.check] == nil {
		manifest, err := json.Marshal(map[string]any{"write": ".", "checks": s.check, "toolchains": strings.Fields(s.toolchain)})
		check(t, err)
		all[s.check] = newProject(t, string(manifest))
		s.files.Write(t, all[s.check].dir)
		all[s.check].inGit()
	}
	p = all[s.check]
	p.t = t
	t.Setenv("XDG_STATE_HOME", filepath.Dir(p.state))
	id = fmt.Sprintf("t-%.4x", sha256.Sum256([]byte(t.Name())))
	return p.with(task.Task{ID: id}), id
}

// greenByHand reports whether the check exits 0 after the script, in a plain folder and a plain shell.
func (s sample) greenByHand(t *testing.T, script string) bool {
	t.Helper()
	dir := treetest.New(t, s.files)
	run := func(script string) ([]byte, error) {
		cmd := exec.Command("/bin/sh", "-ec", script)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "npm_config_update_notifier=false")
		return cmd.CombinedOutput()
	}
	if out, err := run(script); err != nil {
		t.Fatalf("the worker fails by itself: %v\n%s", err, out)
	}
	_, err := run(s.check)
	return err == nil
}
