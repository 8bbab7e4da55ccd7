// Package change finds what a task changed, for `agentflow diff`.
package change

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/workflow/swept"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/worktree"
)

// A Report is the change of one task, or those of the tasks below it. All of its text is untrusted.
type Report struct {
	Version int      `json:"version"`
	Task    string   `json:"task"`
	Changes []Change `json:"changes"`
	// Unfinished lists the tasks below Task that are not closed, and whose work is therefore left out.
	Unfinished []string `json:"unfinished"`
}

// A Change is one task's work.
type Change struct {
	Task  string `json:"task"`
	Title string `json:"title"`
	// Base and Commit are the commits that were compared. Proved says that a run closed a task on Commit.
	Base   string `json:"base,omitempty"`
	Commit string `json:"commit,omitempty"`
	Proved bool   `json:"proved"`
	// Diff is in the unified format. Files lists every changed file, and Omitted those whose content
	// Diff leaves out.
	Diff    string   `json:"diff"`
	Files   []string `json:"files"`
	Omitted []string `json:"omitted,omitempty"`
	// Findings say why a task below an epic has no diff.
	Findings finding.List `json:"findings,omitempty"`
}

// Read returns the change of the task id. It reads the tracker once, and changes nothing.
func Read(ctx context.Context, p swept.Project, id string) (*Report, error) {
	g, err := p.Tracker().Graph(ctx)
	if err != nil {
		return nil, err
	}
	repo, err := git.Discover(p.Workspace())
	if err != nil {
		return nil, err
	}
	return reader{g, worktree.Store{Repo: repo, StateDir: p.StateDir(), Workspace: p.Workspace()}}.report(ctx, id)
}

type reader struct {
	graph *task.Graph
	// store has no Repo outside Git.
	store worktree.Store
}

func (r reader) report(ctx context.Context, id string) (*Report, error) {
	t, ok := r.graph.Get(id)
	if !ok {
		return nil, finding.Finding{
			Code: finding.TaskNotFound, Problem: fmt.Sprintf("no task has the id %.255q", id), Next: "give a whole id; `agentflow status` lists the tasks",
		}
	}
	report := &Report{Version: 1, Task: id, Unfinished: []string{}}
	descendants, inTree := r.graph.Descendants(id), map[string]bool{id: true}
	for _, child := range descendants {
		inTree[child.ID] = true
	}
	var finished []task.Task
	for _, child := range descendants {
		switch {
		case !r.graph.Writes(child):
		case child.Status != task.Closed:
			report.Unfinished = append(report.Unfinished, child.ID)
		// The change of a series includes its corrections.
		case !child.Amends() || !inTree[child.WritesTo()]:
			finished = append(finished, child)
		}
	}
	slices.SortStableFunc(finished, task.ByRun)
	all := append([]task.Task{t}, finished...)
	series := make([]task.Series, len(all))
	for at, one := range all {
		series[at] = r.graph.Series(one.WritesTo())
	}
	states, err := worktree.Current(ctx, r.store.Workspace, series)
	if err != nil {
		return nil, err
	}
	for at, one := range all {
		c, err := r.change(ctx, one, series[at], states[series[at].ID])
		switch absent := finding.Has(err, finding.WorktreeNotFound) || finding.Has(err, finding.CommitMissing); {
		case err != nil && (!absent || len(finished) == 0):
			return nil, err
		case at > 0 || err == nil:
			c.Findings = finding.From(err)
			report.Changes = append(report.Changes, c)
		}
	}
	return report, nil
}

// change returns all the work on a series' branch, as it is now. For a proved correction or fix, it
// returns only that task's part.
func (r reader) change(ctx context.Context, t task.Task, series task.Series, now worktree.SeriesState) (c Change, err error) {
	c = Change{Task: t.ID, Title: t.Title, Files: []string{}}
	var span git.Range
	switch {
	case now.Missing && now.Ref == "":
		return c, notFetched(series)
	case now.Work.Commit == "":
		return c, r.noBranch(t, series)
	case t.Amends() && t.Proved():
		span, c.Proved = git.Range{Base: series.Before(t), Tip: t.Evidence.Work.Commit}, true
	default:
		c.Proved = now.Work.Same(series.Work)
		if span, err = r.store.WholeWork(ctx, series, now.Work.Commit); err != nil {
			return c, err
		}
	}
	files, known, err := r.store.Diff(ctx, span)
	if err != nil {
		return c, err
	} else if !known {
		return c, notFetched(series)
	}
	d := diff.Write(files)
	c.Base, c.Commit, c.Diff, c.Files, c.Omitted = span.Base, span.Tip, string(d.Text), append(c.Files, d.Paths...), d.Omitted
	return c, nil
}

func notFetched(series task.Series) error {
	return finding.Finding{
		Code: finding.CommitMissing, Problem: "the work of " + series.ID + " is not in this repository",
		Next: "unless it was merged and its branch deleted, fetch it: " + worktree.FetchAdvice(series.ID),
	}
}

// noBranch says why a task has no branch, and where to look instead.
func (r reader) noBranch(t task.Task, series task.Series) error {
	id := ui.Word(t.ID)
	state, _ := t.State()
	var why, next string
	switch subjects := r.graph.Subjects(t); {
	case len(series.Last.Files) > 0:
		why, next = "its work was written straight to the project's folder", "look at these files: "+ui.Summarize(slices.Sorted(maps.Keys(series.Last.Files)))
	case t.Type == task.Epic:
		why, next = "no task below it has finished any work", "see how far they are with: agentflow status "+id
	case !r.graph.Writes(t) && len(subjects) > 0:
		why, next = "it writes no code", "see the work that it is about with: agentflow diff "+ui.Word(subjects[0].ID)
	case !r.graph.Writes(t):
		why, next = "it writes no code", "read it with: bd show "+id
	case state.Run != "":
		why = "its runs left no commit here, or its branch was deleted"
		next = "see what the last run changed with `agentflow runs show " + ui.Word(state.Run) + "`; if it ran elsewhere: " + worktree.FetchAdvice(series.ID)
	case t.Status == task.Closed:
		why, next = "it was closed without a run", "see why with: bd show "+id
	default:
		why, next = "it has not run yet", "run it with: agentflow launch "+id
	}
	return finding.Finding{Code: finding.WorktreeNotFound, Problem: fmt.Sprintf("task %v has no branch: %s", t, why), Next: next}
}
