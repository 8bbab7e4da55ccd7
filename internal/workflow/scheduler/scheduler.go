// Package scheduler takes ready tasks from the work graph and launches them, with
// no model in the loop. docs/scheduler.md has the rules.
//
// All that must outlast a pull is in the graph or the state folder, so a loop and
// a heartbeat of single pulls behave alike.
package scheduler

import (
	"context"
	"time"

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
	// Backoff follows a task's first attempt, and doubles with each further one.
	Backoff time.Duration
	// Outage is how long a failing store is asked again.
	Outage time.Duration

	Tracker  Tracker
	Machine  Machine
	Observer Observer
	// StateDir holds the providers' pauses.
	StateDir string
}

// A Tracker is the work graph.
type Tracker interface {
	// Ready lists the descendants of root that nothing holds up, and gives the
	// whole graph that they were found in.
	Ready(ctx context.Context, root string) ([]task.Task, *task.Graph, error)
	Update(ctx context.Context, actor string, i task.Task, c task.Change) error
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
	// Check is the control for a refusal: preflight for the stage, with no task.
	Check(ctx context.Context, stage string) error
	// Provider names the one that works on the stage.
	Provider(stage string) (string, error)
}

// A Trace is what a run's record says.
type Trace struct {
	// Actor claimed the task, and Left is the status that the run gave it.
	Actor, Left string
	// Owing is set until the task has the run's outcome.
	Owing bool
	// Said is all of the worker's output, if that is short.
	Said string
}

// An Observer is told what a pull does, from several goroutines. All text may
// hold untrusted parts.
type Observer interface {
	// Began is followed by Steps and one Ended, whose run is nil after a lost race.
	Began(task task.Task)
	Step(task, text string)
	Ended(task string, run *Run)
	// Notice tells of what belongs to no run.
	Notice(text string)
	// Alert tells of finished or stuck work.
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
	// Last says why there was no further run, unless a run or a limit says so.
	Last       *Run
	ExitStatus int
}

// The exit statuses that are the pull's own, and not a run's.
const (
	exitFailed      = 1
	exitBlocked     = 3
	exitInterrupted = 130
)
