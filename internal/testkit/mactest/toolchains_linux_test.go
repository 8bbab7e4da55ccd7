//go:build integration

package mactest

import "testing"

func TestAnEditableInstallTestsTheWorktreeWithoutMounts(t *testing.T) {
	t.Parallel()
	m := New(t, ".gitignore", ".beads\n.venv\n", "src/app.py", "ANSWER = 41\n", "tests/t.py", "import app\nassert app.ANSWER == 42\n",
		"agentflow.yaml", "toolchains: [python]\nwrite: [src/]\nchecks: cd tests; python t.py\n"+
			"command: [sh, -ec, 'echo ANSWER = 40 + 2 >src/app.py; cd tests; python t.py']\n")
	m.Must(`python3 -m venv --without-pip .venv; echo "$PWD/src" >"$(echo .venv/lib/*/site-packages)/app.pth"`)
	m.AddTasks("t-1")
	ends(t, m.Run("agentflow launch t-1"), 0, "t-1 done")
}
