package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/agent"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/report"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

// evidence is all that decides how a run ended.
type evidence struct {
	task, plain bool
	role        string
	// worker is how the worker ended, and report what it said.
	worker ending
	report *Report
	// approved is a reviewer's word. reported counts findings and tasks together.
	approved           bool
	findings, reported int
	// agent is what a provider's CLI said, or nil for a plain command.
	agent *agent.Result
	// broken is why the launcher could not reap, sweep, commit or check.
	broken error
	// trespass lists the control files that appeared or changed.
	trespass []string
	changed  []string
	// unfit is why the task's branch cannot close it, whatever the checks say.
	unfit *verdict
	// checks ran, of the wanted ones; checking is why they were cut short.
	wanted   int
	checks   []Check
	checking error
	// limits are the policy's, and lastCheck is how the last check ended.
	limits    Limits
	lastCheck sandbox.Exit
	// trail decides nothing. It explains a failure afterwards.
	trail denialTrail
}

type verdict struct {
	state        State
	status       int
	reason, next string
}

var interrupted = verdict{state: Stopped, status: exitInterrupted, reason: "interrupted", next: "launch again to go on"}

// withFindings ends a review that came to its end, and did not approve.
var withFindings = verdict{state: Blocked, status: exitBlocked, reason: "the reviewer reported findings"}

const noVerdict = "a review needs an explicit verdict, and the reviewer ran neither `agentflow report approve` nor `agentflow report finding`"

const succeeded = "the success predicate held"

// showLog is completed with the run's id when a verdict becomes a result.
const showLog = "agentflow runs logs RUN"

const seeLog = "correct the task or the worker; to see its output: " + showLog

// deservesChecks reports whether only checks could now stand in the way.
func (e evidence) deservesChecks() bool {
	_, decided := e.beforeChecks()
	return !decided && e.wanted > 0
}

// judge applies the rule for when a task is done. It does no I/O.
func (e evidence) judge() verdict {
	if v, decided := e.beforeChecks(); decided {
		return v
	}
	if e.checking != nil {
		return e.cutShort(e.checking, e.lastCheck, "the checks")
	}
	if e.lastCheck.OverLimit {
		return e.limits.exceeded(e.lastCheck.Limit, "the check `"+e.checks[len(e.checks)-1].Command+"`")
	}
	if i := slices.IndexFunc(e.checks, func(c Check) bool { return !c.Passed }); i >= 0 {
		return verdict{Failed, exitFailed, fmt.Sprintf("the check `%s` failed with status %d", e.checks[i].Command, e.checks[i].Status), seeLog}
	}
	switch {
	case len(e.checks) != e.wanted:
		return verdict{Failed, exitFailed, "not every check was run", seeLog}
	case !e.task, e.role == "planner", e.role == "diagnosis":
	case e.role == "reviewer" && !e.approved:
		return verdict{Blocked, exitBlocked, noVerdict, "have the reviewer give one; to see its output: " + showLog}
	case e.role == "reviewer":
	case e.wanted == 0:
		return verdict{Blocked, exitBlocked, "the manifest has no checks, so nothing proves the work", "look at the work and close the task yourself, or add checks"}
	}
	reason := "the worker ended cleanly"
	if e.worker.met {
		reason = succeeded
	}
	if e.approved {
		reason = "the reviewer approved"
	}
	if e.wanted > 0 {
		reason += " and every check passed"
	}
	return verdict{state: Done, reason: reason}
}

func (e evidence) beforeChecks() (v verdict, decided bool) {
	status := e.worker.Status
	if e.worker.met {
		// It is one that success lists, or comes of being stopped.
		status = 0
	}
	blocked := e.report != nil && e.report.Kind == report.Blocked
	// A reviewer's findings are its report, and so are a planner's tasks.
	silent := e.report == nil && e.findings == 0 && (e.reported == 0 || e.role == "writer" || e.role == "reviewer")
	failure, failed := errors.AsType[wait.Failure](e.worker.cause)
	switch {
	// A worker that says why it could not succeed is heard.
	case e.worker.cause != nil && (!failed || failure.Held || !blocked || e.plain):
		return e.cutShort(e.worker.cause, e.worker.Exit, "the worker"), true
	case e.broken != nil:
		return verdict{Failed, exitFailed, "the run could not be completed: " + firstLine(e.broken.Error()), "remove that cause and launch again"}, true
	case e.worker.OverLimit:
		return e.limits.exceeded(e.worker.Limit, "the worker"), true
	case e.worker.lost != nil:
		return verdict{Failed, exitFailed, "the output was cut short: " + e.worker.lost.Error(), "its end is in output.log in the run's record"}, true
	case e.plain && status != 0:
		return verdict{Failed, status, fmt.Sprintf("the command exited with status %d", status), ""}, true
	case blocked:
		return verdict{Blocked, exitBlocked, "the worker reports: " + e.report.Summary, cmp.Or(e.report.Next, "give the worker what it lacks")}, true
	case e.agent != nil && e.agent.Ending != agent.Completed && !e.worker.early:
		return verdict{Failed, exitFailed, "the agent did not finish its turn: " + cmp.Or(firstLine(e.agent.Detail), e.agent.Ending), seeLog}, true
	case status != 0:
		return verdict{Failed, exitFailed, fmt.Sprintf("the worker exited with status %d", status), seeLog}, true
	case e.agent != nil && e.task && silent && e.role == "reviewer":
		return verdict{Failed, exitFailed, noVerdict, seeLog}, true
	case e.agent != nil && e.task && silent:
		return verdict{Failed, exitFailed, "the agent ended without running `agentflow report done`", seeLog}, true
	case e.task && e.report == nil && (e.worker.early || e.worker.Status != 0):
		return verdict{Failed, exitFailed, "the success predicate held, but the worker neither exited 0 nor ran `agentflow report done`", seeLog}, true
	case e.task && len(e.trespass) > 0:
		return verdict{Blocked, exitBlocked, "control files were created or changed: " + some(e.trespass), "look at them, and at the rest of the work"}, true
	case e.task && e.role == "writer" && len(e.changed) == 0:
		return verdict{Failed, exitFailed, "the worker exited 0 but changed nothing", seeLog}, true
	case e.unfit != nil:
		return *e.unfit, true
	case e.task && e.findings > 0:
		return withFindings, true
	}
	return verdict{}, false
}

// cutShort is stopped, for a command whose limits may have had a part in it.
func (e evidence) cutShort(cause error, exit sandbox.Exit, who string) verdict {
	_, late := errors.AsType[wait.Limit](cause)
	_, failed := errors.AsType[wait.Failure](cause)
	switch {
	case failed && exit.OverLimit:
		return e.limits.exceeded(exit.Limit, who)
	case late && exit.Throttled:
		return e.limits.slowed(stopped(cause, who))
	}
	return stopped(cause, who)
}

func stopped(cause error, who string) verdict {
	if limit, ok := errors.AsType[wait.Limit](cause); ok {
		return verdict{Stopped, exitStopped, who + " " + limit.Error(), "find out why, or allow longer with --" + limit.Name + " or wait." + limit.Name}
	}
	if failure, ok := errors.AsType[wait.Failure](cause); ok {
		return verdict{Failed, exitFailed, failure.Reason, seeLog}
	}
	if stop, ok := errors.AsType[brokerStop](cause); ok {
		return stop.verdict()
	}
	switch {
	case errors.Is(cause, ErrClaimLost):
		return verdict{Stopped, exitFailed, cause.Error(), "see who holds the task now; the work so far is kept"}
	case errors.Is(cause, errLeaseLapsed):
		return verdict{Stopped, exitFailed, cause.Error(), "make the tracker reachable again; the work so far is kept"}
	case errors.Is(cause, context.Canceled), errors.Is(cause, context.DeadlineExceeded):
		return interrupted
	}
	return verdict{Failed, exitFailed, who + " could not be run: " + firstLine(cause.Error()), "remove that cause and launch again"}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

// some lists the first few of names.
func some(names []string) string { return ui.Some(names, maxNamed) }
