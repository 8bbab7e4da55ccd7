// Package scheduler takes ready tasks from the work graph and launches them, with no model in the
// loop. docs/scheduler.md has the rules.
//
// Pull runs the loop. Its queue chooses the next task, and a job launches that task. To park a task is
// to mark it as blocked, so that it waits for a person.
//
// All state that must outlast a pull is in the graph or the state folder. So one long pull behaves
// like a sequence of pulls with --once.
package scheduler

import (
	"context"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/launcher"
)

// A Filter is the work that a pull may take.
type Filter struct {
	Root, Stage, Actor string
	Capabilities       []string
}

// Options describe one pull.
type Options struct {
	Filter
	// Once ends the pull after one run, and waits for no back-off or pause.
	Once bool
	// Jobs is at least 1. MaxTasks is 0 for no limit.
	Jobs, MaxTasks int
	// Backoff is the delay after a task's first attempt. It doubles with each further attempt.
	Backoff time.Duration
	// Outage is how long to keep retrying while the store fails.
	Outage time.Duration

	Tracker  Tracker
	Machine  Machine
	Observer Observer
	// StateDir holds the providers' pauses.
	StateDir string
}

// A Tracker is the work graph.
type Tracker interface {
	// Ready returns the descendants of root that have no blocker, and the whole graph.
	Ready(ctx context.Context, root string) ([]task.Task, *task.Graph, error)
	Update(ctx context.Context, actor string, t task.Task, c task.Change) error
	Comment(ctx context.Context, actor, id, comment string) error
	// ReleaseExpired gives back the tasks of runs that died on other machines.
	// It leaves alone the runs whose records are in stateDir.
	ReleaseExpired(ctx context.Context, stateDir, actor, root string) ([]task.Task, error)
}

// A Machine launches tasks, and keeps the records of their runs.
type Machine interface {
	Launch(ctx context.Context, task string, step func(text string)) launcher.Result
	// Recover deals with the project's dead runs, or only with those named.
	Recover(ctx context.Context, runs ...string) ([]launcher.Recovery, error)
	// Trace reads a run's record. It is zero if that is not on this machine.
	Trace(run string) Trace
	// Check runs preflight for the stage with no task. If that fails too, a refusal was not the task's
	// fault.
	Check(ctx context.Context, stage string) error
	// Provider returns the name of the stage's provider.
	Provider(stage string) (string, error)
	// CheckLoginLasts returns a warning if the login of the stage's provider may not last a night.
	CheckLoginLasts(ctx context.Context, stage string) finding.List
}

// A Trace is what a run's record says.
type Trace struct {
	// Actor claimed the task, and Left is the status that the run gave it.
	Actor, TaskStatus string
	// OutcomePending is set while the run's outcome has not been written to the task.
	OutcomePending bool
	// Output is all of the worker's output, if that is short.
	Output string
}

// An Observer is told what a pull does, from several goroutines. All text may
// hold untrusted parts.
type Observer interface {
	// Began is followed by calls of Step, and one of Ended. Ended's run is nil if the task was
	// skipped.
	Began(task task.Task)
	Step(task, text string)
	Ended(task string, run *Run)
	// Notice reports something that belongs to no run.
	Notice(text string)
	// Alert reports finished or stuck work.
	Alert(ctx context.Context, a Alert)
}

// Idle is the state of a pull that found nothing to do.
const Idle launcher.State = "idle"

// A Run is one launch, or why there was none.
type Run struct {
	launcher.Result
	Title string `json:"title"`
	// Parked is set if the task is now blocked, and waits for a person.
	Parked bool `json:"parked"`
}

// The events of an Alert.
const (
	Done  = "done"
	Stuck = "stuck"
)

// An Alert is for a person who is not watching. It has no Task if the whole pull is stuck.
type Alert struct {
	Version int    `json:"version"`
	Event   string `json:"event"`
	Root    string `json:"root"`
	Stage   string `json:"stage"`
	Actor   string `json:"actor"`
	Task    string `json:"task"`
	Title   string `json:"title"`
	Run     string `json:"run"`
	Reason  string `json:"reason"`
	Next    string `json:"next"`
}

// A Summary is how a pull ended.
type Summary struct {
	// Done, Parked and Unfinished count tasks, each by its last run.
	Done, Parked, Unfinished int
	// Last says why no further run was started. It is nil if the last run or a limit on the pull
	// explains that.
	Last       *Run
	ExitStatus int
}

// The exit statuses that are the pull's own, and not a run's.
const (
	exitFailed      = 1
	exitBlocked     = 3
	exitInterrupted = 130
)
