//go:build integration

package mactest

import (
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/agent"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

// agentTask is a task whose fix needs git, a here-document and a temporary file.
func agentTask(t *testing.T, name string) (*Mac, *modeltest.Server) {
	m := New(t, "agentflow.yaml", "provider: "+name+"\nwrite: [src/]\nchecks: [grep -q fixed src/a, git status]\n", "src/a", "broken\n")
	m.AddTasks("t-1")
	return m, m.WithModel(name,
		modeltest.Shell("git status --short && f=$(mktemp) && cat >$f <<END && cp $f src/a && agentflow report done\nfixed\nEND"),
		modeltest.Say("All done."))
}

// done fails the test unless the task is closed, with a commit of these files.
func done(t *testing.T, m *Mac, id, files string) {
	t.Helper()
	if status := m.Task(id).Status; status != "closed" {
		t.Errorf("%s is %s", id, status)
	}
	if got := m.Must("git diff --name-only main agentflow/" + id); got != files {
		t.Errorf("the commit changes %q, want %q", got, files)
	}
}

func TestEachAgentTakesATaskToDone(t *testing.T) {
	t.Parallel()
	for _, name := range agent.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, _ := agentTask(t, name)
			ends(t, m.Run("agentflow launch t-1"), 0, "the network is blocked (EPERM)", "check: git status", "t-1 done")
			done(t, m, "t-1", "src/a")
		})
	}
}

func TestClaudeNeedsItsTemporaryFolder(t *testing.T) {
	t.Parallel()
	m, server := agentTask(t, "claude")
	// An empty value is as good as none.
	ends(t, m.Run("agentflow launch t-1 --env CLAUDE_CODE_TMPDIR="), 1, "mkdir '/tmp/claude-501'")
	if n := len(server.Calls()); n != 0 {
		t.Errorf("the model got %d requests", n)
	}
}

func TestOnlyClaudeMayListTheSharedTemporaryFolder(t *testing.T) {
	t.Parallel()
	m := New(t, "agentflow.yaml", "provider: claude\n", "/private/tmp/users-file", "private")
	server := m.WithModel("claude", modeltest.Shell("ls /tmp/; cat /tmp/users-file"), modeltest.Say("started"))
	ends(t, m.Run("agentflow launch --prompt go"), 0, "started")
	if !server.Received("users-file: Operation not permitted") {
		t.Errorf("the agent's shell gave %q", server.Last().Result(0))
	}
	ends(t, m.Run("agentflow launch -- ls /tmp/"), 2, "Operation not permitted")
	m.EditProfiles("file-read-metadata file-read-data", "file-read-metadata")
	ends(t, m.Run("agentflow launch --prompt go"), 1, "/private/tmp: Operation not permitted")
}

func TestCodexNeedsEachPartOfThePreferencesService(t *testing.T) {
	t.Parallel()
	m := New(t, "agentflow.yaml", "provider: codex\n")
	m.WithModel("codex", modeltest.Say("started"))
	ends(t, m.Run("agentflow launch --prompt go"), 0, "started")
	for _, filter := range []string{
		`global-name "com.apple.cfprefsd.agent`, `local-name "com.apple.cfprefsd.agent`, "com.apple.cfprefsd.daemon", "apple.cfprefs.", "com.openai.codex",
	} {
		m.EditProfiles(filter+`"`, filter+`-not"`)
		ends(t, m.Run("agentflow launch --prompt go"), 1, "Failed to synchronize managed preferences")
	}
	m.EditProfiles()
	ends(t, m.Run("agentflow launch -- sh -c 'test -r /dev/seatbelt/mach-lookup/com.apple.cfprefsd.daemon'"), 1)
}

// Each project's tests fail until the worker has copied "fixed" over the file
// "value". The worker runs them in the task's worktree, and the check in its clone.
func TestAProjectsOwnTestsRunInATaskAndItsChecks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		manifest, command, passed string
		files                     []string
	}{
		"git": {"", "git status --short | grep src/ || git log --oneline | grep t-1", " M src/value", nil},
		"go": {"toolchains: [go]\n", "go test ./...", "ok  \texample.test/app", []string{
			"go.mod", "module example.test/app\n\ngo 1.26\n",
			"a_test.go", `package app
import ("os"; "testing")
func TestValue(t *testing.T) {
	if v, _ := os.ReadFile("src/value"); string(v) != "fixed\n" { t.Fatal(string(v)) }
}`,
		}},
		"npm": {"toolchains: [node]\n", "npm test", "# pass 1", []string{
			"package.json", `{"name": "app", "scripts": {"test": "node --test --test-reporter=tap"}}`,
			"a.test.js", `require("node:test")("value", () => require("node:assert").equal(require("node:child_process").execFileSync("cat", ["src/value"]) + "", "fixed\n"))`,
		}},
		"pytest": {"toolchains: [python]\n", "python3 -m pytest -q", "1 passed", []string{
			"test_a.py", "def test_value():\n    assert open('src/value').read() == 'fixed\\n'\n",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := New(t, append(c.files, "src/value", "broken\n", "tests.sh", c.command+"\n",
				"agentflow.yaml", c.manifest+"write: [src/]\nchecks: sh tests.sh\n"+
					"command: [sh, -ec, 'if sh tests.sh; then exit 9; fi; echo fixed >src/value; sh tests.sh; agentflow report done']\n")...)
			m.AddTasks("t-1")
			r := m.Run("agentflow launch t-1")
			ends(t, r, 0, c.passed, "t-1 done")
			if strings.Contains(r.Output(), "not permitted") {
				t.Errorf("a tool complains:\n%s", r.Output())
			}
			done(t, m, "t-1", "src/value")
		})
	}
}

// A tool looks for its settings in each folder above the worktree, and those are hidden.
func TestPytestNeedsToLearnThatAFileIsMissing(t *testing.T) {
	t.Parallel()
	m := New(t, "agentflow.yaml", "toolchains: [python]\ncommand: [python3, -m, pytest]\n", "test_a.py", "def test_a(): pass\n")
	m.AddTasks("t-1")
	m.EditProfiles("(deny file-read* ", "(deny file-test-existence file-read* ", "(allow file-read* ", "(allow file-test-existence file-read* ",
		"(allow file-read-metadata", "(allow file-test-existence file-read-metadata")
	ends(t, m.Run("agentflow launch t-1"), 1, "PermissionError", "/pytest.ini")
}

// The worktree lies under HOME, and this workspace is a sub-folder of its repository.
func TestSettingsAboveTheWorkspaceSeemAbsentWhereMacOSCanSaySo(t *testing.T) {
	t.Parallel()
	const manifest = "toolchains: [python]\nwrite: [a]\nchecks: python3 -m pytest\ncommand: [sh, -ec, 'python3 -m pytest; date +%N >a']\n"
	m := New(t, Home+"/setup.cfg", "", "pyproject.toml", "[tool.ruff]\n", "secret", "private",
		"svc/agentflow.yaml", manifest, "svc/test_a.py", "def test_a(): pass\n")
	m.AddTasks("t-1", "t-2", "t-3")
	m.SetRelease("27.0")
	ends(t, m.Run("cd svc; agentflow launch t-1"), 0, "1 passed", "t-1 done")
	ends(t, m.Run("cd svc; agentflow launch -- cat ../secret"), 1, "No such file or directory")
	ends(t, m.Run("cd svc; agentflow launch --read ../secret -- cat ../secret"), 0, "private")

	m.SetRelease("14.0")
	ends(t, m.Run("cd svc; agentflow launch t-2"), 1, "PermissionError", "denied: read ../pyproject.toml", "/pyproject.toml")
	ends(t, m.Run("cd svc; agentflow launch t-3 --read ../pyproject.toml --read ~/setup.cfg"), 0, "t-3 done")
}

func TestGitStatusFindsANewFileInASubFoldersWorktree(t *testing.T) {
	t.Parallel()
	m := New(t, "outside", "private", "apps/svc/src/a", "",
		"apps/svc/agentflow.yaml", "write: [src/]\nchecks: 'true'\ncommand: [sh, -c, 'touch src/new; git status --short | grep new && ! cat ../../outside']\n")
	m.AddTasks("t-1", "t-2")
	ends(t, m.Run("cd apps/svc; agentflow launch t-1"), 0, "?? src/new", "outside: Operation not permitted")
	m.EditProfiles("file-read-metadata file-read-data", "file-read-metadata")
	ends(t, m.Run("cd apps/svc; agentflow launch t-2"), 1, "could not open directory")
}

func TestABorrowedFolderCannotBeMovedIntoTheCommit(t *testing.T) {
	t.Parallel()
	m := New(t, ".gitignore", "/tools/node_modules\n", "package.json", "{}", "tools/package.json", "{}", "other/a", "",
		"agentflow.yaml", "toolchains: [node]\nwrite: [.]\nscratch: [tools/node_modules/]\nchecks: 'true'\n"+
			"command: [sh, -c, 'mv tools moved; mv other renamed']\n")
	m.AddTasks("t-1")
	m.Write("tools/node_modules/dep/index.js", "")
	ends(t, m.Run("agentflow launch t-1"), 0, "cannot move 'tools'")
	done(t, m, "t-1", "renamed/a")
}

func TestOutputAndPackagesThatTheCheckoutHasAreScratchOnlyInAWorktree(t *testing.T) {
	t.Parallel()
	m := New(t, ".gitignore", "coverage\nnode_modules\n", "package.json", "{}", Home+"/.npmrc", "registry=http://registry.test/\n",
		"write.sh", "mkdir -p coverage; for f in coverage/report node_modules/dep/index.js; do echo worker >$f; done; touch a\n",
		"agentflow.yaml", "toolchains: [node]\npackages: [node]\nwrite: [a]\ncommand: [sh, -e, write.sh]\nchecks: grep user node_modules/dep/index.js\n")
	m.AddTasks("t-1")
	m.Write("coverage/report", "user\n", "node_modules/dep/index.js", "user\n")
	ends(t, m.Run("agentflow trust --yes; agentflow launch t-1"), 0)
	done(t, m, "t-1", "a")
	ends(t, m.Run("agentflow launch -- sh write.sh"), 0, "coverage/report: Operation not permitted", "index.js: Operation not permitted")
	if got := m.Must("cat coverage/report node_modules/dep/index.js"); got != "user\nuser" {
		t.Errorf("the user's files hold %q", got)
	}
}

func TestTheDemoPasses(t *testing.T) {
	t.Parallel()
	m := New(t)
	m.Mount(Home+"/examples", filepath.Join(testenv.ModuleRoot(), "examples"))
	ends(t, m.Run("~/examples/demo.sh"), 0, "read an SSH key", "DENIED: Operation not permitted", "The demo passed")
}
