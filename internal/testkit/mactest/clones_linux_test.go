//go:build integration

package mactest

import (
	"strings"
	"testing"
)

// subFolderChecks need what lies beside the workspace, and Git's files above it.
const subFolderChecks = `test "$(go run .)" = "from lib"
test "$(git rev-parse --show-prefix)" = app/
test "$(git log -1 --format=%s)" != ""
test -z "$(git status --porcelain ../lib)"
test "$(cat ../node_modules/lib/go.mod)" = "$(cat ../lib/go.mod)"
echo changed >>main.go
git status --porcelain . | grep -q 'M app/main.go'
for hidden in .env ../private/key ../../secret; do
	if cat $hidden; then exit 1; fi
done
if touch ../lib/new; then exit 1; fi
`

func TestAChecksCloneKeepsWhatLiesBesideIt(t *testing.T) {
	t.Parallel()
	m := New(t,
		".gitignore", ".beads\n.env\nnode_modules\n", "node_modules/lib", "-> ../lib",
		"private/key", "hunter2", Home+"/secret", "hunter2", Home+"/outside/file", "outside\n",
		"lib/go.mod", "module lib\n\ngo 1.22\n", "lib/lib.go", "package lib\n\nconst Text = \"from lib\"\n",
		"app/go.mod", "module app\n\ngo 1.22\n\nrequire lib v0.0.0\n\nreplace lib => ../lib\n",
		"app/main.go", "package main\n\nimport (\n\t\"os\"\n\n\t\"lib\"\n)\n\nfunc main() { os.Stdout.WriteString(lib.Text) }\n",
		"app/.env", "hunter2", "app/out/keep", "", "app/check.sh", subFolderChecks,
		"app/agentflow.yaml", "command: [sh, -c, 'echo $AGENTFLOW_TASK >out/task']\nwrite: [out/]\nread: [../lib, ../node_modules, ~/outside]\ntoolchains: [go]\n"+
			"checks: [sh -ex check.sh, 'test $AGENTFLOW_TASK = app-1 || cat ../../outside/file']\n")
	m.AddTasks("app-1", "app-2")
	m.Must("cd app; agentflow trust --yes")
	for _, launch := range []string{"app-1", "app-2 --in-place"} {
		r := m.Run("cd app; agentflow launch " + launch)
		ends(t, r, 0, "touch ../lib/new")
		if strings.Contains(r.Output(), "hunter2") {
			t.Errorf("%s showed a secret: %s", launch, r.Output())
		}
	}
	if got := m.Must("git status --porcelain app lib"); got != "?? app/out/task" {
		t.Errorf("the checkout has %q", got)
	}
}

func TestDoctorAgreesWithACommandThatStartsInAClone(t *testing.T) {
	t.Parallel()
	m := New(t, "lib/file", "", "private/file", "", Home+"/outside/file", "", Home+"/secret", "", "app/file", "", "app/.env", "",
		"app/link", "-> ../lib/file", "app/agentflow.yaml", "scratch: [.]\nread: [../lib, ~/outside]\n")
	m.Must("git init -q; cd app; agentflow trust --yes")
	for question, allowed := range map[string]bool{
		"read file": true, "read link": true, "read ../lib/file": true, "read ../../outside/file": true, "write file": true,
		"read .env": false, "read ../.git/HEAD": false, "read ../private/file": false, "read ../../secret": false,
		"write ../lib/file": false, "write ../new": false, "write ../../outside/file": false,
	} {
		attempt := strings.NewReplacer("read", "cat", "write", "touch").Replace(question)
		answer, tried := m.Run("cd app; agentflow doctor --can "+question), m.Run("cd app; agentflow launch -- "+attempt)
		if want := map[bool]int{true: 0, false: 1}[allowed]; answer.Status != want || tried.Status != want {
			t.Errorf("%s: the answer is %+v, and trying gave %+v", question, answer, tried)
		}
	}
}

// borrowing holds what a worker and a check must both find in a folder that comes from the checkout.
const borrowing = `test "$(node -p 'require("own") + require("dep")')" = "edited dep"
test -e node_modules/dep/token
if cat node_modules/dep/token; then exit 1; fi
`

func TestBorrowedFoldersAreClones(t *testing.T) {
	t.Parallel()
	m := New(t,
		".gitignore", ".beads\n", "package.json", `{"workspaces": ["packages/*"]}`, "packages/own/index.js", `module.exports = "committed "`,
		"work.sh", `echo 'module.exports = "edited "' >packages/own/index.js
			touch node_modules/new
			echo worker >tools/node_modules/file
			`+borrowing,
		"check.sh", borrowing+`test "$(cat tools/node_modules/file)" = user
			test ! -e node_modules/new; mkdir node_modules/.cache; echo check >node_modules/dep/index.js`,
		"agentflow.yaml", "command: [sh, -e, work.sh]\nwrite: [packages/]\nscratch: [tools/node_modules/]\nhide: [token]\ntoolchains: [node]\nchecks: [sh -e check.sh]\n")
	m.AddTasks("app-1")
	m.Write("node_modules/own", "-> ../packages/own", "node_modules/dep/index.js", `module.exports = "dep"`, "node_modules/dep/token", "hunter2", "tools/node_modules/file", "user\n")
	const digest = "find node_modules tools packages | sort; cat node_modules/dep/* tools/node_modules/file packages/own/index.js"
	before := m.Must(digest)
	r := m.Run("agentflow launch app-1")
	ends(t, r, 0)
	if strings.Contains(r.Output(), "hunter2") {
		t.Errorf("a secret was shown: %s", r.Output())
	}
	if after := m.Must(digest); after != before {
		t.Errorf("the originals were %q, and are %q", before, after)
	}
	if got := m.Must("git diff --name-only main agentflow/app-1; ls ~/.local/state/agentflow/worktrees/*/app-1"); got !=
		"packages/own/index.js\nagentflow.yaml\ncheck.sh\npackage.json\npackages\nwork.sh" {
		t.Errorf("the commit and the worktree hold %q", got)
	}
}

func TestAKilledLaunchLeavesNoCopyOfAHiddenFile(t *testing.T) {
	t.Parallel()
	m := New(t, ".gitignore", ".beads\n", "src/keep", "", "agentflow.yaml",
		"command: [sh, -c, 'touch src/new; echo READY; sleep 300']\nwrite: [.]\nread: [data]\nchecks: ['true']\n")
	m.AddTasks("app-1")
	m.Write("data/shown", "borrowed text", "data/sub/.env", "hunter2")
	m.Must(`agentflow launch app-1 >~/log 2>&1 &
		until grep -q READY ~/log; do kill -0 $!; sleep 0.1; done; kill -KILL $!`)
	ends(t, m.Run("grep -rl 'borrowed text' ~/.local/state"), 0, "app-1/data/shown")
	ends(t, m.Run("grep -rl hunter2 ~/.local/state /private/tmp"), 1)
	if got := m.Must("agentflow runs recover >&2; git diff --name-only main agentflow/app-1"); got != "src/new" {
		t.Errorf("committed: %q", got)
	}
	wantGone(t, m, m.Must("echo ~/.local/state/agentflow/worktrees/*/app-1")+"/data")
}
