package usage

import (
	"context"
	"slices"

	"agentflow/internal/run/ledger"
	"agentflow/internal/task"
	"agentflow/internal/workspace/worktree"
)

// A Project tells whether the work of one workspace's runs was later accepted. For a nil Project,
// every answer is unknown.
type Project struct {
	workspace string
	graph     *task.Graph
	// commits holds the state in Git of each proved commit, by commit id.
	commits map[string]worktree.SeriesState
	// pulled holds the commits whose pull request `ci watch` saw merged.
	pulled map[string]bool
}

// ReadProject asks Git about the graph's proved commits, with a fixed number of calls.
func ReadProject(ctx context.Context, workspace string, g *task.Graph) (*Project, error) {
	p := &Project{workspace: asStored(workspace), graph: g, pulled: map[string]bool{}}
	var proved []task.Series
	for t := range g.All() {
		// The commit id stands in for the series id. No branch has that name, so Git's answer is about
		// the commit itself, even if its branch has moved.
		if w := t.Evidence.Work; t.Proved() && w.Commit != "" {
			proved = append(proved, task.Series{ID: w.Commit, Work: w})
		}
		if ci, err := t.CI(); err == nil && ci.Merged && ci.State == task.CIPassed && t.Status == task.Closed {
			p.pulled[ci.Work] = true
		}
	}
	var err error
	if p.commits, err = worktree.Current(ctx, workspace, proved); err != nil {
		return nil, err
	}
	return p, nil
}

// task returns the run's task, if the run belongs to this project. The id alone does not show that,
// because another project may have a task with the same id.
func (p *Project) task(e ledger.Entry) (task.Task, bool) {
	if p == nil {
		return task.Task{}, false
	}
	t, ok := p.graph.Get(e.Task)
	return t, ok && t.Invalid == nil && (e.Workspace == p.workspace || t.Evidence.Run == e.Run)
}

// acceptedChange returns 1 if the run closed its task on evidence and its work was merged or approved,
// with or without later corrections. It returns 0 if not, and nil if that is unknown.
func (p *Project) acceptedChange(e ledger.Entry) *float64 {
	t, known := p.task(e)
	switch {
	case !known: // Even without evidence: a share of only the runs that failed would read as 0%.
		return nil
	case !t.Proved(), t.Evidence.Run != e.Run:
		return new(0.0)
	}
	own, latest := t.Evidence.Work, p.graph.Series(t.WritesTo()).Work
	switch {
	case p.accepted(own), p.accepted(latest):
		return new(1.0)
	case p.commits[own.Commit].Missing, p.commits[latest.Commit].Missing:
		return nil
	}
	return new(0.0)
}

func (p *Project) accepted(w task.Work) bool {
	return w.Commit != "" && (p.commits[w.Commit].Merged || p.pulled[w.Commit]) ||
		slices.ContainsFunc(p.graph.Reviews(w.Series), func(review task.Task) bool { return p.graph.Approves(review, w) })
}

// findings returns how many findings a review's run reported, and how many of them a person accepted.
// Both are nil if that is unknown.
func (p *Project) findings(e ledger.Entry) (reported, accepted *float64) {
	if _, known := p.task(e); !known {
		return nil, nil
	}
	reported, accepted = new(0.0), new(0.0)
	for _, f := range p.graph.Findings(e.Task) {
		if f.Link.Run != e.Run {
			continue
		}
		*reported++
		if d, err := f.Decision(); err != nil {
			return nil, nil
		} else if d.Choice == task.Accept {
			*accepted++
		}
	}
	return reported, accepted
}
