// Package triage files the findings and tasks that workers report, and carries
// out what a person decides about them. docs/review.md describes the result.
//
// Every task that it creates has a derived id, and every other write is guarded
// or changes nothing when repeated. So each step may be raced, and begun again
// after a crash.
package triage

import (
	"context"

	"agentflow/internal/task"
)

// A Store is the work graph, as internal/workflow/beads gives it.
type Store interface {
	Graph(ctx context.Context) (*task.Graph, error)
	Create(ctx context.Context, actor string, d task.Draft) (created bool, err error)
	Update(ctx context.Context, actor string, i task.Task, c task.Change) error
	Wait(ctx context.Context, actor, id, blocker string) error
	CloseItem(ctx context.Context, actor, id, reason string) error
	Dismiss(ctx context.Context, actor, id, reason string) error
}

// An editor makes one actor's writes, and leaves out those that the graph had
// when it was last read.
type editor struct {
	store Store
	actor string
	graph *task.Graph
}

func (e *editor) read(ctx context.Context) error {
	g, err := e.store.Graph(ctx)
	if err == nil {
		e.graph = g
	}
	return err
}

func (e *editor) get(id string) task.Task {
	i, _ := e.graph.Get(id)
	return i
}

func (e *editor) create(ctx context.Context, d task.Draft) error {
	if _, exists := e.graph.Get(d.ID); exists {
		return nil
	}
	_, err := e.store.Create(ctx, e.actor, d)
	return err
}

// wait makes id wait for blocker, unless either is over.
func (e *editor) wait(ctx context.Context, id, blocker string) error {
	if e.get(id).Status == task.Closed || e.get(blocker).Status == task.Closed || e.graph.OrderedAfter(id, blocker) {
		return nil
	}
	return e.store.Wait(ctx, e.actor, id, blocker)
}
