package launcher

import "agentflow/internal/run"

// A run's journal stores these types, so they are declared beside it. Their fields
// are described in internal/run/result.go and internal/run/plan.go.
type (
	// A Result is how a launch ended, and what it left.
	Result = run.Result
	// A State is how a launch ended.
	State = run.EndState
	// A Check is one of the manifest's checks that was started.
	Check = run.Check
	// A Denied is one thing that a worker or a check tried in vain.
	Denied = run.Denied
	// A Report is what a worker said with agentflow report.
	Report = run.Report
	// A Commit says where a task's work is.
	Commit = run.Commit
	// A Receipt says where a signed receipt is.
	Receipt = run.Receipt
	// A File is a changed file, as a run in place left it.
	File = run.File
	// An Image is the container image that a run used.
	Image = run.Image
	// An Agent is what a provider's CLI said about its own run.
	Agent = run.Agent
	// Usage is what the broker counted.
	Usage = run.Usage
	// Tokens counts a model's tokens.
	Tokens = run.Tokens
	// A Summary says what a launch runs, and under which limits.
	Summary = run.Plan
	// Limits are the policy's limits on each sandbox.
	Limits = run.Limits
	// A Recovery is what was done for one run that had left something undone.
	Recovery = run.Recovery
)

// The states.
const (
	// Done: the work is finished and, for a task, closed.
	Done = run.Done
	// Blocked: a person must act.
	Blocked = run.Blocked
	// Failed: the worker or a check failed, or nothing was changed.
	Failed = run.Failed
	// Stopped: the launcher ended the worker.
	Stopped = run.Stopped
	// Refused: the worker never started.
	Refused = run.Refused
)
