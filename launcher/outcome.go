package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// conclude gives the verdict and leaves it on the task.
func (l *launch) conclude(held hold, e evidence) {
	v := e.judge()
	if cause := context.Cause(held.ctx); cause != nil && e.worker.cause == nil {
		// It came after the worker's end, and still nothing may close.
		v = stopped(cause, "the run")
	}
	l.setVerdict(v)
	l.offerUndo()
	if held.claim == nil {
		return
	}
	err := l.finish(held, l.outcome(*held.claim, v))
	if f := finding.From(err); finding.Has(err, finding.CloseRefused) {
		v = verdict{Blocked, exitBlocked, "the work is done, but the task could not be closed: " + f[0].Problem, f[0].Next}
		l.setVerdict(v)
		err = l.finish(held, l.outcome(*held.claim, v))
	}
	switch {
	case errors.Is(err, ErrClaimLost):
		l.setVerdict(stopped(ErrClaimLost, "the run"))
	case finding.Has(err, finding.CommentFailed):
		l.warn(finding.CommentFailed, err) // The outcome itself is stored.
	case err != nil:
		l.warn(finding.TrackerFailed, err)
		l.setVerdict(verdict{
			Failed, exitFailed, v.reason + ", but the outcome could not be written to the task",
			"it waits in the run's journal; once Beads works again, run: agentflow runs recover",
		})
	}
	if l.branch != nil && l.result.State == Done && l.job.Role == "writer" {
		l.warn(finding.WorktreeFailed, l.branch.Accept())
	}
}

// release gives a task back as it was, when its worker could not be started.
func (l *launch) release(held hold) {
	if c := held.claim; c != nil {
		l.warn(finding.TrackerFailed, l.finish(held, notStarted(*c)))
	}
}

func notStarted(c Claim) Outcome {
	return Outcome{Status: c.Task.Status, Attempts: c.Task.Attempts, Comment: "agentflow run " + c.Run + ": the worker was not started."}
}

func (l *launch) finish(held hold, o Outcome) error {
	// A journal that cannot be written is no reason to leave the task claimed.
	l.warn(finding.RecordFailed, l.record.Intend("finishing", o))
	err := l.file(held.ctx, *held.claim)
	held.stop()
	if err == nil {
		err = l.tracker.Finish(context.WithoutCancel(held.ctx), *held.claim, o)
	}
	l.owesOutcome = err != nil && !errors.Is(err, ErrClaimLost)
	return err
}

// outcome decides what becomes of the task, and completes the next request.
func (l *launch) outcome(c Claim, v verdict) Outcome {
	o := Outcome{Status: StatusOpen, Attempts: c.Attempt}
	again := "agentflow launch " + ui.Word(l.Task)
	switch {
	case l.leavesGoalOpen(v):
		o.Attempts = 0
		l.result.Reason += "; " + l.Task + " stays open, as the epic of its tasks"
	case v.state == Done:
		o.Status, o.Evidence = StatusClosed, l.proof()
		if l.inbox.Approved {
			o.Evidence.Verdict = task.Approved
		}
		o.Reason = ui.Line(fmt.Sprintf("Changed: %s; Checks: %s; Risks: %s", l.changedText(), l.checksText(), l.risksText()))
		if l.result.Commit != nil {
			l.result.Next = l.mergeAdvice()
		}
	case l.hasFindings():
		// However the run ended, nothing more can be done until they are decided.
		o.Status, o.Attempts, o.Evidence = StatusBlocked, 0, l.proof()
		l.result.Next = ""
		if v == withFindings {
			o.Evidence.Verdict = task.Findings
		}
	case v == interrupted:
		o.Attempts = c.Attempt - 1
	case l.result.Usage.turnedAway():
		o.Attempts = c.Attempt - 1
		l.result.Next += "; then run: " + again
	case v.state == Blocked || c.Attempt >= l.job.Attempts:
		// Whoever reopens the task decides on fresh attempts.
		o.Status, o.Attempts = StatusBlocked, 0
		l.result.Next += "; to try again: " + again + " --retry"
	default:
		l.result.Next += "; to try again: " + again
	}
	if o.Evidence == nil && len(l.result.Changed) > 0 {
		o.Evidence = l.unfinished()
	}
	l.result.Next = strings.Trim(l.result.Next+"; "+l.toDecide(), "; ")
	o.Comment = l.comment(c)
	return l.screened(o)
}

// comment keeps what was measured apart from what the worker said. Each part is
// one line, so that no text can pose as another part.
func (l *launch) comment(c Claim) string {
	r := l.result
	lines := []string{
		fmt.Sprintf("agentflow run %s, attempt %d of %d: %s", r.Run, c.Attempt, l.job.Attempts, r.State),
		"Reason: " + r.Reason,
		"Changed: " + l.changedText(),
		"Checks: " + l.checksText(),
		fmt.Sprintf("Probe: %s on %s (%s)", r.Probe.Verdict, l.job.Backend, r.Probe.Network),
	}
	if r.Image != nil {
		lines = append(lines, "Image: "+r.Image.String())
	}
	if u := r.Usage; u != nil {
		lines = append(lines, "Usage: "+r.Agent.Provider+", "+u.Summary())
	}
	if r.Report != nil && r.Report.Summary != "" {
		lines = append(lines, "The worker says: "+r.Report.Summary)
	}
	lines = append(append(lines, l.reportedLines()...), "Risks: "+l.risksText())
	if r.Next != "" {
		lines = append(lines, "Next: "+r.Next)
	}
	for i, line := range lines {
		lines[i] = ui.Line(line)
	}
	return strings.Join(lines, "\n")
}

func (l *launch) changedText() string {
	text := cmp.Or(l.filesText(), some(l.result.Changed), "nothing")
	if c := l.result.Commit; c != nil {
		text += fmt.Sprintf(" (commit %s on %s, from %s)", c.ID, c.Branch, c.Base)
	}
	return text
}

func (l *launch) checksText() string {
	var parts []string
	for _, c := range l.result.Checks {
		if c.Passed {
			parts = append(parts, "`"+c.Command+"` passed")
		} else {
			parts = append(parts, fmt.Sprintf("`%s` failed with status %d", c.Command, c.Status))
		}
	}
	return cmp.Or(some(parts), "none run")
}

func (l *launch) risksText() string {
	var parts []string
	for _, f := range l.result.Findings {
		parts = append(parts, f.Error())
	}
	if r := l.result.Report; r != nil && r.Risks != "" {
		parts = append(parts, "the worker says: "+r.Risks)
	}
	return cmp.Or(some(parts), "none reported")
}
