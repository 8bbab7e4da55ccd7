package beads

import (
	"context"
	"time"

	"agentflow/internal/task"
)

// Ready returns the descendants of root that bd offers as work, and the graph. The list includes tasks
// with open children, and is empty if root does not exist. The next call of Task for a listed task may
// reuse this listing, which is safe because Claim checks again.
func (t *Tracker) Ready(ctx context.Context, root string) ([]task.Task, *task.Graph, error) {
	l, err := t.bd.list(ctx)
	if err != nil {
		return nil, nil, err
	}
	t.latest.Store(l)
	t.offered.Clear()
	work := l.graph.ProjectWork()
	below := work.Descendants(root)
	ready, sure := readyAmong(l.graph, below)
	if sure {
		for _, i := range ready {
			t.offered.Store(i.ID, l)
		}
		return ready, work, nil
	}
	issues, err := t.bd.issues(ctx, "ready", "--limit=0", "--brief", "--parent="+root)
	inRoot := task.NewGraph(below)
	for _, i := range issues {
		// bd also offers a task whose id is like ROOT.1, even if it was taken out of the root.
		if _, ok := inRoot.Get(i.ID); ok {
			ready = append(ready, work.WithStage(i.task()))
		}
	}
	return ready, work, err
}

// readyAmong returns those of the tasks that `bd ready` would offer. If the graph
// cannot tell for one of them, it returns nil and false.
func readyAmong(g *task.Graph, tasks []task.Task) (ready []task.Task, sure bool) {
	now := time.Now()
	for _, t := range tasks {
		// A deferral with a date is never certain, so bd is asked, and ends it if it has run out.
		candidate := t.Status == task.Open || t.Status == task.Deferred && !t.DeferUntil.IsZero()
		if !candidate || t.NotWork() != "" {
			continue
		}
		if t.DeferUntil.IsZero() && len(g.Blockers(t.ID, now).Only(task.Dependency)) > 0 {
			continue
		}
		if !certain(g, t.ID) {
			return nil, false
		}
		ready = append(ready, t)
	}
	return ready, true
}

// takeOffered returns a task from the listing that offered it. It does so once, and
// only if reading the task again would add nothing.
func (t *Tracker) takeOffered(id string) (task.Task, *task.Graph, bool) {
	stored, _ := t.offered.LoadAndDelete(id)
	l, ok := stored.(*listing)
	if !ok {
		return task.Task{}, nil, false
	}
	i, _ := l.graph.Get(id)
	return i, l.graph, l.uncommented[id] && free(l.graph, id)
}
