// Package triage files the findings and tasks that workers report, and carries out what a person
// decides about them. docs/review.md describes the result.
//
// Inbox accepts a run's reports, and File turns them into tasks. List shows what needs a decision, and
// Decide applies one.
//
// Every task that the package creates has a derived id, and every other write is conditional or
// idempotent. So each step is safe to run concurrently, and to repeat after a crash.
package triage

import (
	"context"

	"agentflow/internal/task"
)

// A Store is the work graph, as internal/workflow/beads gives it.
type Store interface {
	Graph(ctx context.Context) (*task.Graph, error)
	Create(ctx context.Context, actor string, d task.Draft) (created bool, err error)
	Update(ctx context.Context, actor string, t task.Task, c task.Change) error
	Wait(ctx context.Context, actor, id, blocker string) error
	CloseTask(ctx context.Context, actor, id, reason string) error
	Dismiss(ctx context.Context, actor, id, reason string) error
}

// An editor writes to the store as one actor. It skips each write that its last reading of the graph
// already shows.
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
	t, _ := e.graph.Get(id)
	return t
}

func (e *editor) create(ctx context.Context, d task.Draft) error {
	if existing, exists := e.graph.Get(d.ID); exists {
		return d.CheckIs(existing)
	}
	_, err := e.store.Create(ctx, e.actor, d)
	return err
}

// wait makes id wait for blocker, unless either is closed or id is already ordered after blocker.
func (e *editor) wait(ctx context.Context, id, blocker string) error {
	if e.get(id).Status == task.Closed || e.get(blocker).Status == task.Closed || e.graph.OrderedAfter(id, blocker) {
		return nil
	}
	return e.store.Wait(ctx, e.actor, id, blocker)
}
