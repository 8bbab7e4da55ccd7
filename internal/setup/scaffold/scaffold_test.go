package scaffold

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
	"agentflow/manifest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

// newProject takes pairs of a file's name and its content.
func newProject(t *testing.T, files ...string) project {
	t.Helper()
	p := project(t.TempDir())
	for pair := range slices.Chunk(files, 2) {
		file := p.abs(pair[0])
		check(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(pair[1]), 0o644)))
	}
	return p
}

func (p project) init(t *testing.T, o Options) *Result {
	t.Helper()
	o.Dir = string(p)
	r, err := Init(t.Context(), o)
	check(t, err)
	return r
}

func yes() bool { return true }

func TestDetection(t *testing.T) {
	const built = `{"name":"a","main":"dist/a.js","scripts":{"test":"mocha","build":"tsc"}}`
	const ci = ".github/workflows/ci.yml"
	monorepo := []string{"package.json", `{"scripts":{"test":"jest","build":"tsc"}}`, "pnpm-workspace.yaml", "", "packages/a/package.json", "{}"}
	const unit = "class T(unittest.TestCase): pass"
	for name, c := range map[string]struct {
		files              []string
		toolchains, checks string
	}{
		"empty":         {nil, "", ""},
		"flat go":       {[]string{"go.mod", "", "a.go", "", "b/b.go", ""}, "go", "go test ./..."},
		"go folders":    {[]string{"go.mod", "", "cmd/a.go", "", "vendor/x", "", ".github/x", "", "sub/.git", ""}, "go", "go test ./..."},
		"go.work":       {[]string{"go.work", "", "null/go.mod", ""}, "go", "go test work"},
		"npm":           {[]string{"package.json", "\ufeff" + `{"scripts":{"test":"jest"}}`, "jest.config.js", "", "src/a.js", "", "node_modules/x", ""}, "node", "npm test"},
		"pnpm":          {[]string{"package.json", `{"scripts":{"test":"jest"}}`, "pnpm-lock.yaml", ""}, "pnpm", "pnpm test"},
		"watching":      {[]string{"package.json", `{"scripts":{"test":"jest --watch","test:ci":"jest"}}`}, "node", "npm run test:ci"},
		"react":         {[]string{"package.json", `{"scripts":{"test":"react-scripts test"}}`}, "node", "CI=true npm test"},
		"vitest":        {[]string{"package.json", `{"scripts":{"test":"vitest --coverage"}}`}, "node", "CI=true npm test"},
		"an audit":      {[]string{"package.json", `{"scripts":{"test":"tape","posttest":"npm audit"}}`}, "node", "npm run --if-present pretest && npm test --ignore-scripts"},
		"members":       {[]string{"package.json", "{}", "pnpm-workspace.yaml", "", "packages/a/package.json", `{"scripts":{"test":"jest"}}`}, "pnpm", "pnpm --recursive test"},
		"its own name":  {[]string{"package.json", `{"scripts":{"test:bench":"vitest bench","test:eslint":"eslint","test:lib":"vitest"}}`}, "node", "CI=true npm run test:lib"},
		"an odd name":   {[]string{"package.json", `{"scripts":{"test:a; b":"jest"}}`}, "node", "npm run 'test:a; b'"},
		"CI builds":     {append(monorepo, ci, "- run: pnpm build\r\n- run: pnpm lint\r\n- run: pnpm test\r\n"), "pnpm", "pnpm run build && pnpm test"},
		"CI does not":   {append(monorepo, ci, "# - run: pnpm build\n- run: pnpm test\n- run: pnpm build\n"), "pnpm", "pnpm test"},
		"tests a build": {[]string{"package.json", built, ".gitignore", "dist/", "test/a.js", "import a from '../dist/a.js'"}, "node", "npm run build && npm test"},
		"runs a build":  {[]string{"package.json", `{"scripts":{"test":"jest","build":"tsc"}}`, ".gitignore", "dist", "__tests__/a.ts", "spawn(join(here, '..', 'dist', 'a.js'))"}, "node", "npm run build && npm test"},
		"tests sources": {[]string{"package.json", built, ".gitignore", "dist/", "test/a.js", "import a from '../src/a.js'"}, "node", "npm test"},
		"members import builds": {[]string{
			"package.json", `{"workspaces":["*"],"scripts":{"test":"vitest run","build":"tsc -b"}}`, ".gitignore", "dist",
			"a/package.json", built, "b/package.json", `{"name":"b","dependencies":{"a":"*"}}`,
		}, "node", "npm run build && npm test"},
		"tools not installed": {[]string{"go.mod", "", "package.json", `{"scripts":{"test":"cspell"},"devDependencies":{"cspell":"1"}}`}, "go", "go test ./..."},
		"django":              {[]string{"requirements.txt", "", "manage.py", "from django.core import management"}, "python", "python3 manage.py test"},
		"placeholder":         {[]string{"package.json", `{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}`}, "node", ""},
		"broken json":         {[]string{"package.json", `{"scr`, "Makefile", "lint test: build\r\n"}, "node", "make test"},
		"no make rule":        {[]string{"Makefile", ".PHONY: test\ntest := 1\ntest: X=1\n# test: a\npretest:\n\ttest -f a: b\n"}, "", ""},
		"unittest":            {[]string{"setup.py", "", "tests/test_a.py", unit}, "python", "python3 -m unittest discover -s tests"},
		"a package of tests":  {[]string{"setup.py", "", "tests/__init__.py", "", "tests/test_a.py", unit}, "python", "python3 -m unittest discover -s tests -t ."},
		"mixed tests":         {[]string{"setup.py", "", "tests/test_a.py", unit, "tests/test_b.py", "def test_b(): pass"}, "python", "python3 -m pytest"},
		"pytest":              {[]string{"pyproject.toml", "[tool.pytest]"}, "python", "python3 -m pytest"},
		"two":                 {[]string{"Cargo.toml", "[workspace]", "go.mod", "", "a/x", "", "b/x", "", "target/x", ""}, "go rust", "go test ./...; cargo test --workspace"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.files...)
			testenv.Git(t, string(p), "init", "-q")
			r := p.init(t, Options{})
			m, _, err := manifest.Load(p.abs(manifest.FileName))
			check(t, err)
			got := [3]string{strings.Join(m.Toolchains, " "), strings.Join(m.Write, " "), strings.Join(m.Checks, "; ")}
			if want := [3]string{c.toolchains, ".", c.checks}; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if noted := finding.Has(r.Notes, "checks-not-found"); noted != (c.checks == "") {
				t.Errorf("notes: %v", r.Notes)
			}
		})
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	p := newProject(t, "agentflow.yaml", "mine")
	if r := p.init(t, Options{Agents: yes}); !slices.Equal(r.Files, []File{{"agentflow.yaml", Kept}, {"AGENTS.md", Created}}) {
		t.Errorf("got %v", r.Files)
	}
	if _, err := Init(t.Context(), Options{Dir: string(p), Provider: "codex"}); !finding.Has(err, "manifest-exists") {
		t.Errorf("a choice that cannot be honoured: %v", err)
	}
	if got := p.text("agentflow.yaml"); got != "mine" {
		t.Errorf("the manifest is now %q", got)
	}

	p, outside := newProject(t), newProject(t)
	check(t, os.Symlink(outside.abs("new"), p.abs("agentflow.yaml")))
	p.init(t, Options{})
	if outside.has("new") {
		t.Error("wrote through a link")
	}

	p = newProject(t, "agentflow.yml", "mine")
	if r := p.init(t, Options{}); r.Files[0] != (File{"agentflow.yml", Kept}) || p.has("agentflow.yaml") {
		t.Errorf("beside agentflow.yml: %+v", r)
	}
}

func TestHomeIsRefused(t *testing.T) {
	home := newProject(t, "work/x", "")
	t.Setenv("HOME", string(home))
	project(home.abs("work")).init(t, Options{})
	if _, err := Init(t.Context(), Options{Dir: string(home), Agents: yes}); !finding.Has(err, "workspace-unsafe") || home.has("agentflow.yaml", rulesFile) {
		t.Errorf("got %v", err)
	}
}

func TestRulesAreAppendedOnce(t *testing.T) {
	crlf := strings.ReplaceAll(rules, "\n", "\r\n")
	for before, added := range map[string]string{
		"": rules, "a": "\n\n" + rules, "a\n": "\n" + rules, "a\n\n": rules,
		"a\r\nb": "\r\n\r\n" + crlf, "\ufeffa\r\n": "\r\n" + crlf, "caf\xe9\n": "\n" + rules,
	} {
		p := newProject(t, rulesFile, before)
		p.init(t, Options{Agents: func() bool { return false }})
		if p.text(rulesFile) != before {
			t.Errorf("%q changed without consent", before)
		}
		for _, action := range []string{Appended, Kept} {
			if r := p.init(t, Options{Agents: yes}); r.Files[1].Action != action || p.text(rulesFile) != before+added {
				t.Errorf("%q became %q, with %v", before, p.text(rulesFile), r.Files)
			}
		}
	}
}

func TestRulesGoOnlyIntoTheWorkspacesOwnText(t *testing.T) {
	outside := newProject(t, "notes.md", "text\n")
	for target, code := range map[string]string{
		"CLAUDE.md": "", outside.abs("notes.md"): "agents-file-unsuitable", "run.sh": "agents-file-unsuitable",
		"wide.md": "agents-file-unsuitable", "long.md": "agents-file-unsuitable", "pipe.md": "init-failed", "missing.md": "init-failed",
	} {
		p := newProject(t, "CLAUDE.md", "text\n", "run.sh", "text\n", "wide.md", "\xff\xfea\x00", "long.md", strings.Repeat("a", maxFileBytes))
		check(t, errors.Join(syscall.Mkfifo(p.abs("pipe.md"), 0o644), os.Symlink(target, p.abs(rulesFile))))
		before := p.text(rulesFile)
		r := p.init(t, Options{Agents: yes})
		if changed := p.text(rulesFile) != before; changed != (code == "") || finding.Has(r.Findings, code) == changed {
			t.Errorf("%s: changed is %v, with %v", target, changed, r.Findings)
		}
	}
}

func TestDetectionInAFolderOfALargerProject(t *testing.T) {
	top := newProject(t, "go.mod", "", "package.json", `{"scripts":{"test":"vitest run"}}`, "package-lock.json", "{}",
		"api/a.go", "", "lib/package.json", `{"scripts":{"test":"node t.js"}}`, "lib/a/package.json", "{}", "web/ui/package.json", "{}", "new/a.txt", "")
	testenv.Git(t, string(top), "init", "-q")
	testenv.Git(t, string(top), "add", "api", "web", "lib")
	for folder, want := range map[string]string{
		"api": "..: go test ./...", "web/ui": "../..: export CI=true; cd ../.. && npm run test -- web/ui/", "new": ": ",
		"lib/a": "../..: cd .. && npm run test",
	} {
		r := project(top.abs(folder)).init(t, Options{})
		if got := strings.Join(r.Read, " ") + ": " + strings.Join(r.Checks, "; "); got != want {
			t.Errorf("%s: got %q, want %q", folder, got, want)
		}
	}
}

func TestPackagesThatAreNotInstalledAreNoted(t *testing.T) {
	files := []string{"package.json", `{"scripts":{"test":"jest"},"devDependencies":{"jest":"1"}}`, "yarn.lock", ""}
	if notes := newProject(t, files...).init(t, Options{Provider: "command"}).Notes; len(notes) != 1 || notes[0].Next != "run: yarn install" {
		t.Errorf("got %v", notes)
	}
	if notes := newProject(t, append(files, "node_modules/jest/index.js", "")...).init(t, Options{Provider: "command"}).Notes; len(notes) != 0 {
		t.Errorf("with the packages: got %v", notes)
	}
}

func TestANewManifestHidesOnlyWhatCannotBeApprovedAndRestrictsNothing(t *testing.T) {
	const floating, fixed = `{"mcpServers":{"a":{"command":"npx","args":["a@latest"]}}}`, `{"mcpServers":{"a":{"type":"http","url":"https://a.example"}}}`
	const hook = `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"npx a@latest"}]}]}}`
	for name, c := range map[string]struct {
		files, hidden []string
		needsReview   bool
	}{
		"a floating server":    {[]string{".mcp.json", floating}, []string{"/.mcp.json"}, false},
		"a broken file":        {[]string{".mcp.json", "{"}, []string{"/.mcp.json"}, false},
		"a fixed server":       {[]string{".mcp.json", fixed}, nil, true},
		"a floating hook":      {[]string{".claude/settings.json", hook}, nil, true},
		"one of each":          {[]string{".mcp.json", floating, ".claude/settings.json", hook}, []string{"/.mcp.json"}, true},
		"an existing manifest": {[]string{".mcp.json", floating, manifest.FileName, "command: make\n"}, nil, true},
	} {
		p := newProject(t, c.files...)
		r := p.init(t, Options{})
		m, _, err := manifest.Load(p.abs(manifest.FileName))
		check(t, err)
		if !slices.Equal(m.Hide, c.hidden) || finding.Has(r.Notes, finding.AssetUnreviewed) != c.needsReview {
			t.Errorf("%s: hide is %q, and the notes are %v", name, m.Hide, r.Notes)
		}
		if said := strings.Contains(r.Notes.Error(), "the manifest hides .mcp.json"); said != (c.hidden != nil) {
			t.Errorf("%s: the notes are %v", name, r.Notes)
		}
	}
}
