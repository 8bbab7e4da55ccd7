package explain

import (
	"fmt"
	"slices"
	"time"

	"agentflow/internal/task"
	"agentflow/launcher"
)

// A Node is one task, as far as the order of the work depends on it.
type Node struct {
	ID, Title, Status, Type, Assignee string
	DeferUntil                        time.Time
	// NotWork says what it is, if the tracker never offers it as work.
	NotWork string
	// These hold ids. The task waits for each of After, and for the children of
	// each of AfterChildren; for AfterAnyChild one closed child is enough.
	After, AfterChildren, AfterAnyChild, Parents []string
	// Item is the scheduler's reading of the same task.
	Item task.Task
}

func (n Node) String() string { return fmt.Sprintf("%s %q", n.ID, n.Title) }

func (n Node) pending() bool { return n.Status != launcher.StatusClosed && n.Status != "pinned" }

// A wait is one reason why a task cannot start or close.
type wait struct {
	on Node
	// how is "its child", say. from and to are the dependency that causes it.
	how, from, to string
	// deferral is set if only on's date is waited for, and not its end.
	deferral bool
}

type graph struct {
	nodes    map[string]Node
	children map[string][]Node
	flow     *task.Graph
	now      time.Time
}

func newGraph(nodes []Node, now time.Time) graph {
	g := graph{nodes: map[string]Node{}, children: map[string][]Node{}, now: now}
	items := make([]task.Task, len(nodes))
	for at, n := range nodes {
		g.nodes[n.ID], items[at] = n, n.Item
		for _, parent := range n.Parents {
			g.children[parent] = append(g.children[parent], n)
		}
	}
	g.flow = task.NewGraph(items)
	return g
}

// waits lists what n waits for directly.
func (g graph) waits(n Node) []wait {
	found := g.inherited(nil, n, "", map[string]bool{})
	for _, id := range n.Parents {
		if parent := g.nodes[id]; parent.DeferUntil.After(g.now) {
			found = append(found, wait{parent, "its deferred parent", n.ID, id, true})
		}
	}
	for _, child := range g.children[n.ID] {
		if child.Status != launcher.StatusClosed {
			found = append(found, wait{on: child, how: "its child", from: child.ID, to: n.ID})
		}
	}
	return found
}

// inherited adds to found what holds up n and, with it, all beneath it.
func (g graph) inherited(found []wait, n Node, how string, seen map[string]bool) []wait {
	seen[n.ID] = true
	add := func(on Node, to string) {
		// An id of another project is in no graph here, and holds nothing up.
		if on.ID != "" && on.pending() {
			found = append(found, wait{on: on, how: how, from: n.ID, to: to})
		}
	}
	for _, id := range n.After {
		add(g.nodes[id], id)
	}
	for _, id := range slices.Concat(n.AfterChildren, n.AfterAnyChild) {
		if slices.Contains(n.AfterAnyChild, id) && slices.ContainsFunc(g.children[id], func(c Node) bool { return c.Status == launcher.StatusClosed }) {
			continue
		}
		for _, child := range g.children[id] {
			add(child, id)
		}
	}
	for _, id := range n.Parents {
		if parent, ok := g.nodes[id]; ok && parent.pending() && !seen[id] {
			found = g.inherited(found, parent, "what holds up its parent "+id+",", seen)
		}
	}
	return found
}

// An end is where a chain of waits stops: at a task that waits for no other, or
// at the wait that closes a circle.
type end struct {
	wait
	circle bool
}

// firstEnd returns the end at which a person can do most.
func (g graph) firstEnd(start Node) (best end) {
	g.ends([]Node{start}, func(e end) {
		if best.on.ID == "" || g.rank(e) < g.rank(best) {
			best = e
		}
	})
	return best
}

// ends offers the ends of all chains from starts, and visits each task once.
func (g graph) ends(starts []Node, offer func(end)) {
	const (
		entered = iota + 1
		left
	)
	state := map[string]int{}
	var visit func(w wait)
	visit = func(w wait) {
		switch {
		case w.deferral:
			offer(end{wait: w})
		case state[w.on.ID] == entered:
			offer(end{w, true})
		case state[w.on.ID] != left:
			state[w.on.ID] = entered
			waits := g.waits(w.on)
			// A proposal can be decided before its turn has come.
			if len(waits) == 0 || w.on.Item.Undecided() {
				offer(end{wait: w})
			}
			for _, next := range waits {
				visit(next)
			}
			state[w.on.ID] = left
		}
	}
	for _, start := range starts {
		visit(wait{on: start})
	}
}

// rank puts first what time will never mend, and last what only time will.
func (g graph) rank(e end) int {
	switch {
	case e.circle:
		return 0
	case !e.deferral && e.on.Item.Undecided():
		return 1
	case e.deferral, g.deferred(e.on):
		return 4
	case e.on.Status == launcher.StatusBlocked:
		return 1
	case e.on.Status == launcher.StatusInProgress:
		return 3
	}
	return 2
}

// deferred is false once the date has passed, whatever the status still says.
func (g graph) deferred(n Node) bool {
	return n.DeferUntil.After(g.now) || n.Status == "deferred" && n.DeferUntil.IsZero()
}
