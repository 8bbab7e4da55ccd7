package launcher

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/finding"
	"agentflow/internal/fsutil"
	"agentflow/internal/record"
	"agentflow/internal/workspace"
	"agentflow/preflight"
)

// A launcher that is killed cannot sweep. The next launch does it instead, so
// that a dead worker's control files are not taken for the project's own.

const leftBehind = "appeared during an earlier run whose launcher died"

// sweepWorktree needs no record of that run: whatever Git does not know is new.
func (l *launch) sweepWorktree() error {
	all := workspace.Boundary{Survey: &workspace.Survey{Root: l.tree.Dir}, Write: []string{"."}}
	snapshot, _ := all.Snapshot() // The sweep walks again, and reports what it cannot read.
	snapshot.Forget(func(rel string) bool {
		return l.tree.Committed(rel) || fsutil.WithinAny(l.tree.Submodules, rel) || rel == ".git" && l.tree.Dir == l.tree.Top
	})
	_, err := l.sweep(l.tree.Dir, snapshot, leftBehind)
	return err
}

// An owedSweep is what another launch needs to sweep after a run in place.
type owedSweep struct {
	Write   pathList `json:"write"`
	Skipped pathList `json:"skipped"`
	// Control lists the control files that were there before the run.
	Control pathList `json:"control"`
	// Until is when the worker was certainly dead.
	Until time.Time `json:"until"`
}

// A pathList is paths joined by NUL. As bytes, they survive JSON whatever their encoding.
type pathList []byte

func joinPaths(paths []string) pathList { return pathList(strings.Join(paths, "\x00")) }

func (p pathList) split() []string {
	return slices.DeleteFunc(strings.Split(string(p), "\x00"), func(rel string) bool { return rel == "" })
}

func sweepTopic(root string) string { return fmt.Sprintf("sweep-%x", sha256.Sum256([]byte(root))) }

// oweSweep returns the function to call once the sweep is done.
func (l *launch) oweSweep(before *workspace.Snapshot) (func() error, error) {
	if l.tree != nil || len(l.place.Write) == 0 {
		return func() error { return nil }, nil
	}
	var control []string
	before.Forget(func(rel string) bool {
		control = append(control, rel)
		return true
	})
	return l.record.Owe(sweepTopic(l.place.Root), owedSweep{
		Write: joinPaths(l.place.Write), Skipped: joinPaths(slices.Concat(l.place.Hidden, l.place.Scratch)),
		Control: joinPaths(control), Until: time.Now().Add(l.job.Deadline + time.Minute),
	})
}

// inheritSweeps returns the project as it is once they are done: a planted .git
// or manifest may have changed what was found the first time.
func (l *launch) inheritSweeps(project *preflight.Project) (*preflight.Project, error) {
	root, inherited := project.Workspace(), false
	err := record.Inherit(l.stateDir, sweepTopic(root), func(owed owedSweep) error {
		inherited = true
		return l.sweepInPlace(root, owed)
	})
	if err != nil || !inherited {
		return project, err
	}
	return preflight.Open(l.Request)
}

func (l *launch) sweepInPlace(root string, owed owedSweep) error {
	boundary := workspace.Boundary{Survey: &workspace.Survey{Root: root, Hidden: owed.Skipped.split()}, Write: owed.Write.split()}
	snapshot, _ := boundary.Snapshot() // The sweep walks again, and reports what it cannot read.
	known := owed.Control.split()
	snapshot.Forget(func(rel string) bool {
		if slices.Contains(known, rel) {
			return true
		}
		// No worker can set this time. A later one shows a person's hand, as
		// in a repository made since, which must not be taken away.
		info, err := os.Lstat(filepath.Join(root, rel))
		if err != nil || fsutil.StampOf(info).Changed <= owed.Until.UnixNano() {
			return false
		}
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Code: "control-file-changed", Path: rel, Problem: "is new since a run whose launcher died, and was changed after that run",
			Next: "make sure that it holds only your own change",
		})
		return true
	})
	_, err := l.sweep(root, snapshot, leftBehind)
	return err
}
