package workdir

import (
	"errors"
	"path/filepath"
	"time"

	"agentflow/internal/base/finding"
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
	swept, err := before.Sweep(func(rel string) error {
		f := finding.Finding{Code: finding.ControlFileCreated, Path: rel, Problem: origin + ", and programs on the host would execute it or take instructions from it"}
		kept, err := quarantine.In(s.StateDir).Keep(filepath.Join(root, rel), quarantine.Reason{
			Code: f.Code, Problem: f.Problem, Workspace: root, Path: rel, Run: s.Journal.ID, Removing: true,
		})
		f.Next = "if you want it, read it and take it from quarantine at " + kept
		if err != nil {
			f.Next = "it was removed, and no copy could be kept"
		}
		s.Report(f)
		return err
	})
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
