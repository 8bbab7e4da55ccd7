package memtracker

import (
	"context"
	"slices"
	"time"

	"agentflow/internal/task"
	"agentflow/internal/workflow"
	"agentflow/launcher"
)

// Store returns the same name for every Tracker, so that a claim can be resumed in a copy of its store.
func (m *Tracker) Store() (string, error) { return "memory", nil }

// Prefix returns what ids start with in the tests.
func (m *Tracker) Prefix(context.Context) (string, error) {
	return "t", m.do("Prefix", func() error { return nil })
}

// Task reads a task for a launch.
func (m *Tracker) Task(_ context.Context, id string) (found launcher.Task, err error) {
	err = m.do("Task", func() (err error) {
		m.endDeferrals()
		t := m.find(id)
		if t == nil {
			return notFound(id)
		}
		found, err = workflow.LaunchTask(m.listing(), *t, time.Now())
		return err
	})
	return found, err
}

// Show reads a task and its comments. linked reports whether any edge joins the task to another.
func (m *Tracker) Show(_ context.Context, id string) (shown task.Task, linked bool, err error) {
	err = m.do("Show", func() error {
		t := m.find(id)
		if t == nil {
			return notFound(id)
		}
		pointsHere := func(other task.Task) bool { return slices.Contains(edges(other), id) }
		shown, linked = *t, len(edges(*t)) > 0 || slices.ContainsFunc(m.tasks, pointsHere)
		return nil
	})
	return shown, linked, err
}

// CheckStage is listed.CheckStage.
func (m *Tracker) CheckStage(_ context.Context, _ *task.Graph, listed task.Task) error {
	return listed.CheckStage()
}

// edges returns the other end of each edge that t holds.
func edges(t task.Task) []string {
	return slices.Concat(t.Parents, t.After, t.AfterChildren, t.AfterAnyChild, t.Related)
}

// Graph reads the project's work. See task.Graph.ProjectWork.
func (m *Tracker) Graph(context.Context) (g *task.Graph, err error) {
	err = m.do("Graph", func() error {
		g = m.listing().ProjectWork()
		return nil
	})
	return g, err
}

// WholeGraph reads every task, including ephemeral tasks and templates.
func (m *Tracker) WholeGraph(context.Context) (g *task.Graph, err error) {
	err = m.do("WholeGraph", func() error {
		g = m.listing()
		return nil
	})
	return g, err
}

// Ready returns the open descendants of root that nothing blocks, and the graph.
// As in bd, the list includes tasks with open children.
func (m *Tracker) Ready(_ context.Context, root string) (ready []task.Task, g *task.Graph, err error) {
	err = m.do("Ready", func() error {
		m.endDeferrals()
		g = m.listing().ProjectWork()
		ready = slices.DeleteFunc(g.Descendants(root), func(t task.Task) bool {
			return t.Status != task.Open || len(g.Blockers(t.ID, time.Now()).Without(task.OpenChild, task.UnknownDependency)) > 0
		})
		return nil
	})
	return ready, g, err
}

// endDeferrals opens each deferred task whose date has come.
func (m *Tracker) endDeferrals() {
	for at := range m.tasks {
		t := &m.tasks[at]
		if t.Status == task.Deferred && !t.DeferUntil.IsZero() && !t.DeferUntil.After(time.Now()) {
			t.Status, t.DeferUntil = task.Open, time.Time{}
		}
	}
}
