package launcher

import (
	"context"
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/report"
	"agentflow/internal/run/wait"
	"agentflow/preflight"
	"agentflow/sandbox"
)

// A State is how a launch ended.
type State string

// The states.
const (
	// Done: the work is finished and, for a task, closed.
	Done State = "done"
	// Blocked: a person must act.
	Blocked State = "blocked"
	// Failed: the worker or a check failed, or nothing was changed.
	Failed State = "failed"
	// Stopped: the launcher ended the worker.
	Stopped State = "stopped"
	// Refused: the worker never started.
	Refused State = "refused"
)

// The exit statuses of agentflow launch.
const (
	exitFailed      = 1
	exitBlocked     = 3
	exitStopped     = 124
	exitRefused     = 125
	exitCannotRun   = 126
	exitNotFound    = 127
	exitInterrupted = 130
)

// A Result is the outcome of a launch. All but Report, Reported, Agent and
// Denials is what the launcher measured itself.
type Result struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	Task    string `json:"task"`
	State   State  `json:"state"`
	Reason  string `json:"reason"`
	// Next is what a person should do now, if anything.
	Next string `json:"next"`
	// Changed lists files relative to the workspace. It covers all of a
	// task's attempts.
	Changed  []string            `json:"changed"`
	Checks   []Check             `json:"checks"`
	Probe    sandbox.Proof       `json:"probe"`
	Findings []preflight.Finding `json:"findings"`
	// Denials is what the macOS system log says the sandbox denied. It is set
	// only for a run that went wrong, and is advisory.
	Denials *denials.Log `json:"denials,omitempty"`
	// Image is set if the worker ran on one.
	Image *Image `json:"image,omitempty"`
	// Report is the worker's own claim, if it made one.
	Report *Report `json:"report,omitempty"`
	// Reported holds the worker's findings and proposed tasks, in its own words.
	Reported []report.Entry `json:"reported,omitempty"`
	// Agent is set for a provider's CLI, and Usage if the broker served it.
	Agent *Agent `json:"agent,omitempty"`
	Usage *Usage `json:"usage,omitempty"`
	// Wait holds the last predicate that was observed, and the cleanup owner.
	Wait *wait.Record `json:"wait,omitempty"`
	// Commit is set if the task's work is on a branch.
	Commit *Commit `json:"commit,omitempty"`
	// Recovered lists the dead runs that this launch dealt with first.
	Recovered []Recovery `json:"recovered,omitempty"`
	// Files is Changed with digests, for a run in place that is not a plain command's.
	Files []File `json:"files,omitempty"`
	// Record is the run's folder.
	Record string `json:"record,omitempty"`
	// ExitStatus is what agentflow launch exits with, unless a signal stopped it.
	ExitStatus int `json:"-"`
}

// A Check is one of the manifest's checks that was started.
type Check struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	Status  int    `json:"status"`
}

// A Report is what a worker said with agentflow report.
type Report struct {
	// Kind is "done", "blocked" or "approve".
	Kind    string `json:"kind"`
	Summary string `json:"summary,omitempty"`
	Risks   string `json:"risks,omitempty"`
	Next    string `json:"next,omitempty"`
}

// A Commit says where a task's work is.
type Commit struct {
	ID       string `json:"id"`
	Branch   string `json:"branch"`
	Base     string `json:"base"`
	Worktree string `json:"worktree"`
}

func newResult(task string) Result {
	return Result{Version: 1, Task: task, Changed: []string{}, Checks: []Check{}, Findings: []preflight.Finding{}}
}

// plain reports whether this is launch -- COMMAND, which returns that command's
// own status.
func (o Options) plain() bool { return o.Task == "" && len(o.Command) > 0 }

func (l *launch) refuse(ctx context.Context, err error) {
	if ctx.Err() != nil {
		l.setVerdict(interrupted)
		return
	}
	findings := finding.From(err)
	l.result.Findings = append(findings, l.result.Findings...)
	v := verdict{state: Refused, status: exitRefused, reason: findings[0].Error(), next: findings[0].Next}
	switch {
	case len(findings) > 1:
		v.reason += fmt.Sprintf(" (and %d more)", len(findings)-1)
	case l.plain() && findings[0].Code == finding.CommandNotFound:
		v.status = exitNotFound
	case l.plain() && findings[0].Code == finding.CommandUnrunnable:
		v.status = exitCannotRun
	}
	l.setVerdict(v)
}

func (l *launch) setVerdict(v verdict) {
	l.result.State, l.result.ExitStatus, l.result.Reason, l.result.Next = v.state, v.status, v.reason, v.next
	if advice, ok := strings.CutSuffix(v.next, showLog); ok {
		l.result.Next = advice + strings.Replace(showLog, "RUN", l.result.Run, 1)
	}
}
