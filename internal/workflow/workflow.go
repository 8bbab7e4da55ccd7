// Package workflow joins the task graph to the launcher. Its subpackages store the
// graph (beads), choose what to launch (scheduler), and report on it (status, ciwatch).
package workflow

import (
	"time"

	"agentflow/internal/task"
	"agentflow/launcher"
)

// LaunchTask returns the launcher's view of a task, for a tracker's Task method.
// t has its comments, and g is the whole graph, which must contain t.
func LaunchTask(g *task.Graph, t task.Task, now time.Time) (launcher.Task, error) {
	paths, err := g.WithStage(t).Validate()
	if err != nil {
		return launcher.Task{}, err
	}
	state, _ := t.State() // Validate has checked it.
	listed, _ := g.Get(t.ID)
	work, dependsOn := g.ProjectWork(), g.DependsOn(t.ID)
	flow := work.Context(listed, dependsOn)
	flow.History = t.History()
	return launcher.Task{
		ID: t.ID, Title: t.Title, Description: t.Description, Design: t.Design, Acceptance: t.Acceptance, Notes: t.Notes,
		Status: string(t.Status), Assignee: t.Assignee, Stage: work.Stage(listed), Owns: paths.Owns, Inputs: paths.Inputs,
		Blockers: g.Describe(g.Blockers(t.ID, now)), DependsOn: dependsOn, Exceptions: g.Exceptions(listed),
		Attempts: state.Attempts, Excused: state.Excused, LastRun: state.Run, Checkpoints: t.Checkpoints(),
		Flow: flow,
	}, listed.Invalid
}
