package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/run/report"
	"agentflow/internal/run/wait"
	"agentflow/internal/task"
	"agentflow/sandbox"
)

// Rules are what is known before the worker starts.
type Rules struct {
	// Run is the run's id.
	Run     string
	HasTask bool
	// Plain is set for launch -- COMMAND, which exits with that command's own status.
	Plain bool
	// Private is set for a private copy, in which only the worker can have made a control file.
	Private bool
	// NoWorker is set if only the checks run.
	NoWorker bool
	Role     task.Role
	// Checks is how many checks must pass.
	Checks int
	Limits run.Limits
}

// A Worker is how the worker ended, and what it said.
type Worker struct {
	wait.Ending
	// Report is the worker's last `report done`, `blocked` or `approve`, or nil.
	Report *run.Report
	// Approved is set if a reviewer approved, and did not take that back.
	Approved bool
	// Findings counts the findings that it reported. Reported counts findings and proposed tasks together.
	Findings, Reported int
	// Agent is what a provider's CLI said, or nil for any other command.
	Agent *agent.Result
}

// Changes are what the worker did to the workspace.
type Changes struct {
	// Files are the changed files that count as work.
	Files []string
	// ControlFiles are the control files that appeared or changed.
	ControlFiles []string
	// SetAside are the worker's changes that did not reach the workspace.
	SetAside []string
	// Objection, if set, is why this work cannot close the task whatever the checks say.
	Objection *Verdict
	// Err is why the launcher could not end the worker's processes, sweep or commit.
	Err error
}

// Checks are the results of the manifest's checks.
type Checks struct {
	Results []run.Check
	// Last is how the last check ended.
	Last sandbox.Exit
	// Objection, if set, is why the checks were not run: what earlier attempts left would mislead them.
	Objection *Verdict
	// Unstartable, if set, is what the first check that failed lacks, with or without the work.
	Unstartable *finding.Finding
	// Err is why the checks were cut short.
	Err error
}

// BaseChecks are the checks' second run, with the base's version of what judges the work.
type BaseChecks struct {
	Checks
	// Task is the id of the run's task, if it has one.
	Task string
	// Commit holds the work, if the work is on a branch.
	Commit *run.Commit
	// Files are the entry points and tests that the work changed. If there are any, the checks must pass again.
	Files []string
	// Added are those of Files that the base lacks. Unknown are those whose version at the base cannot be had.
	Added, Unknown []string
}

// Facts are all that decides how a run ended.
type Facts struct {
	Rules   Rules
	Worker  Worker
	Changes Changes
	Checks  Checks
	AtBase  BaseChecks
	// Cancelled is set if the launch was interrupted, or lost its claim, at any time so far.
	Cancelled error
}

const (
	successHeld    = "the success predicate held"
	outputCutShort = "the output was cut short"
	noVerdict      = "a review needs an explicit verdict, and the reviewer ran neither `agentflow report approve` nor `agentflow report finding`"
)

// Judge applies the rule for when a run is done. The first thing that went wrong
// decides, in this order: the worker's end, its report, its changes, the checks.
func Judge(f Facts) Verdict {
	if f.Cancelled != nil && f.Worker.Cause == nil {
		// It came after the worker's end, and still nothing may close.
		return StoppedBy(f.Cancelled, "the run", f.Rules.Run)
	}
	if v := cmp.Or(f.beforeChecks(), f.judgeChecks(), f.judgeBaseChecks(), f.judgeEvidence()); v != nil {
		return *v
	}
	reason := "the worker ended cleanly"
	if f.Worker.Approved {
		reason = "the reviewer approved"
	} else if f.Worker.Met {
		reason = successHeld
	}
	if f.Rules.NoWorker {
		reason = "every check passed"
	} else if f.Rules.Checks > 0 {
		reason += " and every check passed"
	}
	if len(f.AtBase.Files) > 0 {
		return Verdict{State: run.Done, Headline: reason + ", also with the base's version of these files", Detail: ui.Summarize(f.AtBase.Files)}
	}
	return Verdict{State: run.Done, Headline: reason}
}

// NeedChecks reports whether there are checks, and nothing else has decided the verdict yet.
func (f Facts) NeedChecks() bool { return f.Rules.Checks > 0 && f.beforeChecks() == nil }

// PassedChecks reports whether there are checks, and all passed on the work as it is.
func (f Facts) PassedChecks() bool { return f.NeedChecks() && f.judgeChecks() == nil }

// Each of the following steps returns nil if it finds nothing wrong.

func (f Facts) beforeChecks() *Verdict {
	return cmp.Or(f.judgeEnd(), f.judgeReport(), f.judgeChanges())
}

func (f Facts) judgeEnd() *Verdict {
	w := f.Worker
	status := w.Status
	if w.Met {
		// The status is one that the success predicate lists, or comes from being stopped.
		status = 0
	}
	blocked := w.Report != nil && w.Report.Kind == report.Blocked
	// If success merely failed to come and the worker said why, its report is the better reason.
	failure, failed := errors.AsType[wait.Failure](w.Cause)
	explained := failed && !failure.Held && blocked && !f.Rules.Plain
	switch {
	case w.Cause != nil && !explained:
		return f.cutShort(w.Cause, w.Exit, "the worker")
	case f.Changes.Err != nil:
		return new(Failed("the run could not be completed", ui.FirstLine(f.Changes.Err.Error()), "remove that cause and launch again"))
	case w.OverLimit:
		return new(limitExceeded(f.Rules.Limits, w.Limit, "the worker"))
	case w.Lost != nil:
		return new(Failed(outputCutShort, w.Lost.Error(), "its end is in output.log in "+task.RunRecord))
	case f.Rules.Plain && status != 0:
		return &Verdict{State: run.Failed, ExitStatus: status, Headline: fmt.Sprintf("the command exited with status %d", status)}
	case blocked:
		return new(Blocked(task.WorkerReports, w.Report.Summary, cmp.Or(w.Report.Next, "give the worker what it lacks")))
	case w.Agent != nil && w.Agent.Ending != agent.Completed && !w.stoppedOnSuccess():
		return f.failed("the agent did not finish its turn", cmp.Or(ui.FirstLine(w.Agent.Detail), w.Agent.Ending))
	case status != 0:
		return f.failed(fmt.Sprintf("the worker exited with status %d", status), "")
	}
	return nil
}

// stoppedOnSuccess reports whether the launcher ended the worker because its success predicates held.
func (w Worker) stoppedOnSuccess() bool { return w.Met && !w.Exited }

// judgeReport requires a task's worker to say that it has finished, unless it is a command that exited 0.
func (f Facts) judgeReport() *Verdict {
	w, role := f.Worker, f.Rules.Role.Traits()
	// A reviewer's findings count as its report, and so do a planner's tasks.
	silent := w.Report == nil && w.Findings == 0 && (w.Reported == 0 || !role.Proposes)
	switch {
	case !f.Rules.HasTask:
	case w.Agent != nil && silent && role.NeedsVerdict:
		return f.failed(noVerdict, "")
	case w.Agent != nil && silent:
		return f.failed("the agent ended without running `agentflow report done`", "")
	case w.Report == nil && (w.stoppedOnSuccess() || w.Status != 0):
		return f.failed("the success predicate held, but the worker neither exited 0 nor ran `agentflow report done`", "")
	}
	return nil
}

func (f Facts) judgeChanges() *Verdict {
	switch c := f.Changes; {
	case (f.Rules.HasTask || f.Rules.Private) && len(c.ControlFiles) > 0:
		return new(Blocked("control files were created or changed", ui.Summarize(c.ControlFiles), "look at them, and at the rest of the work"))
	case len(c.SetAside) > 0:
		return new(Failed("some of the worker's changes were set aside", ui.Summarize(c.SetAside), "find the worker's versions in "+run.SetAsideDir+"/ in "+task.RunRecord))
	case !f.Rules.HasTask:
	case f.Rules.Role.Traits().Writes && len(c.Files) == 0:
		return f.failed("the worker exited 0 but changed nothing", "")
	case c.Objection != nil:
		return c.Objection
	case f.Worker.Findings > 0:
		v := Blocked("the reviewer reported findings", "", "")
		v.ReviewHasFindings = true
		return &v
	}
	return nil
}

func (f Facts) judgeChecks() *Verdict {
	c := f.Checks
	firstFailed := slices.IndexFunc(c.Results, func(check run.Check) bool { return !check.Passed })
	switch {
	case c.Objection != nil:
		return c.Objection
	case c.Err != nil:
		return f.cutShort(c.Err, c.Last, "the checks")
	case c.Last.OverLimit:
		return new(limitExceeded(f.Rules.Limits, c.Last.Limit, "the check `"+c.Results[len(c.Results)-1].Command+"`"))
	case c.Unstartable != nil:
		v := Failed("the environment is at fault, and not the work", c.Unstartable.Problem, c.Unstartable.Next)
		v.Environment = true
		return &v
	case firstFailed >= 0:
		check := c.Results[firstFailed]
		return f.failed(fmt.Sprintf("the check `%s` failed with status %d", check.Command, check.Status), "")
	case len(c.Results) != f.Rules.Checks:
		return f.failed("not every check was run", "")
	}
	return nil
}

// judgeBaseChecks leaves it to a person if the checks pass only because the work changed what judges it.
func (f Facts) judgeBaseChecks() *Verdict {
	b, next := f.AtBase, "read the changes to these files"
	if b.Commit != nil {
		next += fmt.Sprintf(" in `git diff %.12s %s`", b.Commit.Base, ui.Word(b.Commit.Branch))
	}
	if f.Rules.HasTask {
		next += task.AcceptChanges + "agentflow beads except " + ui.Word(b.Task) + " --reason TEXT"
	} else {
		next += ", and undo them if they weaken the checks"
	}
	_, late := errors.AsType[wait.Limit](b.Err)
	firstFailed := slices.IndexFunc(b.Results, func(check run.Check) bool { return !check.Passed })
	switch {
	case b.Err != nil && !late:
		return f.cutShort(b.Err, b.Last, "the checks")
	case len(b.Files) == 0:
	case len(b.Unknown) > 0:
		return new(Blocked("the work changed what judges it, and the base's version of these files is hidden, too large, in conflict or not on this machine", ui.Summarize(b.Unknown), next))
	case firstFailed >= 0 && len(b.Added) == len(b.Files):
		return new(Blocked("the check `"+b.Results[firstFailed].Command+"` passes only with these files, which the work added", ui.Summarize(b.Files), next))
	case firstFailed >= 0:
		return new(Blocked("the check `"+b.Results[firstFailed].Command+"` passes only with the work's version of these files", ui.Summarize(b.Files), next))
	case late || b.Last.OverLimit || len(b.Results) != f.Rules.Checks:
		return new(Blocked("the checks did not finish with the base's version of these files", ui.Summarize(b.Files), next))
	}
	return nil
}

// judgeEvidence blocks a task when nothing went wrong, but nothing proves the work either.
func (f Facts) judgeEvidence() *Verdict {
	switch role := f.Rules.Role.Traits(); {
	case !f.Rules.HasTask:
	case role.NeedsVerdict && !f.Worker.Approved:
		return new(Blocked(noVerdict, "", "have the reviewer give one"+offerLog(f.Rules.Run)))
	case role.RunsChecks && !role.NeedsVerdict && f.Rules.Checks == 0:
		return new(Blocked("the manifest has no checks, so nothing proves the work", "", "look at the work and close the task yourself, or add checks"))
	}
	return nil
}

func (f Facts) failed(headline, detail string) *Verdict {
	if f.Rules.NoWorker {
		return new(Failed(headline, detail, "correct the check or the code"+offerLog(f.Rules.Run)))
	}
	return new(Failed(headline, detail, SeeLog(f.Rules.Run)))
}

// cutShort is StoppedBy for a command in which the policy's limits may have had a part.
func (f Facts) cutShort(cause error, exit sandbox.Exit, who string) *Verdict {
	if _, failed := errors.AsType[wait.Failure](cause); failed && exit.OverLimit {
		return new(limitExceeded(f.Rules.Limits, exit.Limit, who))
	}
	v := StoppedBy(cause, who, f.Rules.Run)
	if _, late := errors.AsType[wait.Limit](cause); late && exit.Throttled {
		v = v.Extend(fmt.Sprintf("; the CPU limit of %v had slowed it", f.Rules.Limits.CPUs))
		v.Next += ", or raise limits.cpus in the policy file"
	}
	return &v
}
