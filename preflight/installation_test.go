package preflight

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentflow/internal/testkit/treetest"
)

func TestPrograms(t *testing.T) {
	command := func(name, content string) tree {
		return tree{manifestFile: "command: [" + name + "]", "ws/run": content}
	}
	runPairs(t, map[string]pair{
		"not found":      {command("./run", script), command("run", script), "command-not-found", ""},
		"not executable": {command("./run", script), command("./run", "text"), "command-unrunnable", "not an executable"},
		"no interpreter": {command("./run", script), command("./run", "#!/usr/bin/env absent\n"), "command-unrunnable", `needs "absent"`},
		"CRLF":           {command("./run", script), command("./run", "#!/bin/sh\r\n"), "command-unrunnable", `\r`},
		"requirement":    {with("requires: cat"), with("requires: [cat, absent, absent]"), "requirement-unrunnable", `"absent"`},
		"not executable outside": {
			tree{manifestFile: "command: sh"}, tree{manifestFile: "command: tool", "home/bin/tool": "text"}, "command-unrunnable", "not an executable",
		},
	})
}

func TestProgramsThatRunOnlyOnTheHost(t *testing.T) {
	root := world(t, tree{manifestFile: "command: [tools/run]\nrequires: [./needs]", "ws/tools/run": script, "ws/needs": "#!/usr/bin/env helper\n"})
	tree{"ws/tools/helper": script}.Write(t, root)
	t.Setenv("PATH", root+"/ws/tools:/usr/bin:/bin")
	wantCodes(t, Check(t.Context(), Request{}), "", "")

	tree{manifestFile: "command: [tools/run]\nrequires: [./needs]\nhide: tools/"}.Write(t, root)
	treetest.Must(t, exec.Command("/bin/sh", "-c", "tools/run && ./needs").Run())
	wantCodes(t, Check(t.Context(), Request{}), "command-not-found requirement-unrunnable", "on the host it runs from")
}

func TestInstallationsComeWithoutTheirNeighbours(t *testing.T) {
	// Each case gives the folder on PATH, the manifest's requirement, and what
	// the worker can and cannot read. The first file shown is the program.
	for name, c := range map[string]struct {
		path, requires, shown, hidden string
		more                          tree
		// known is set if the program needs no consent.
		known bool
	}{
		"a prefix":                          {path: "opt/x/bin", shown: "opt/x/bin/tool opt/x/lib/a opt/x/share/a", hidden: "opt/x/etc/token opt/x/.env opt/other/lib/a"},
		"a lone file":                       {path: "downloads", shown: "downloads/tool", hidden: "downloads/a lib/a"},
		"HOME's bin":                        {path: "home/bin", shown: "home/bin/tool", hidden: "home/bin/other home/lib/a home/.ssh/id"},
		"cargo":                             {path: "home/.cargo/bin", shown: "home/.cargo/bin/tool", hidden: "home/.cargo/bin/other home/.cargo/credentials.toml"},
		"user's prefix":                     {path: "home/.local/bin", shown: "home/.local/bin/tool home/.local/lib/tool/a", hidden: "home/.local/share/tool/login home/.local/bin/other home/.local/lib/a home/.local/share/keyrings/a"},
		"moved prefix":                      {path: "home/.local/bin", shown: "disk/bin/tool", hidden: "disk/bin/other disk/lib/a disk/share/keyrings/a", more: tree{"home/.local": "-> ../disk"}},
		"shims":                             {path: "home/.pyenv/shims", shown: "home/.pyenv/shims/tool home/.pyenv/versions/3/a", hidden: "home/.pyenv/notes home/.pyenv/versions/3/pip.conf home/.pyenv/versions/3/etc/npmrc home/.pyenv/versions/3/envs/other/a"},
		"dotfiles":                          {path: "home/dotfiles/bin", shown: "home/dotfiles/bin/tool home/dotfiles/lib/a", hidden: "home/dotfiles/bin/other"},
		"secrets in a prefix":               {path: "home/tools/bin", shown: "home/tools/bin/tool home/tools/lib/a", hidden: "home/tools/lib/.env home/tools/share/id_rsa"},
		"a project's bin":                   {path: "home/work/ops/bin", shown: "home/work/ops/bin/tool home/work/ops/lib/a", hidden: "home/work/ops/bin/other home/work/ops/.git/config"},
		"only a bin":                        {path: "opt/tools/bin", shown: "opt/tools/bin/tool", hidden: "opt/tools/bin/other"},
		"a wrapper with a toolchain's name": {path: "home/bin", requires: "npm", shown: "home/bin/npm"},
		"Node's prefix": {
			path: "nvm/v22/bin", requires: "npm", known: true, more: tree{
				"nvm/v22/bin/npm": "-> ../lib/node_modules/npm/cli", "nvm/v22/lib/node_modules/npm/cli": "#!/usr/bin/env node\n",
				"nvm/v22/lib/node_modules/npm/npmrc": "//a.test/:_authToken=hunter2",
			},
			shown:  "nvm/v22/lib/node_modules/npm/cli nvm/v22/bin/node nvm/v22/include/node/a nvm/v22/lib/node_modules/corepack/a",
			hidden: "nvm/v22/etc/npmrc nvm/v22/bin/other nvm/v22/lib/node_modules/@corp/other/a nvm/v22/lib/node_modules/npm/npmrc",
		},
		"npm install -g": {
			path: "home/.local/bin", more: tree{"home/.local/bin/tool": "-> ../lib/node_modules/@a/t/cli"},
			shown:  "home/.local/lib/node_modules/@a/t/cli home/.local/lib/node_modules/@a/t/node_modules/dep/a",
			hidden: "home/.local/bin/other home/.local/lib/node_modules/@a/other/a",
		},
		"pipx with uv's Python": {
			path: "home/.local/bin", more: tree{
				"home/.local/bin/tool": "-> ../share/pipx/t/bin/tool", "home/.local/share/pipx/t/bin/python": "-> ../../../uv/3/bin/python3",
				"home/.local/share/pipx/t/bin/tool": "#!$ROOT/home/.local/share/pipx/t/bin/python\n",
			},
			shown:  "home/.local/share/pipx/t/bin/tool home/.local/share/pipx/t/pyvenv.cfg home/.local/share/pipx/t/lib/a home/.local/share/uv/3/bin/python3 home/.local/share/uv/3/lib/a",
			hidden: "home/.local/bin/other home/.local/share/pipx/other/lib/a home/.local/share/pipx/t/pip.conf",
		},
		"a tool that starts its Python through sh": {
			path: "home/.local/bin", more: tree{"home/.local/bin/tool": "-> ../../t/bin/tool", "home/t/bin/python": "-> ../../uv/3/bin/python3"},
			shown: "home/t/bin/tool home/t/pyvenv.cfg home/uv/3/bin/python3 home/uv/3/lib/a", hidden: "home/uv/2/lib/a",
		},
		"pipx's shared pip": {
			path: "home/.local/bin", more: tree{"home/.local/bin/tool": "-> ../pipx/venvs/t/bin/tool", "home/.local/pipx/venvs/t/pipx_metadata.json": "{}"},
			shown: "home/.local/pipx/venvs/t/bin/tool home/.local/pipx/shared/lib/a", hidden: "home/.local/pipx/logs/a",
		},
		"a toolchain on PATH": {
			path: "sdk/go/bin", requires: "go", known: true, more: tree{"sdk/go/go.env": "GOPROXY=https://a.test/go,direct"},
			shown: "sdk/go/bin/go sdk/go/bin/gofmt sdk/go/pkg/tool/a sdk/go/go.env",
		},
		"a toolchain with a token": {
			path: "sdk/go/bin", requires: "go", known: true, more: tree{"sdk/go/go.env": "GOPROXY=https://me:hunter2@a.test,direct"},
			shown: "sdk/go/bin/go sdk/go/pkg/tool/a", hidden: "sdk/go/go.env",
		},
		"a link with a toolchain's name": {
			path: "ws/bin", requires: "go", shown: "home/x/bin/go", hidden: "home/x/lib/a", more: tree{"ws/bin/go": "-> ../../home/x/bin/go"},
		},
		"go":         {path: "home/sdk/go/bin", shown: "home/sdk/go/bin/tool home/sdk/go/pkg/tool/a home/sdk/go/src/a", hidden: "home/sdk/a"},
		"GOPATH":     {path: "home/go/bin", shown: "home/go/bin/tool", hidden: "home/go/bin/other home/go/src/private/a home/go/pkg/mod/a"},
		"a link out": {path: "x/bin", shown: "x/bin/tool", hidden: "home/secret", more: tree{"x/lib": "-> ../home"}},
		"npm": {
			path: "home/bin", shown: "home/app/node_modules/t/cli home/app/node_modules/dep/a", hidden: "home/app/.npmrc home/app/node_modules/other/a",
			more: tree{
				"home/bin/tool": "-> ../app/node_modules/t/cli", "home/app/node_modules/t/package.json": `{"dependencies": {"mid": "1", "..": "1"}}`,
				"home/app/node_modules/mid/package.json": `{"dependencies": {"dep": "1", "t": "1"}}`,
			},
		},
		"a virtual environment": {
			path: "venv/bin", shown: "py/bin/python3 py/lib/a venv/pyvenv.cfg venv/lib/site/a", hidden: "venv/.env",
			more: tree{"venv/bin/tool": "-> ../../py/bin/python3"},
		},
		"a framework": {
			path: "P.framework/Versions/3/bin", shown: "P.framework/Versions/3/bin/tool P.framework/Versions/3/P P.framework/Versions/3/Resources/a P.framework/Versions/3/etc/openssl/cert.pem",
			hidden: "P.framework/Versions/2/P P.framework/a P.framework/Versions/3/etc/token P.framework/Versions/3/pip.conf",
		},
		"no framework": {path: "P/Versions/3/bin", shown: "P/Versions/3/bin/tool", hidden: "P/Versions/3/P P/Versions/3/Resources/a"},
		"a JDK": {
			path: "j.jdk/Contents/Home/bin", hidden: "j.jdk/a",
			shown: "j.jdk/Contents/Home/bin/tool j.jdk/Contents/Home/release j.jdk/Contents/Home/jre/lib/a j.jdk/Contents/MacOS/libjli.dylib j.jdk/Contents/Info.plist",
		},
		"no JDK": {path: "x/Contents/Home/bin", shown: "x/Contents/Home/bin/tool", hidden: "x/Contents/a x/Contents/Home/a"},
		"the project's virtual environment, of a framework": {
			known: true, requires: ".venv/bin/python", hidden: "P.framework/Versions/2/Python", more: tree{"ws/.venv/bin/python": "-> $ROOT/P.framework/Versions/3/bin/python3"},
			shown: "P.framework/Versions/3/bin/python3 P.framework/Versions/3/lib/python3.12/os.py P.framework/Versions/3/Python P.framework/Versions/3/Resources/a",
		},
		"another framework, named by the project": {
			requires: "../P.framework/Versions/3/bin/python3", shown: "P.framework/Versions/3/bin/python3", hidden: "P.framework/Versions/3/P P.framework/Versions/3/lib/python3/a",
		},
		"named by the project": {requires: "../home/x/bin/tool", shown: "home/x/bin/tool", hidden: "home/x/lib/a home/x/bin/other"},
		"linked by the project": {
			path: "ws/bin", shown: "home/x/bin/tool", hidden: "home/x/lib/a", more: tree{"ws/bin/tool": "-> ../../home/x/bin/tool"},
		},
		"an interpreter named by the project": {
			requires: "./run", shown: "home/x/bin/tool", hidden: "home/x/lib/a", more: tree{"ws/run": "#!$ROOT/home/x/bin/tool\n"},
		},
		"a program named beside one from PATH": {
			requires: "./run", shown: "home/x/bin/tool", hidden: "home/x/lib/a",
			more: tree{"ws/run": "#!./env $ROOT/home/x/bin/tool\n", "ws/env": "#!/usr/bin/env sh\n"},
		},
		"the project's virtual environment": {
			known: true, requires: ".venv/bin/python", shown: "home/py/bin/python3 home/py/lib/python3.12/os.py home/py/lib/libpython3.so",
			hidden: "home/py/lib/other home/py/lib/python-notes/a home/py/share/a", more: tree{"ws/.venv/bin/python": "-> $ROOT/home/py/bin/python3"},
		},
		"the project's virtual environment, of conda": {
			known: true, requires: ".venv/bin/python", more: tree{"ws/.venv/bin/python": "-> $ROOT/home/conda/bin/python3"},
			shown: "home/conda/bin/python3 home/conda/lib/python3.12/os.py home/conda/lib/python3.12/encodings/__init__.py home/conda/lib/libpython3.so",
			hidden: "home/conda/conda-meta/history home/conda/lib/libssl.so home/conda/lib/private/a " +
				"home/conda/lib64/libpython3.so home/conda/include/python3.12/Python.h",
		},
		"a Python that is not in bin": {
			known: true, requires: "../home/py/libexec/python3", shown: "home/py/libexec/python3 home/py/lib/python3.12/os.py", hidden: "home/py/lib/other",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := with("requires: "+cmp.Or(c.requires, "tool"), c.more)
			for name := range strings.FieldsSeq(c.shown + " " + c.hidden) {
				files[name] = cmp.Or(files[name], script)
			}
			root := world(t, files)
			t.Setenv("PATH", root+"/"+c.path+":/usr/bin:/bin")
			if !c.known {
				wantCodes(t, Check(t.Context(), Request{}), "consent-needed", root+"/"+strings.Fields(c.shown)[0])
				trustAll(t)
			}
			wantCodes(t, Check(t.Context(), Request{}), "", "")
			j := plan(t, Request{}, nil)
			wantVisible(t, j, j.Place, root, c.shown, c.hidden)
		})
	}
}

func TestTheOperatorsOwnCommandBringsItsInstallation(t *testing.T) {
	root := world(t, tree{"x/bin/tool": script + `. "${0%/*}/../lib/a"`, "x/lib/a": "echo ran", "x/token": ""})
	j := plan(t, Request{Command: []string{root + "/x/bin/tool"}}, nil)
	if got := run(t, j, j.Place, j.Command[0]); got != "ran" {
		t.Errorf("got %q", got)
	}
	wantVisible(t, j, j.Place, root, "x/lib/a", "x/token")
	treetest.Must(t, os.Remove(root+"/x/bin/tool"))
	wantCodes(t, Check(t.Context(), Request{Command: j.Command}), "command-not-found", "")
}

// trustAll does what `agentflow trust --yes` does.
func trustAll(t *testing.T) {
	t.Helper()
	p := open(t, Request{})
	requests, err := p.Requests(t.Context())
	treetest.Must(t, err)
	treetest.Must(t, p.Grant(requests))
}

func TestTheWorkspaceCannotLeadTheOperatorsCommandOutside(t *testing.T) {
	root := world(t, tree{"home/private/deploy": script, "ws/run": "#!$ROOT/home/private/deploy\n", "ws/link": "-> ../home/private/deploy"})
	deploy := root + "/home/private/deploy"
	wantCodes(t, Check(t.Context(), Request{Command: []string{deploy}}), "", "")
	for _, command := range []string{"./run", "./link"} {
		wantCodes(t, Check(t.Context(), Request{Command: []string{command}}), "consent-needed", deploy)
		wantCodes(t, Check(t.Context(), Request{Command: []string{command}, Read: []string{deploy}}), "", "")
	}
	with("requires: ./link").Write(t, root)
	trustAll(t)
	wantCodes(t, Check(t.Context(), Request{Command: []string{"./run"}}), "", "")
}

func TestAProgramInASharedPrefixBringsItsOwnLibraries(t *testing.T) {
	root := world(t, with("requires: tool", tree{
		"a.c": "int a(void) { return 0; }", "b.c": "int a(void); int b(void) { return a(); }", "main.c": "int b(void); int main(void) { return b(); }",
		"home/.local/bin/other": script, "home/.local/lib/libother.so": "",
	}))
	build := exec.Command("/bin/sh", "-ec", `L=$PWD/home/.local/lib; cc -shared -fPIC -o $L/liba.so a.c
		cc -shared -fPIC -o $L/libb.so b.c -L$L -la -Wl,-rpath,$L; cc -o $L/../bin/tool main.c -L$L -lb -Wl,-rpath,$L`)
	build.Dir = root
	treetest.Must(t, build.Run())
	t.Setenv("PATH", root+"/home/.local/bin:/usr/bin:/bin")
	trustAll(t)
	j := plan(t, Request{}, nil)
	if got := run(t, j, j.Place, "tool && echo ran"); got != "ran" {
		t.Errorf("got %q", got)
	}
	wantVisible(t, j, j.Place, root, "home/.local/bin/tool", "home/.local/bin/other home/.local/lib/libother.so")
}
