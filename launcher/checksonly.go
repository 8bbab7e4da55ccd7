package launcher

import (
	"cmp"
	"context"
	"errors"

	"agentflow/internal/base/finding"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/launcher/internal/workdir"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// RunChecks runs the manifest's checks as a launch would, with no worker. With a task it checks that
// task's work. Without one it checks what a new task would start from. It needs no agent or login,
// uses no attempt, and does not change the task.
func RunChecks(ctx context.Context, o Options) Result {
	// The record names no task, since it is no attempt at one.
	s := session.New("", o.Progress)
	o.ChecksOnly = true
	project, err := preflight.Open(o.Request)
	if err == nil {
		ctx, err = s.Begin(ctx, project.StateDir(), project.Workspace())
	}
	if err == nil {
		project, err = recoverNearby(ctx, s, o.Request, project, nil)
	}
	for again := err == nil; again; again = errors.Is(err, errStalePlan) {
		err = checkWithoutWorker(ctx, s, o, project)
	}
	if err != nil {
		s.Refuse(ctx, cmp.Or(sandbox.CheckNotNested(), err), false)
	}
	result := s.End()
	result.Task = o.Task
	return result
}

func checkWithoutWorker(ctx context.Context, s *session.Session, o Options, project *preflight.Project) error {
	p := plan{Options: o}
	var stage *preflight.Task
	if o.Task != "" {
		if o.Tracker == nil {
			return errors.New("a task needs a tracker")
		}
		t, err := o.Tracker(project.Workspace()).Task(ctx, o.Task)
		if err != nil {
			return err
		}
		p.task, stage = &selectedTask{Task: t}, &preflight.Task{Stage: t.Stage, Inputs: t.Inputs}
	}
	checked, err := project.Plan(ctx, stage)
	if err != nil {
		return err
	}
	if p.Job = checked.Job(); len(p.Job.Checks) == 0 {
		return finding.Finding{Code: finding.ChecksNotFound, Problem: "the manifest has no checks to run", Next: "add a test command to checks"}
	}
	releaseImage, err := holdImage(ctx, s, p)
	if err != nil {
		return err
	}
	defer releaseImage()
	ws, err := workdir.OpenForChecks(ctx, s, p.workspaceRequest())
	if err != nil {
		return err
	}
	defer ws.Close(ctx, false)
	// From here on the task plays no part: it is not claimed, and gets no outcome.
	p.task = nil
	learnPassedSecrets(s, p)
	s.OpenLog(p.Job.Limits.LogBytes)
	facts, _ := runChecks(ctx, s, p, ws, collected{})
	findRemedies(ctx, s, p.Request, stage)
	v := verdict.Judge(facts)
	if o.Task != "" && v.State == Done {
		v = v.Extend("; the task itself is left as it was")
	}
	s.SetVerdict(v)
	return nil
}
