package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/quarantine"
	"agentflow/launcher/internal/session"
)

// leftBehind describes a control file that a killed launcher could not sweep.
const leftBehind = "appeared during an earlier run whose launcher died"

const checkYourChange = "make sure that it holds only your own change"

// sweep moves the control files that are new since before to quarantine, so that no
// program on the host obeys them. origin says when they appeared.
func sweep(s *session.Session, root string, before *workspace.Snapshot, origin string) (workspace.Sweep, error) {
	swept, err := before.Sweep(sweeper{s, root, origin}.moveAside)
	for i, rel := range swept.Removed {
		swept.Removed[i] = shorten(rel)
	}
	for _, rel := range swept.Altered {
		s.Report(finding.Finding{
			Code: finding.ControlFileChanged, Path: rel, Next: checkYourChange,
			Problem: "was changed during the run; a file that is replaced from outside the sandbox is no longer protected from the worker",
		})
	}
	if err != nil {
		err = errors.Join(errors.New("the sweep for control files is incomplete, so run no tool in "+root), err)
	}
	return swept, err
}

// A sweeper takes the control files out of one folder.
type sweeper struct {
	s            *session.Session
	root, origin string
}

// moveAside puts one control file into quarantine, and reports it. If quarantine cannot hold the
// file, it is renamed where it is.
func (w sweeper) moveAside(rel string) error {
	source, id := filepath.Join(w.root, rel), w.s.Journal.ID
	f := finding.Finding{
		Code: finding.ControlFileCreated, Path: shorten(rel),
		Problem: w.origin + ", and programs on the host would execute it or take instructions from it",
	}
	info, err := os.Lstat(source)
	tooDeep := err == nil && info.IsDir() && workspace.TooDeep(w.root, rel)
	if tooDeep {
		f.Problem = w.origin + ", and its path is too long for it to be searched for control files"
	}
	maskIfPrivate(w.s, source)
	kept, err := quarantine.In(w.s.StateDir).Keep(source, quarantine.Reason{
		Code: f.Code, Problem: f.Problem, Workspace: w.root, Path: w.s.Secrets.Known.Redact(rel), Run: id, Removing: true,
	})
	// Sweep unlocks a file that may not be renamed, and calls again. A copy that is denied stays so.
	if _, renaming := errors.AsType[*os.LinkError](err); renaming && errors.Is(err, fs.ErrPermission) {
		return err
	}
	where := "in quarantine at " + kept
	if err != nil {
		renamed, renameErr := workspace.Disable(w.root, rel, quarantine.DisabledSuffix(id))
		if renameErr != nil {
			return renameErr
		}
		f.Problem += "; quarantine could not take it: " + ui.FirstLine(err.Error())
		where = "at " + shorten(filepath.Join(w.root, renamed))
		// A worktree or a copy is removed after a complete sweep, and the file would go with it.
		if w.live() {
			err = workspace.ErrDisabled
		}
	}
	f.Next = "it is now " + where + "; if you want it, read it and take it from there"
	if w.live() && !tooDeep {
		f.Next = fmt.Sprintf("it is now %s; if it is yours, read it, and put it back with: agentflow runs restore %s --put-back %s", where, id, ui.Word(rel))
	}
	w.s.Report(f)
	return err
}

// live reports whether the folder is the user's own. Every other is in the state folder.
func (w sweeper) live() bool {
	stateDir, err := fsutil.Real(w.s.StateDir)
	return err != nil || !fsutil.Within(stateDir, w.root) && !fsutil.Within(w.s.StateDir, w.root)
}

// shorten leaves out the middle of a path that is too long to be read.
func shorten(p string) string {
	const end = 200
	if len(p) <= 2*end {
		return p
	}
	return strings.ToValidUTF8(p[:end]+"…"+p[len(p)-end:], "")
}

// newScope describes the paths that are about to be written, for at most the time
// longest. before holds the control files that are there already.
func newScope(b workspace.Boundary, longest time.Duration, before ...*workspace.Snapshot) run.SweepScope {
	var control []string
	for _, snapshot := range before {
		snapshot.Forget(func(rel string) bool {
			control = append(control, rel)
			return true
		})
	}
	return run.SweepScope{
		Root: run.PathList(b.Root), Write: run.JoinPaths(b.Write), Scratch: run.JoinPaths(b.Scratch), Hidden: run.JoinPaths(b.Hidden),
		Protected: run.JoinPaths(b.Protected), Requested: run.JoinPaths(b.Requested), Control: run.JoinPaths(control),
		Since: time.Now().Add(-workspace.ClockLag), Until: time.Now().Add(longest + time.Minute),
	}
}

// boundaryOf is the reverse of newScope.
func boundaryOf(scope run.SweepScope) workspace.Boundary {
	return workspace.Boundary{
		Survey: &workspace.Survey{Root: string(scope.Root), Hidden: scope.Hidden.Split(), Protected: scope.Protected.Split()},
		Write:  scope.Write.Split(), Scratch: scope.Scratch.Split(), Requested: scope.Requested.Split(),
	}
}
