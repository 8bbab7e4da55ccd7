package inplace

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentflow/internal/git"
	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/internal/workspace"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

type testRun struct {
	*Backup
	t                *testing.T
	root, state, dir string
	boundary         workspace.Boundary
	limit            BackupLimit
}

// begin makes a workspace with a script, and backs up its folder w.
func begin(t *testing.T, limit BackupLimit, script string) *testRun {
	top := treetest.New(t, treetest.Tree{"p/w/": "", "state/": ""})
	r := &testRun{t: t, root: top + "/p", state: top + "/state", limit: limit}
	r.boundary = workspace.Boundary{Survey: &workspace.Survey{Root: r.root}, Write: []string{"w"}}
	r.sh(script)
	r.again()
	return r
}

// again starts another run in the same workspace.
func (r *testRun) again() {
	r.t.Helper()
	r.dir = run.Dir(r.state, runid.New())
	check(r.t, os.MkdirAll(r.dir, 0o700))
	repo, err := git.Discover(r.root)
	check(r.t, err)
	r.Backup, err = NewBackup(r.t.Context(), BackupRequest{
		StateDir: r.state, RunDir: r.dir, Boundary: r.boundary, Before: r.snapshot(), Repo: repo, Limit: r.limit,
	})
	check(r.t, err)
	r.t.Cleanup(r.Close)
}

func (r *testRun) sh(script string) {
	r.t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = r.root
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example")
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v", out, err)
	}
}

func (r *testRun) snapshot() *workspace.Snapshot {
	s, err := r.boundary.Snapshot()
	check(r.t, err)
	return s
}

func (r *testRun) work(script string) (lost []string) {
	r.sh(script)
	_, lost, err := r.Seal(r.t.Context(), r.snapshot())
	check(r.t, err)
	return lost
}

// restore returns why files were left.
func (r *testRun) restore() (left []string) {
	report, err := Restore(r.t.Context(), r.state, r.dir, nil)
	check(r.t, err)
	for _, f := range report.Findings {
		left = append(left, f.Path+strings.TrimPrefix(f.Problem, "was left as it is"))
	}
	return left
}

// tree describes every name beneath dir, with its mode and content.
func tree(t *testing.T, dir string) string {
	var all []string
	check(t, filepath.WalkDir(dir, func(p string, d fs.DirEntry, err error) error {
		check(t, err)
		info, err := d.Info()
		content, _ := os.Readlink(p)
		if d.Type().IsRegular() {
			data, _ := os.ReadFile(p)
			content = string(data)
		}
		all = append(all, fmt.Sprintf("%q %v %q", p[len(dir):], info.Mode(), content))
		return err
	}))
	return strings.Join(all, "\n")
}

var roomy = BackupLimit{Files: 100, Bytes: 1 << 20}

func TestEveryKindOfChangeIsUndone(t *testing.T) {
	const files = "cd w; mkdir -p d/e empty; chmod 700 d; echo 1 > f; echo 2 > d/e/g; echo 3 > x; chmod 755 x; ln -s f link; mkdir ../outside"
	for _, script := range []string{
		"echo new > w/f; chmod 600 w/x; mkdir -p w/n/m; echo new > w/n/m/o; chmod 500 w/n/m",
		"rm -r w", "mv w/d w/moved; chmod 700 w", "rm w/f; mkdir w/f; echo new > w/f/g", "rm -r w/d; echo new > w/d",
		"rm w/link; echo new > w/link; rm w/x; ln -s f w/x",
		"rm -r w/d; ln -s ../outside w/d", "rm w/f; ln -s ../outside/f w/f",
	} {
		t.Run(script, func(t *testing.T) {
			r := begin(t, roomy, files)
			before := tree(t, r.root)
			equal(t, r.work(script), "[]")
			for range 2 {
				equal(t, r.restore(), "[]")
				equal(t, tree(t, r.root), before)
			}
		})
	}
}

func TestLaterChangesStay(t *testing.T) {
	r := begin(t, roomy, "mkdir w/d outside; for f in a b c d/f; do echo old > w/$f; done")
	r.work("echo new > w/a; echo new > w/b; rm w/c w/d/f; mkdir w/n; echo new > w/n/f")
	r.sh("echo mine > w/a; rm w/b; echo mine > w/c; rmdir w/d; ln -s ../outside w/d; echo mine > w/n/f")
	mine := tree(t, r.root)
	equal(t, strings.Join(r.restore(), "; "), "w/n/f: it was changed after the run; w/a: it was changed after the run; "+
		"w/b: it was deleted after the run; w/c: it was changed after the run; w/d/f: w/d is not a folder")
	equal(t, tree(t, r.root), mine)
}

func TestOnlyWhatIsKnownToPrecedeTheDeathIsUndone(t *testing.T) {
	for ended, left := range map[time.Time]string{time.Now().Add(time.Hour): "[]", {}: "[w/a: it was changed after the run]"} {
		r := begin(t, roomy, "echo old > w/a")
		r.Close()
		r.sh("sleep 0.05; echo new > w/a") // File times are coarse.
		tidyErr, err := Recover(r.dir, ended, func() error { return nil })
		check(t, tidyErr)
		check(t, err)
		equal(t, r.restore(), left)
	}
}

func TestWhatIsReplacedIsKept(t *testing.T) {
	r := begin(t, roomy, "echo old > w/a")
	r.work("echo new > w/a; echo made > w/b")
	// While it cannot be kept, it is not replaced.
	check(t, os.WriteFile(r.dir+"/replaced", nil, 0o600))
	worked := tree(t, r.root)
	equal(t, len(r.restore()), "2")
	equal(t, tree(t, r.root), worked)
	check(t, os.Remove(r.dir+"/replaced"))
	equal(t, r.restore(), "[]")
	r.sh("grep -x new " + r.dir + "/replaced/w/a; grep -x made " + r.dir + "/replaced/w/b; grep -x old w/a")
}

func TestTheBound(t *testing.T) {
	r := begin(t, BackupLimit{Files: 4, Bytes: 12}, "mkdir w/vendor; echo 1 > w/a; echo 1 > w/twin; echo 22 > w/b; echo 333 > w/c; echo 4444 > w/d; echo > w/vendor/e")
	equal(t, r.NotCopied, "[w/d w/vendor/e]")
	equal(t, r.work("rm w/a w/twin; echo new > w/d"), "[w/d]")
	kept, err := os.ReadDir(backupDir(r.dir))
	check(t, err)
	equal(t, len(kept), "2") // The ledger, and one copy for the twins.
	equal(t, r.restore(), "[w/d: no copy of it could be kept]")
	r.sh("cmp w/a w/twin; grep -x new w/d")
}

func TestADamagedCopyIsNotUsed(t *testing.T) {
	r := begin(t, roomy, "echo old > w/a")
	r.work("echo new > w/a")
	check(t, os.WriteFile(filepath.Join(backupDir(r.dir), r.ledger.Before["w/a"].Sum), nil, 0o600))
	worked := tree(t, r.root)
	equal(t, r.restore(), "[w/a: its copy is damaged]")
	equal(t, tree(t, r.root), worked)
}

func TestSmallAndLargeCopiesSurviveTheLauncher(t *testing.T) {
	r := begin(t, roomy, fmt.Sprintf("echo old > w/small; : > w/empty; echo same > w/same; seq %d > w/large", maxPacked))
	before := tree(t, r.root)
	r.sh("echo new | tee w/small w/empty w/large")
	r.Close()
	_, err := Recover(r.dir, time.Now().Add(time.Minute), func() error { return nil })
	check(t, err)
	check(t, TakeCopies(t.Context(), r.dir))
	left, err := os.ReadDir(backupDir(r.dir))
	check(t, err)
	equal(t, len(left), "4") // Three copies and the ledger.
	equal(t, r.restore(), "[]")
	equal(t, tree(t, r.root), before)
}

func TestAPackThatWasCutShortIsNotUsed(t *testing.T) {
	r := begin(t, roomy, "echo old > w/a")
	r.sh("for pack in " + storeDir(r.state, r.root) + "/pack-*; do echo > $pack; done")
	r.work("echo new > w/a")
	equal(t, r.restore(), "[w/a: its copy is damaged]")
}

func TestARestoreThatWasKilledBetweenTwoRenamesGoesOn(t *testing.T) {
	r := begin(t, roomy, "echo old > w/a")
	r.work("echo new > w/a")
	r.sh("mkdir -p " + r.dir + "/replaced/w; mv w/a " + r.dir + "/replaced/w/a")
	equal(t, r.restore(), "[]")
	r.sh("grep -x old w/a; grep -x new " + r.dir + "/replaced/w/a")
}

func TestWhatWasLockedIsRestored(t *testing.T) {
	r := begin(t, roomy, "mkdir w/d; for f in same edited d/f; do echo old > w/$f; done")
	treetest.Unprivileged(t, filepath.Dir(r.root))
	r.again()
	before, snapshot := tree(t, r.root), r.snapshot()
	treetest.Tree{"w/edited": "new", "w/made": "new", "w/d/f": "new", "w/n/f": "new"}.Write(t, r.root)
	for _, rel := range []string{"same", "edited", "made", "d/f", "n/f", "d", "n", ""} {
		check(t, os.Chmod(r.root+"/w/"+rel, 0))
	}
	swept, err := snapshot.Sweep(nil)
	check(t, err)
	_, lost, err := r.Seal(t.Context(), swept.After)
	check(t, err)
	equal(t, lost, "[]")
	equal(t, r.restore(), "[]")
	equal(t, tree(t, r.root), before)
}

// A folder in the way of the ledger's temporary file fails the write as a full disk does.
func TestRestoreSealsWhatTheLauncherCouldNot(t *testing.T) {
	r := begin(t, roomy, "echo old | tee w/a w/b w/c")
	r.sh("echo new > w/a; rm w/b; mkdir -p " + r.dir + "/undo/ledger.new/x")
	if changed, _, err := r.Seal(t.Context(), r.snapshot()); !changed || err == nil {
		t.Fatalf("got %v, %v", changed, err)
	}
	_, err := Restore(t.Context(), r.state, r.dir, nil)
	treetest.WantFinding(t, err, "restore-unavailable", "cannot be recorded")
	r.sh("rm -r " + r.dir + "/undo/ledger.new; sleep 0.05; echo mine > w/c") // File times are coarse.
	equal(t, r.restore(), "[w/c: it was changed after the run]")
	r.sh("grep -x old w/a; grep -x old w/b; grep -x mine w/c")
}
