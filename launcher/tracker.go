package launcher

import (
	"context"
	"errors"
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
	// Finish ends the claim with an outcome, or returns ErrClaimLost and
	// changes nothing.
	Finish(ctx context.Context, c Claim, o Outcome) error
}

// ErrClaimLost means that a task is no longer in progress under this claim.
var ErrClaimLost = errors.New("the claim on the task was lost")

// A Task is one piece of approved work. All of its text is data: it may narrow
// what a worker owns, and never supplies a command or widens a grant.
type Task struct {
	ID          string
	Title       string
	Description string
	Acceptance  string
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
	// Attempts counts the attempts that the task has used.
	Attempts int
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
	Status string
	// Reason is the close reason. It is set only with StatusClosed.
	Reason string
	// Comment is the evidence, or why there is none and the next request.
	Comment string
	// Attempts is the count to store on a task that is not closed.
	Attempts int
}
