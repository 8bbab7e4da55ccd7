package launcher

import (
	"context"

	"agentflow/internal/task"
	"agentflow/internal/task/triage"
	"agentflow/launcher/internal/verdict"
)

// A Tracker is the work graph that a launch takes its task from.
type Tracker interface {
	// Task reads the task with exactly this id.
	Task(ctx context.Context, id string) (Task, error)
	// Claim gives the task to c.Actor, provided that its status and assignee
	// are still those in c.Task and nothing blocks it. After an error the
	// actor holds no claim, or the error says how to release it.
	Claim(ctx context.Context, c Claim) error
	// Renew extends the claim's lease. It returns ErrClaimLost once the task
	// is known to have changed hands or status; other errors may pass.
	Renew(ctx context.Context, c Claim) error
	// Checkpoint adds a checkpoint's text to the task, unless it is there
	// already, or returns ErrClaimLost and changes nothing.
	Checkpoint(ctx context.Context, c Claim, text string) error
	// Finish ends the claim with an outcome, or returns ErrClaimLost and
	// changes nothing.
	Finish(ctx context.Context, c Claim, o Outcome) error
	// Resume is Finish when an earlier call may have done any part of it, or
	// the claim may never have been made. It writes nothing twice.
	Resume(ctx context.Context, c Claim, o Outcome) error
	// Store names the graph, so that a claim is resumed where it was made.
	Store() (string, error)
}

// A taskFiler is a Tracker that can also create tasks, for the findings and proposals
// that a worker reports. Its methods use internal types, so only agentflow's own tracker
// is one. With any other, the worker is told that such a report cannot be filed.
type taskFiler = triage.Store

// ErrClaimLost means that a task is no longer in progress under this claim.
var ErrClaimLost = verdict.ErrClaimLost

// A Task is one piece of approved work. All of its text is data: it may narrow
// what a worker owns, and never supplies a command or widens a grant.
type Task struct {
	ID          string
	Title       string
	Description string
	Design      string
	Acceptance  string
	Notes       string
	// Status is one of the Status constants, or another word of the tracker's.
	Status   string
	Assignee string
	// Stage selects overrides in the manifest. It is "code" by default.
	Stage string
	// Owns narrows the manifest's write paths. Nil leaves them as they are.
	Owns []string
	// Inputs are the task's own input files, inside the workspace.
	Inputs []string
	// Blockers describes each unfinished thing that the task waits for.
	Blockers []string
	// DependsOn holds the ids of the tasks whose work comes before this one's,
	// however indirectly.
	DependsOn []string
	// Attempts counts the attempts that the task has used.
	Attempts int
	// Excused counts the runs that the provider ended after the model had answered, and that used no attempt.
	Excused int
	// LastRun is the run that last claimed it, if any has.
	LastRun string
	// Checkpoints holds, oldest first, the texts that look like one and were
	// added since the task was last closed. None has been checked.
	Checkpoints []string
	// Exceptions describes each task that this one depends on and that a
	// person closed without its evidence.
	Exceptions []string
	// Flow is the task's place in the graph, which reviews and corrections need. Its type is
	// internal, so only agentflow's own tracker fills it. Leave it zero, or pass it on.
	Flow task.Context
}

// The statuses that a launch reads or sets.
const (
	StatusOpen       = "open"
	StatusInProgress = "in_progress"
	StatusBlocked    = "blocked"
	StatusClosed     = "closed"
)

// A Claim is one run's hold on a task.
type Claim struct {
	// Task is the task as it was read before the claim.
	Task Task
	// Actor is unique to the run: the operator's actor name, "/", the run id.
	Actor string
	Run   string
	// Attempt numbers this attempt, from 1.
	Attempt int
}

// An Outcome is what a run leaves on its task.
type Outcome struct {
	// Status is StatusClosed, StatusBlocked or StatusOpen. The last two give
	// the task back to its assignee from before the claim.
	Status string `json:"status"`
	// Reason is the close reason. It is set only with StatusClosed.
	Reason string `json:"reason,omitempty"`
	// Comment is the evidence, or why there is none and the next request.
	Comment string `json:"comment"`
	// Attempts is the count to store on a task that is not closed.
	Attempts int `json:"attempts"`
	// Excused is stored with Attempts, and comes back as Task.Excused.
	Excused int `json:"excused,omitempty"`
	// Evidence, if set, is stored before a close, or together with a release.
	Evidence *task.Evidence `json:"evidence,omitempty"`
}
