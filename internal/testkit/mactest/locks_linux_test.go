//go:build integration

package mactest

import (
	"os"
	"strings"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/modeltest"
)

// locks are the commands by which a worker keeps files from being removed.
var locks = map[string]string{"flag": "chflags uchg", "ACL": "chmod +a 'everyone deny delete'"}

// eachLock gives the test a Mac on which "lock FILE..." is one of those commands.
func eachLock(t *testing.T, test func(t *testing.T, m *Mac)) {
	for name, command := range locks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := New(t, "/usr/bin/lock", "#!/bin/sh\nexec "+command+` "$@"`+"\n", "src/keep", "old\n")
			// The control: a locked file survives a plain removal.
			ends(t, m.Run("touch ~/control; lock ~/control; rm -f ~/control"), 1, "cannot remove")
			test(t, m)
		})
	}
}

func wantGone(t *testing.T, m *Mac, paths ...string) {
	t.Helper()
	for _, p := range paths {
		if fsutil.Exists(m.Host(p)) {
			t.Errorf("%s is left", p)
		}
	}
}

func wantNoPrivateFolder(t *testing.T, m *Mac) {
	t.Helper()
	if left := m.Must("find /private/tmp ~/.local/state -maxdepth 4 -name 'agentflow-*' -o -name agent"); left != "" {
		t.Errorf("left: %s", left)
	}
}

func TestALockedControlFileIsSwept(t *testing.T) {
	eachLock(t, func(t *testing.T, m *Mac) {
		m.Write("src/users", "", "src/sub/old", "")
		m.Must("lock src/users; chmod +a 'everyone deny delete' src/sub")
		r := m.Run(`agentflow launch --write src -- sh -ec 'cd src; mkdir -p .claude/hooks; touch .claude/hooks/run sub/.mcp.json; mkfifo sub/pipe
			touch setid; chmod u+s setid; ln -s users CLAUDE.md
			lock .claude/hooks/run .claude/hooks .claude sub/.mcp.json setid; chflags uchg sub .'`)
		if !strings.Contains(r.Stderr, "control-file-created") || strings.Contains(r.Stderr, "incomplete") {
			t.Errorf("got %s", r.Output())
		}
		wantGone(t, m, "src/.claude", "src/sub/.mcp.json", "src/sub/pipe", "src/CLAUDE.md")
		m.Must("test ! -u src/setid")
		// The user's own locks were not in the way, though a link led to one.
		ends(t, m.Run("rm -f src/users"), 1, "cannot remove")
		ends(t, m.Run("mv src/sub src/moved"), 1, "Permission denied")
	})
}

func TestLockedTemporaryFilesAreRemoved(t *testing.T) {
	eachLock(t, func(t *testing.T, m *Mac) {
		m.Write("one", "", "agentflow.yaml", "command: [sh, -e, work.sh]\nwrite: [src/, one, empty/]\nscratch: [target/, src/a/cache]\n", "work.sh", `
			mkdir -p src/a/cache ~/dir
			touch one.tmp target/file src/a/cache/file ~/dir/file $TMPDIR/file
			lock one.tmp target/file target src/a/cache/file src/a/cache src/a empty ~/dir/file ~/dir ~ $TMPDIR/file`)
		ends(t, m.Run("agentflow launch --in-place"), 1, "write-discarded")
		wantGone(t, m, "one.tmp", "target", "src/a/cache", "empty")
		wantNoPrivateFolder(t, m)
	})
}

func TestALockedStateFolderOfAnAgentIsRemoved(t *testing.T) {
	t.Parallel()
	m := New(t, "src/keep", "", "agentflow.yaml", "provider: claude\nwrite: [src/]\n")
	m.WithModel("claude", modeltest.Shell(`cd "$CLAUDE_CONFIG_DIR" && mkdir dir && touch dir/file && chflags uchg dir/file dir &&
		! rm -f dir/file && pwd >`+Project+"/src/state"), modeltest.Say("done"))
	ends(t, m.Run("agentflow launch --in-place --prompt work"), 0)
	wantGone(t, m, m.Must("grep /agent src/state"))
	wantNoPrivateFolder(t, m)
}

func TestRestoreGetsPastLocks(t *testing.T) {
	eachLock(t, func(t *testing.T, m *Mac) {
		m.Write("src/sub/deleted", "old\n")
		ends(t, m.Run(`agentflow launch --write src -- sh -ec 'cd src; echo new >keep; mkdir made; touch made/file later; rm sub/deleted
			lock keep made/file made sub .; exit 1'`), 1)
		m.Must("lock src/later")
		ends(t, m.Run("agentflow runs restore"), 1, "2 restored, 1 removed, 1 left", "src/later")
		wantGone(t, m, "src/made")
		if got := m.Must("cat src/keep src/sub/deleted src/later"); got != "old\nold" {
			t.Errorf("got %q", got)
		}
	})
}

// lockingTask locks its work, an ignored file, an injected input and the folders above them.
const lockingTask = `echo new >src/keep; mkdir -p src/made target; touch src/made/file src/made/noise.log target/file
lock src/keep src/made/file src/made/noise.log src/made target/file target notes/input notes src .
`

func newLockingTask(m *Mac, more string) {
	m.Write(".gitignore", "*.log\ntarget\n.beads\n", "work.sh", lockingTask+more, "agentflow.yaml",
		"command: [sh, -e, work.sh]\nwrite: [.]\nscratch: [target/]\ninputs: [notes/input]\nchecks: ['touch src/checked; lock src/checked src .']\n")
	m.AddTasks("app-1")
	m.Write("notes/input", "not committed")
}

func TestALockedWorktreeIsRetired(t *testing.T) {
	eachLock(t, func(t *testing.T, m *Mac) {
		newLockingTask(m, "")
		r := m.Run("agentflow launch app-1")
		ends(t, r, 0, "ignored-removed")
		if strings.Contains(r.Output(), "worktree-failed") || strings.Contains(r.Output(), "incomplete") {
			t.Errorf("got %s", r.Output())
		}
		wantNoPrivateFolder(t, m)
		m.Must("cd ~/.local/state/agentflow/worktrees/*/app-1; lock src/keep src")
		m.Must("agentflow worktree retire app-1 --keep-branch; test ! -e ~/.local/state/agentflow/worktrees/*/app-1")
	})
}

func TestRecoveryGetsPastLocks(t *testing.T) {
	eachLock(t, func(t *testing.T, m *Mac) {
		newLockingTask(m, "chflags nouchg src; touch src/.mcp.json; lock src/.mcp.json src; echo READY; sleep 300\n")
		m.Must(`agentflow launch app-1 >~/log 2>&1 &
			until grep -q READY ~/log; do kill -0 $!; sleep 0.1; done; kill -KILL $!
			until agentflow runs recover >~/recovered 2>&1; grep -q 'control-file-created' ~/recovered; do
				test $((tries += 1)) -lt 100; sleep 0.1
			done`)
		if log, _ := os.ReadFile(m.Host(Home + "/recovered")); strings.Contains(string(log), "-failed") {
			t.Errorf("got %s", log)
		}
		if got := m.Must("git diff --name-only main agentflow/app-1"); got != "src/keep\nsrc/made/file" {
			t.Errorf("committed: %q", got)
		}
		wantNoPrivateFolder(t, m)
		m.Must("agentflow worktree retire app-1 --keep-branch")
	})
}
