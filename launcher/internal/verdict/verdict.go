// Package verdict holds the rule for when a task is done. [Judge] turns what the
// launcher measured into a [Verdict]. The package does no I/O.
package verdict

import (
	"context"
	"fmt"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/internal/task"
)

// The exit statuses of agentflow launch and agentflow wait.
const (
	exitFailed      = 1
	exitBlocked     = 3
	exitStopped     = 124
	exitRefused     = 125
	exitCannotRun   = 126
	exitNotFound    = 127
	exitInterrupted = 130
)

// A Verdict is how a run ended, and what a person should do next.
type Verdict struct {
	State      run.EndState
	ExitStatus int
	// Headline is the reason in agentflow's own words. Detail is the part of the
	// reason that quotes someone else: the worker, a provider or an error.
	Headline, Detail string
	Next             string

	// Interrupted is set if a person or a signal ended the run.
	Interrupted bool
	// Environment is set if a check could not start, and the work is not the cause.
	Environment bool
	// Provider is set if the provider or the login ended the run, and not the work.
	Provider bool
	// ClaimLost is set if the task changed hands or status during the run.
	ClaimLost bool
	// ReviewHasFindings is set if a review ran to its end and reported findings.
	ReviewHasFindings bool
}

// Reason returns the headline and the detail as one sentence.
func (v Verdict) Reason() string {
	if v.Detail == "" {
		return v.Headline
	}
	return v.Headline + ": " + v.Detail
}

// Extend returns v with more of agentflow's own words at the end of its reason.
func (v Verdict) Extend(text string) Verdict {
	if v.Detail == "" {
		v.Headline += text
	} else {
		v.Detail += text
	}
	return v
}

// Then returns v with one more step at the end of its advice. step may be empty.
func (v Verdict) Then(step string) Verdict {
	if v.Next != "" && step != "" {
		v.Next += "; "
	}
	v.Next += step
	return v
}

// Offer returns v with a command at the end of its advice, as in "to try again: COMMAND".
func (v Verdict) Offer(purpose, command string) Verdict {
	if v.Next == "" {
		return v.Then("to " + purpose + ": " + command)
	}
	v.Next += task.Offer(purpose, command)
	return v
}

// Blocked returns a verdict that needs a person. detail may be empty.
func Blocked(headline, detail, next string) Verdict {
	return Verdict{State: run.Blocked, ExitStatus: exitBlocked, Headline: headline, Detail: detail, Next: next}
}

// Failed returns the verdict on a run that went wrong. detail may be empty.
func Failed(headline, detail, next string) Verdict {
	return Verdict{State: run.Failed, ExitStatus: exitFailed, Headline: headline, Detail: detail, Next: next}
}

func stopped(headline, detail, next string) Verdict {
	return Verdict{State: run.Stopped, ExitStatus: exitStopped, Headline: headline, Detail: detail, Next: next}
}

func interrupted() Verdict {
	return Verdict{
		State: run.Stopped, ExitStatus: exitInterrupted, Headline: "interrupted", Next: "launch again to go on", Interrupted: true,
	}
}

// SeeLog returns the next step after a worker or a check of this run has failed.
func SeeLog(runID string) string { return "correct the task or the worker" + offerLog(runID) }

func offerLog(runID string) string { return task.Offer("see its output", "agentflow runs logs "+runID) }

// An Obstacle is an error that blocks a task before its worker starts.
type Obstacle struct{ Verdict }

func (o Obstacle) Error() string { return o.Reason() }

// Refuse returns the verdict on a run whose worker never started because of err,
// and the findings in err. plain is set for launch -- COMMAND, which exits as a
// shell does if the command cannot be run.
func Refuse(ctx context.Context, err error, plain bool) (Verdict, finding.List) {
	if ctx.Err() != nil {
		return interrupted(), nil
	}
	findings := finding.From(err)
	v := Verdict{State: run.Refused, ExitStatus: exitRefused, Headline: findings[0].Error(), Next: findings[0].Next}
	switch {
	case len(findings) > 1:
		v.Headline += fmt.Sprintf(" (and %d more)", len(findings)-1)
	case plain && findings[0].Code == finding.CommandNotFound:
		v.ExitStatus = exitNotFound
	case plain && findings[0].Code == finding.CommandUnrunnable:
		v.ExitStatus = exitCannotRun
	}
	return v, findings
}
