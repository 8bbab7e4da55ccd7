package workdir

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/verdict"
	"agentflow/sandbox"
)

// sidesDir is the folder in a run's record that holds each side's version of the conflicting files.
const sidesDir = "sides"

// Conflicts describes the conflicts among the dependencies from whose merge a task starts.
type Conflicts struct {
	// InBase are the files that hold markers in the base commit. Unresolved are those that hold markers
	// when the worker starts.
	InBase, Unresolved []string
	// Sides is set if Unresolved is.
	Sides []Side
}

// A Side is one of the merged commits. Dir has its version of the conflicting files, at their paths
// from the workspace.
type Side struct {
	worktree.Side
	Dir string
}

// hidesVersion reports whether a version of a file is hidden from the worker.
func (r Request) hidesVersion(rel string, content func() ([]byte, error)) bool {
	return job.Under(r.Job.Place.Hidden, rel) != "" || r.Job.HidesVersion(rel, content)
}

// sayStart names the unmerged work that a new branch starts from.
func (w *onBranch) sayStart() {
	switch b := w.branch; {
	case b.Reused:
	case b.From != "":
		w.s.Say("starting from " + b.From + ", which is not merged yet")
	case b.Sides() != nil:
		var names []string
		for _, side := range b.Sides() {
			names = append(names, side.Name)
		}
		w.s.Say("starting from the merge of " + ui.Some(names, 5))
	}
}

// showConflicts gives the worker each side of the unresolved conflicts. It refuses conflicts that the
// worker could not resolve. The layout must have the worktree's place.
func (w *onBranch) showConflicts(ctx context.Context) (err error) {
	c := &w.layout.Conflicts
	c.InBase = w.branch.Conflicted()
	if c.Unresolved, err = w.branch.Unresolved(ctx); err != nil || len(c.Unresolved) == 0 {
		return err
	}
	if unwritable := slices.DeleteFunc(slices.Clone(c.Unresolved), w.layout.Place.Writable); len(unwritable) > 0 {
		return w.branch.CannotResolve(unwritable)
	}
	w.s.Say("the worker must resolve conflicts in " + ui.Summarize(c.Unresolved))
	if err := os.MkdirAll(w.sidesPath(), 0o700); err != nil {
		return err
	}
	for _, side := range w.branch.Sides() {
		dir, err := w.branch.WriteSide(ctx, side, filepath.Join(w.sidesPath(), fmt.Sprintf("%.12s", side.Commit)))
		if err != nil {
			return err
		}
		c.Sides = append(c.Sides, Side{side, dir})
	}
	w.layout.Mounts = append(w.layout.Mounts, sandbox.Rule{Path: w.sidesPath(), Access: sandbox.Read})
	return nil
}

func (c *common) sidesPath() string { return filepath.Join(c.s.Journal.Dir, sidesDir) }

// objectToConflicts returns a verdict if the committed work leaves a conflict unresolved, or else nil.
func (w *onBranch) objectToConflicts(ctx context.Context) (*verdict.Verdict, error) {
	unresolved, err := w.branch.Unresolved(ctx)
	if err != nil || len(unresolved) == 0 {
		return nil, err
	}
	return new(verdict.Failed("conflict markers are left in these files", ui.Summarize(unresolved),
		"launch again, or first resolve the conflicts and commit in "+w.branch.Tree.Dir)), nil
}
