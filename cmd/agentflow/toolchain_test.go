//go:build integration

package main

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/sandbox"
)

func goDeveloper(t *testing.T) developer {
	d := newDeveloper(t, "go",
		".gitignore", "*.bin\n", "go.mod", "module example.test/app\n\ngo 1.22\n\nrequire example.test/dep v1.0.0\n",
		"cmd/app/main.go", "package main\n\n// static int zero(void) { return 0; }\nimport \"C\"\nimport \"example.test/dep\"\n\n"+
			"func answer() int { return dep.Same(41) + int(C.zero()) }\nfunc main() {}\n",
		"cmd/app/main_test.go", "package main\n\nimport \"testing\"\n\nfunc TestAnswer(t *testing.T) { if answer() != 42 { t.Fatal(answer()) } }\n")
	const module, at = "module example.test/dep\n", "example.test/dep/@v/v1.0.0"
	d.publish(at+".info", `{"Version":"v1.0.0"}`)
	d.publish(at+".mod", module)
	d.publish(at+".zip", zipped(t, "example.test/dep@v1.0.0/go.mod", module, "example.test/dep@v1.0.0/dep.go", "package dep\nfunc Same(n int) int { return n }\n"))
	d.shell("go mod tidy; mkdir -p ~/.cache")
	return d
}

func TestGoWorksOffline(t *testing.T) {
	d := goDeveloper(t)
	d.worksOffline(offline{
		source: "cmd/app/main.go", check: "go test ./...", lacks: "module lookup disabled", wrong: "main_test.go:5: 43",
		build: "go build -o cmd/app/app.bin ./cmd/app", users: []string{"../home/go", "../home/.cache"},
	})
	d.launch(`test "$(go list -f '{{.Stale}}' runtime/cgo)" = false; echo warm`).await("warm")

	// Go does not know what a test's subprocess reads, and would reuse the first result.
	d.write("script/a_test.go", "package script\n\nimport (\n\"os/exec\"\n\"testing\"\n)\n\n"+
		"func TestScript(t *testing.T) { if exec.Command(\"/bin/sh\", \"run\").Run() != nil { t.Fail() } }\n")
	d.write("agentflow.yaml", "toolchains: [go]\nchecks:\n"+
		"  - echo exit 0 >script/run; GOFLAGS= go test ./script; go test ./script; echo exit 1 >script/run\n"+
		"  - GOFLAGS= go test ./script\n  - go test ./script\n")
	checks := d.launch("true").exits(1).result().Checks
	want(t, "without the preset's flags", checks[0].Passed && checks[1].Passed, true)
	want(t, "with them", checks[2].Passed, false)
}

func TestGoDownloads(t *testing.T) {
	d := goDeveloper(t)
	d.shell("go clean -modcache")
	d.worksWithPackages("go mod download example.test/dep")
	want(t, "the user's cache is back", d.has("../home/go/pkg/mod"), false)
}

func nodeDeveloper(t *testing.T) developer {
	d := newDeveloper(t, "node",
		"package.json", `{"name":"app","scripts":{"test":"node test/run.js","build":"mkdir -p dist; cp src/* dist/"},"dependencies":{"dep":"1.0.0"}}`,
		".gitignore", "node_modules\ndist\n",
		"src/answer.js", "module.exports = require('dep')(41)\n",
		"test/run.js", "require('assert').equal(require('../src/answer'), 42); require('fs').mkdirSync('coverage')\n",
		"../dep/package.json", `{"name":"dep","version":"1.0.0"}`, "../dep/index.js", "module.exports = n => n\n")
	d.shell("cd ../dep; npm pack --cache ../pack")
	tarball := d.read("../dep/dep-1.0.0.tgz")
	sum := sha512.Sum512([]byte(tarball))
	d.publish("dep.tgz", tarball)
	d.publish("dep", fmt.Sprintf(`{"name":"dep","versions":{"1.0.0":{"name":"dep","version":"1.0.0","dist":{"tarball":"%s/dep.tgz","integrity":"sha512-%s"}}}}`,
		d.registry.URL, base64.StdEncoding.EncodeToString(sum[:])))
	d.shell("npm install")
	return d
}

func TestNodeWorksOffline(t *testing.T) {
	nodeDeveloper(t).worksOffline(offline{
		check: "npm test", lacks: "Cannot find module 'dep'", wrong: "43 == 42", source: "src/answer.js",
		users: []string{"../home/.npm", "node_modules"},
		build: `node src/answer.js; npm run build; test -f dist/answer.js; cp package*.json "$TMPDIR"; cd "$TMPDIR"; npm ci; test -f node_modules/dep/index.js`,
	})
}

func TestNodeDownloads(t *testing.T) {
	d := nodeDeveloper(t)
	d.shell("rm -r node_modules ~/.npm")
	d.worksWithPackages("npm ci && node src/answer.js")
	want(t, "downloads were left with the user", d.has("node_modules") || d.has("../home/.npm/_cacache"), false)

	// Where the user has installed, the worker may replace a copy.
	d.shell("npm ci")
	before := d.stamps("node_modules")
	d.withTasks(true, "t-1").write("agentflow.yaml", d.read("agentflow.yaml")+"write: [src]\n")
	if sandbox.Native().Mounts() { // Otherwise only a worktree has a copy.
		d.launch("npm ci").exits(0)
	}
	d.launch("set -e; npm ci; touch src/new", "t-1").exits(0)
	want(t, "committed", d.git("diff", "--name-only", "main", "agentflow/t-1"), "src/new")
	want(t, "node_modules is unchanged", d.stamps("node_modules") == before, true)
}

func pythonDeveloper(t *testing.T) developer {
	testenv.Tool(t, "python3")
	d := newDeveloper(t, "python", "requirements.txt", "dep\n", ".gitignore", ".venv\n",
		"src/app.py", "import dep\nanswer = dep.same(41)\n",
		"tests/test_app.py", "import unittest, app\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(app.answer, 42)\n")
	d.publish("dep/dep-1.0-py3-none-any.whl", zipped(t, "dep.py", "def same(n): return n\n",
		"dep-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n", "dep-1.0.dist-info/RECORD", "",
		"dep-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"))
	// The second line is what an editable install leaves.
	d.shell(`python3 -m venv .venv
		echo "$PWD/src" >"$(echo .venv/lib/python*/site-packages)/app.pth"`)
	return d
}

func TestPythonWorksOffline(t *testing.T) {
	d := pythonDeveloper(t)
	d.shell(".venv/bin/pip install dep")
	d.worksOffline(offline{
		source: "src/app.py", check: "python3 -m unittest discover -s tests", lacks: "No module named", wrong: "43 != 42",
		build: "python -c 'import app, ssl'; pip show dep", users: []string{".venv"},
	})
	// The worker's bytecode persists, and is fooled by the edit that the check saw.
	d.launch(`python -c 'import app; print("it is", app.answer)'`).await("it is 42")
}

func TestPythonDownloads(t *testing.T) {
	d := pythonDeveloper(t)
	before := d.stamps(".venv")
	fetch := "pip install dep && python src/app.py"
	if !sandbox.Native().Mounts() { // There the virtual environment is read-only.
		fetch = `pip install --target "$TMPDIR/lib" dep && PYTHONPATH="$TMPDIR/lib" python src/app.py`
	}
	d.worksWithPackages(fetch)
	want(t, "the virtual environment is unchanged", d.stamps(".venv") == before, true)
}
