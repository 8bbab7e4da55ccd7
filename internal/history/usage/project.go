package usage

import (
	"context"
	"slices"

	"agentflow/internal/run/ledger"
	"agentflow/internal/task"
	"agentflow/internal/workspace/worktree"
)

// A Project knows what became of one workspace's runs after they ended. A nil one knows nothing.
type Project struct {
	workspace string
	graph     *task.Graph
	// commits holds each proved commit by its id.
	commits map[string]worktree.SeriesState
	// pulled holds the commits whose pull request `ci watch` saw merged.
	pulled map[string]bool
}

// ReadProject asks Git about the graph's proved commits, with a fixed number of calls.
func ReadProject(ctx context.Context, workspace string, g *task.Graph) (*Project, error) {
	p := &Project{workspace: asStored(workspace), graph: g, pulled: map[string]bool{}}
	var proved []task.Series
	for i := range g.All() {
		// No branch has this name, so the answer is about the commit, wherever its branch has moved.
		if w := i.Evidence.Work; i.Proved() && w.Commit != "" {
			proved = append(proved, task.Series{ID: w.Commit, Work: w})
		}
		if ci, err := i.CI(); err == nil && ci.Merged && ci.State == task.CIPassed && i.Status == task.Closed {
			p.pulled[ci.Work] = true
		}
	}
	var err error
	if p.commits, err = worktree.Current(ctx, workspace, proved); err != nil {
		return nil, err
	}
	return p, nil
}

// task finds a run's task. Another project may have a task with the same id.
func (p *Project) task(e ledger.Entry) (task.Task, bool) {
	if p == nil {
		return task.Task{}, false
	}
	i, ok := p.graph.Get(e.Task)
	return i, ok && i.Invalid == nil && (e.Workspace == p.workspace || i.Evidence.Run == e.Run)
}

// acceptedChange is 1 if the run closed its task on evidence, and its work was
// merged or approved: as it left it, or with the line's later corrections.
func (p *Project) acceptedChange(e ledger.Entry) *float64 {
	i, known := p.task(e)
	switch {
	case !known: // Even without evidence: a share of only the runs that failed would read as 0%.
		return nil
	case !i.Proved(), i.Evidence.Run != e.Run:
		return new(0.0)
	}
	own, latest := i.Evidence.Work, p.graph.Series(i.WritesTo()).Work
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

// findings counts those that a review's run reported, and those of them that a person accepted.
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
