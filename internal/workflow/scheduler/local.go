package scheduler

import (
	"context"
	"os"
	"path/filepath"

	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/internal/workflow/beads"
	"agentflow/launcher"
	"agentflow/preflight"
)

// Local is the Machine that agentflow runs on.
type Local struct {
	Project *preflight.Project
	// Options apply to every launch. They name no task and no streams.
	Options launcher.Options
	// Notice is told what a recovery waits for.
	Notice func(text string)
}

// UseThisMachine sets the Tracker, the Machine and the StateDir for a pull in project. launch and
// notice are as in Local. The caller need not recover dead runs, because a pull does so before it
// first reads the graph.
func (o *Options) UseThisMachine(project *preflight.Project, launch launcher.Options, notice func(text string)) {
	tracker := beads.Open(project.Workspace()).UseManifest(project.Manifest())
	launch.Tracker = func(workspace string) launcher.Tracker {
		if workspace == project.Workspace() {
			return tracker
		}
		return beads.Open(workspace)
	}
	o.Tracker, o.StateDir, o.Machine = tracker, project.StateDir(), Local{Project: project, Options: launch, Notice: notice}
}

// Launch runs one task. The worker gets no input, and its output goes only to the run's log.
func (l Local) Launch(ctx context.Context, task string, step func(string)) launcher.Result {
	options := l.Options
	options.Task, options.Progress, options.Pulled = task, step, true
	return launcher.Launch(ctx, options)
}

// Recover recovers the project's dead runs, or only those named. If no run has died, it reads only one
// small folder.
func (l Local) Recover(ctx context.Context, runs ...string) ([]launcher.Recovery, error) {
	return launcher.Recover(ctx, launcher.RecoverOptions{
		StateDir: l.Project.StateDir(), Runs: runs, Near: l.Project.Workspace(), Tracker: l.Options.Tracker, Progress: l.Notice,
	})
}

// Trace reads a run's record. If the run was recovered, the task's status comes from the recovery,
// because the journalled outcome may never have reached the task.
func (l Local) Trace(id string) Trace {
	if !runid.Valid(id) {
		return Trace{}
	}
	outcomePending := !run.Settled(l.Project.StateDir(), id)
	past, err := run.Open(l.Project.StateDir(), id)
	if err != nil {
		return Trace{OutcomePending: outcomePending}
	}
	state := past.State()
	trace := Trace{TaskStatus: state.TaskStatus, OutcomePending: outcomePending, Output: shortOutput(past)}
	if state.Claim != nil {
		trace.Actor, _ = runid.SplitActor(state.Claim.Actor)
	}
	return trace
}

func shortOutput(past *run.Record) string {
	log := filepath.Join(past.Dir, "output.log")
	if info, err := os.Stat(log); err != nil || info.Size() > longestMessage {
		return ""
	}
	data, _ := os.ReadFile(log) // What cannot be read says nothing.
	return string(data)
}

// Check runs preflight for the stage. It builds no worktree and starts no worker.
func (l Local) Check(ctx context.Context, stage string) error {
	_, err := l.Project.Plan(ctx, &preflight.Task{Stage: stage, ReadOnly: string(task.StageRole(stage))})
	return err
}

// Provider returns the stage's provider, from the manifest as it is now.
func (l Local) Provider(stage string) (string, error) { return l.Project.Provider(stage) }

// CheckLoginLasts reads the operator's login, unless that would show a prompt. It leaves every error
// to the first launch.
func (l Local) CheckLoginLasts(ctx context.Context, stage string) finding.List {
	name, _ := l.Provider(stage)
	adapter, isAgent := agent.For(name)
	if !isAgent {
		return nil
	}
	login, _ := adapter.Login(ctx, os.Getenv)
	return login.CheckLasts(agent.Night)
}
