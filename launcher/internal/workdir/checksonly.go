package workdir

import (
	"context"
	"fmt"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/session"
)

// OpenForChecks prepares a workspace in which only the checks run. It shows the task's work or,
// with no task, what a new task would start from.
func OpenForChecks(ctx context.Context, s *session.Session, r Request) (Workspace, error) {
	copies, err := copyAssets(r.Job, s.Journal.ID)
	if err != nil {
		return nil, err
	}
	c := common{s: s, request: Request{Job: r.Job}, layout: Layout{Place: r.Job.Place, AssetCopies: copies}}
	var works []task.Work
	if r.Task != nil && r.Job.Repo != nil && !r.InPlace && len(r.Task.Graph.Series.Last.Files) == 0 {
		work, err := branchOf(ctx, r)
		if err != nil {
			return nil, err
		}
		works = []task.Work{work}
	} else if r.Task != nil || r.Job.Repo == nil || r.InPlace {
		s.Say("checking the files in your folder")
		c.mountAssets()
		return &unchanged{inPlace{common: c}}, nil
	}
	if err := s.Journal.Intend(run.Viewing); err != nil {
		return nil, err
	}
	view, err := r.worktrees().OpenView(ctx, checksView(s.Journal.ID), works)
	if err != nil {
		return nil, err
	}
	w := &atCommit{inView: inView{common: c, view: view}, base: view.Tree.Base}
	if len(works) > 0 {
		w.base = works[0].Base
		s.Say(fmt.Sprintf("checking %s, at %.12s", works[0].Branch, view.Tree.Base))
	} else {
		s.Say(fmt.Sprintf("checking your last commit, %.12s, from which a task would start", view.Tree.Base))
	}
	if err = w.completeTree(ctx, view.Tree); err == nil {
		w.injector, err = w.prepareWorktree(ctx, view.Tree)
	}
	if err != nil {
		w.Close(ctx, false)
		return nil, err
	}
	return w, nil
}

// checksView names the view of a run that has no task.
func checksView(runID string) string { return "checks-" + runID }

// branchOf returns the work on the task's branch.
func branchOf(ctx context.Context, r Request) (task.Work, error) {
	series := r.Task.Graph.Series
	series.ID = r.Task.Series()
	states, err := worktree.Current(ctx, r.Job.Workspace, []task.Series{series})
	if err != nil {
		return task.Work{}, err
	}
	work := states[series.ID].Work
	if work.Commit == "" {
		return work, finding.Finding{
			Code: finding.CommitMissing, Problem: fmt.Sprintf("task %s has no work on a branch in this repository", r.Task.ID),
			Next: "launch it first: agentflow launch " + ui.Word(r.Task.ID) + "; if it worked in your folder, add --in-place",
		}
	}
	return r.worktrees().Span(ctx, series.ID, work.Base, work.Commit)
}

// atCommit is a throwaway checkout of a commit, whose work began at base.
type atCommit struct {
	inView
	base string
}

func (w *atCommit) SinceBase(ctx context.Context) ([]string, error) { return w.tree.Since(ctx, w.base) }

func (w *atCommit) Versions(ctx context.Context, rels []string) ([]diff.File, error) {
	files, err := w.tree.Versions(ctx, w.base, rels, w.hidden)
	w.omitHiddenVersions(files)
	return files, err
}

// unchanged is the user's folder as it is.
type unchanged struct{ inPlace }

func (*unchanged) SinceBase(context.Context) ([]string, error) { return nil, nil }
