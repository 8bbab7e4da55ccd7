package beads

import (
	"context"
	"slices"
	"time"

	"agentflow/internal/task"
)

// certain reports whether Graph.Blockers is sure to agree with bd about the task id.
// One listing then stands in for further calls. bd is asked when the task or an ancestor
// has a deferral, a waits-for edge or an edge to another store, or is closed and has edges.
func certain(g *task.Graph, id string) bool {
	unknown := func(id string) bool {
		_, ok := g.Get(id)
		return !ok
	}
	return !slices.ContainsFunc(g.Ancestry(id), func(i task.Task) bool {
		return i.ID == "" || !i.DeferUntil.IsZero() || len(i.AfterChildren)+len(i.AfterAnyChild) > 0 ||
			slices.ContainsFunc(i.After, unknown) || !i.Status.Blocking() && len(i.After)+len(i.Parents) > 0
	})
}

// free reports whether the graph proves that the task id waits for nothing.
func free(g *task.Graph, id string) bool {
	return certain(g, id) && len(g.Blockers(id, time.Now())) == 0
}

// waitsIndirectly reports whether a task other than i's neighbours can make i wait.
func waitsIndirectly(i task.Task) bool {
	return len(i.Parents)+len(i.AfterChildren)+len(i.AfterAnyChild) > 0
}

// confirmUnblocked is for a task in which g shows no blocker. Unless g is certain,
// it asks bd, and returns the ids that bd says the task waits for.
func (bd *client) confirmUnblocked(ctx context.Context, g *task.Graph, id string) ([]string, error) {
	if i, _ := g.Get(id); certain(g, id) || !waitsIndirectly(i) {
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
	return g.Describe(g.Blockers(i.ID, time.Now()).Without(ignore...)), nil
}
