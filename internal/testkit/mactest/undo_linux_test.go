//go:build integration

package mactest

import "testing"

func TestARunThatEndedWellIsUndoneFromGitAndFromCopies(t *testing.T) {
	t.Parallel()
	m := New(t, "src/committed", "one\n")
	m.Must("git init -q; git add src; git -c user.name=t -c user.email=t@example commit -qm work; echo two >src/draft")
	ends(t, m.Run("agentflow launch --write src -- sh -c 'rm src/committed; echo mine >src/CLAUDE.md; echo new >src/draft; chmod 000 src/draft'"), 0, "--put-back src/CLAUDE.md")
	wantGone(t, m, "src/CLAUDE.md")
	m.Must("rm -rf .git; agentflow runs restore; agentflow runs restore --put-back src/CLAUDE.md")
	if got := m.Must("cat src/committed src/draft src/CLAUDE.md"); got != "one\ntwo\nmine" {
		t.Errorf("got %q", got)
	}
}

func TestATreeBeyondTheMacsPathMaxIsSwept(t *testing.T) {
	t.Parallel()
	m := New(t, "src/keep", "", "deep.sh", `cd src; name=$(printf %0200d 0); for n in 1 2 3 4 5 6; do mkdir $name; cd $name; done; touch .mcp.json`)
	ends(t, m.Run("agentflow launch --write src -- sh -e deep.sh"), 0, "its path is too long")
	if left := m.Must("find src -name .mcp.json"); left != "" {
		t.Errorf("left: %s", left)
	}
	m.Must("sh -e -c 'rm -r src/0*; . ./deep.sh'")
	if seen := m.Must("agentflow launch --write src -- sh -c 'ls src/keep; find src -name .mcp.json 2>/dev/null || true'"); seen != "src/keep" {
		t.Errorf("the worker saw %q", seen)
	}
}

func TestALargeIgnoredResultIsKept(t *testing.T) {
	t.Parallel()
	m := New(t, ".gitignore", "*.bin\n.beads\n", "src/keep", "", "agentflow.yaml",
		"command: echo new >src/keep; dd if=/dev/zero of=src/model.bin bs=1 count=1 seek=40000000\nwrite: [src/]\nchecks: test ! -e src/model.bin\n")
	m.AddTasks("app-1")
	ends(t, m.Run("agentflow launch app-1"), 0, "ignored-removed")
	m.Must("test -s ~/.local/state/agentflow/runs/*/ignored/src/model.bin")
}
