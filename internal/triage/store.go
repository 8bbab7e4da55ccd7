// Package triage files the findings and tasks that workers report, and carries
// out what a person decides about them. docs/review.md describes the result.
//
// Every item that it creates has a derived id, and every other write is guarded
// or changes nothing when repeated. So each step may be raced, and begun again
// after a crash.
package triage

import (
	"context"
	"slices"

	"agentflow/internal/flow"
)

// A Store is the work graph, as internal/beads gives it.
type Store interface {
	Graph(ctx context.Context) (*flow.Graph, error)
	Create(ctx context.Context, actor string, d flow.Draft) (created bool, err error)
	Update(ctx context.Context, actor string, i flow.Item, c flow.Change) error
	Wait(ctx context.Context, actor, id, blocker string) error
	CloseItem(ctx context.Context, actor, id, reason string) error
	Dismiss(ctx context.Context, actor, id, reason string) error
}

// An editor makes one actor's writes, and leaves out those that the graph had
// when it was last read.
type editor struct {
	store Store
	actor string
	graph *flow.Graph
}

func (e *editor) read(ctx context.Context) error {
	g, err := e.store.Graph(ctx)
	if err == nil {
		e.graph = g
	}
	return err
}

func (e *editor) get(id string) flow.Item {
	i, _ := e.graph.Get(id)
	return i
}

func (e *editor) create(ctx context.Context, d flow.Draft) error {
	if _, exists := e.graph.Get(d.ID); exists {
		return nil
	}
	_, err := e.store.Create(ctx, e.actor, d)
	return err
}

// wait makes id wait for blocker, unless either is over.
func (e *editor) wait(ctx context.Context, id, blocker string) error {
	if e.get(id).Status == flow.Closed || e.get(blocker).Status == flow.Closed || waitsFor(e.graph, id, blocker) {
		return nil
	}
	return e.store.Wait(ctx, e.actor, id, blocker)
}

// waitsFor reports whether id is other, or cannot close before it: an item waits
// for its children, its blockers and its ancestors' blockers.
func waitsFor(g *flow.Graph, id, other string) bool {
	type step struct {
		id string
		// above is set for an ancestor, of which only the blockers count.
		above bool
	}
	seen := map[step]bool{}
	var walk func(s step) bool
	walk = func(s step) bool {
		if seen[s] || s == (step{id: other}) {
			return !seen[s]
		}
		seen[s] = true
		i, _ := g.Get(s.id)
		var next []step
		for _, id := range i.After {
			next = append(next, step{id: id})
		}
		for _, id := range i.Parents {
			next = append(next, step{id, true})
		}
		if !s.above {
			for _, child := range g.Children(s.id) {
				next = append(next, step{id: child.ID})
			}
		}
		return slices.ContainsFunc(next, walk)
	}
	return walk(step{id: id})
}
