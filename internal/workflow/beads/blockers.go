package beads

import (
	"context"
	"slices"
	"time"

	"agentflow/internal/task"
)

// certain reports whether Graph.Blockers is sure to agree with bd about the task id, so that bd need
// not be asked. It is false if the task or an ancestor has a deferral, a waits-for edge or an edge to
// another store, or is closed and has edges.
func certain(g *task.Graph, id string) bool {
	unknown := func(id string) bool {
		_, ok := g.Get(id)
		return !ok
	}
	return !slices.ContainsFunc(g.Ancestry(id), func(t task.Task) bool {
		return t.ID == "" || !t.DeferUntil.IsZero() || len(t.AfterChildren)+len(t.AfterAnyChild) > 0 ||
			slices.ContainsFunc(t.After, unknown) || !t.Status.Blocking() && len(t.After)+len(t.Parents) > 0
	})
}

// free reports whether the graph proves that the task id waits for nothing.
func free(g *task.Graph, id string) bool {
	return certain(g, id) && len(g.Blockers(id, time.Now())) == 0
}

// waitsIndirectly reports whether a task other than t's neighbours can make t wait.
func waitsIndirectly(t task.Task) bool {
	return len(t.Parents)+len(t.AfterChildren)+len(t.AfterAnyChild) > 0
}

// confirmUnblocked returns the ids that bd says the task waits for. Call it when g shows no blocker.
// It asks bd only if g could be wrong.
func (bd *client) confirmUnblocked(ctx context.Context, g *task.Graph, id string) ([]string, error) {
	if t, _ := g.Get(id); certain(g, id) || !waitsIndirectly(t) {
		return nil, nil
	}
	var blocked []issue
	err := bd.call(ctx, &blocked, "", "blocked")
	self, _ := exactly(id, blocked)
	return self.BlockedBy, err
}

// describeBlockers says what an issue from `bd show` waits for, apart from the
// reasons in ignore. It lists the graph only if the issue's neighbours cannot tell.
func (bd *client) describeBlockers(ctx context.Context, i issue, ignore ...task.Reason) ([]string, error) {
	g := i.neighbours()
	if waitsIndirectly(i.task()) {
		l, err := bd.list(ctx)
		if err != nil {
			return nil, err
		}
		g = l.graphWith(i)
	}
	if phrases := g.Describe(g.Blockers(i.ID, time.Now()).Without(ignore...)); len(phrases) > 0 {
		return phrases, nil
	}
	return bd.confirmUnblocked(ctx, g, i.ID)
}
