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
	tool := tree{"home/bin/tool": script}
	runPairs(t, map[string]pair{
		"not found":      {command("./run", script), command("run", script), "command-not-found", ""},
		"not executable": {command("./run", script), command("./run", "text"), "command-unrunnable", "not an executable"},
		"no interpreter": {command("./run", script), command("./run", "#!/usr/bin/env absent\n"), "command-unrunnable", `needs "absent"`},
		"CRLF":           {command("./run", script), command("./run", "#!/bin/sh\r\n"), "command-unrunnable", `\r`},
		"requirement":    {with("requires: tool", tool), with("requires: [tool, absent, absent]"), "requirement-unrunnable", `"absent"`},
		"not executable outside": {
			tree{manifestFile: "command: tool", "home/bin/tool": script}, tree{"home/bin/tool": "text"}, "command-unrunnable", "not an executable",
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
	}{
		"a prefix":      {path: "opt/x/bin", shown: "opt/x/bin/tool opt/x/lib/a opt/x/share/a", hidden: "opt/x/etc/token opt/x/.env opt/other/lib/a"},
		"a lone file":   {path: "downloads", shown: "downloads/tool", hidden: "downloads/a lib/a"},
		"HOME's bin":    {path: "home/bin", shown: "home/bin/tool", hidden: "home/bin/other home/lib/a home/.ssh/id"},
		"cargo":         {path: "home/.cargo/bin", shown: "home/.cargo/bin/tool", hidden: "home/.cargo/credentials.toml"},
		"user's prefix": {path: "home/.local/bin", shown: "home/.local/bin/tool home/.local/lib/a", hidden: "home/.local/share/keyrings/a"},
		"moved prefix":  {path: "home/.local/bin", shown: "disk/bin/tool disk/lib/a", hidden: "disk/share/keyrings/a", more: tree{"home/.local": "-> ../disk"}},
		"shims":         {path: "home/.pyenv/shims", shown: "home/.pyenv/shims/tool home/.pyenv/versions/3/a", hidden: "home/.pyenv/notes"},
		"go":            {path: "home/sdk/go/bin", shown: "home/sdk/go/bin/tool home/sdk/go/pkg/tool/a home/sdk/go/src/a", hidden: "home/sdk/a"},
		"GOPATH":        {path: "home/go/bin", shown: "home/go/bin/tool", hidden: "home/go/src/private/a home/go/pkg/mod/a"},
		"a link out":    {path: "x/bin", shown: "x/bin/tool", hidden: "home/secret", more: tree{"x/lib": "-> ../home"}},
		"npm": {
			path: "home/bin", shown: "home/app/node_modules/t/cli home/app/node_modules/dep/a", hidden: "home/app/.npmrc",
			more: tree{"home/bin/tool": "-> ../app/node_modules/t/cli"},
		},
		"a virtual environment": {
			path: "venv/bin", shown: "py/bin/python3 py/lib/a venv/pyvenv.cfg venv/lib/site/a", hidden: "venv/.env",
			more: tree{"venv/bin/tool": "-> ../../py/bin/python3"},
		},
		"a framework": {
			path: "P.framework/Versions/3/bin", shown: "P.framework/Versions/3/bin/tool P.framework/Versions/3/P P.framework/Versions/3/Resources/a",
			hidden: "P.framework/Versions/2/P P.framework/a",
		},
		"no framework": {path: "P/Versions/3/bin", shown: "P/Versions/3/bin/tool", hidden: "P/Versions/3/P P/Versions/3/Resources/a"},
		"a JDK": {
			path: "j.jdk/Contents/Home/bin", hidden: "j.jdk/a",
			shown: "j.jdk/Contents/Home/bin/tool j.jdk/Contents/Home/release j.jdk/Contents/Home/jre/lib/a j.jdk/Contents/MacOS/libjli.dylib j.jdk/Contents/Info.plist",
		},
		"no JDK": {path: "x/Contents/Home/bin", shown: "x/Contents/Home/bin/tool", hidden: "x/Contents/a x/Contents/Home/a"},
		"the project's virtual environment, of a framework": {
			requires: ".venv/bin/python", hidden: "P.framework/Versions/2/Python", more: tree{"ws/.venv/bin/python": "-> $ROOT/P.framework/Versions/3/bin/python3"},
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
			requires: ".venv/bin/python", shown: "home/py/bin/python3 home/py/lib/python3.12/os.py home/py/lib/libpython3.so",
			hidden: "home/py/lib/other home/py/lib/python-notes/a home/py/share/a", more: tree{"ws/.venv/bin/python": "-> $ROOT/home/py/bin/python3"},
		},
		"the project's virtual environment, of conda": {
			requires: ".venv/bin/python", more: tree{"ws/.venv/bin/python": "-> $ROOT/home/conda/bin/python3"},
			shown: "home/conda/bin/python3 home/conda/lib/python3.12/os.py home/conda/lib/python3.12/encodings/__init__.py home/conda/lib/libpython3.so",
			hidden: "home/conda/conda-meta/history home/conda/lib/libssl.so home/conda/lib/private/a " +
				"home/conda/lib64/libpython3.so home/conda/include/python3.12/Python.h",
		},
		"a Python that is not in bin": {
			requires: "../home/py/libexec/python3", shown: "home/py/libexec/python3 home/py/lib/python3.12/os.py", hidden: "home/py/lib/other",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := with("requires: "+cmp.Or(c.requires, "tool"), c.more)
			for name := range strings.FieldsSeq(c.shown + " " + c.hidden) {
				files[name] = script
			}
			root := world(t, files)
			t.Setenv("PATH", root+"/"+c.path+":/usr/bin:/bin")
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
