package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
)

// settleTask finishes or undoes the last write to the graph that the journal intends.
func (r *recovery) settleTask(ctx context.Context, report *Recovery) {
	var claimed claimRecord
	if !r.past.Last("claiming", &claimed) || r.past.Last("unclaimed", nil) {
		report.Complete, report.Reason = true, "it held no task, and its files are in order"
		return
	}
	c := Claim{
		Task:  Task{ID: claimed.Task, Status: claimed.PreviousStatus, Assignee: claimed.PreviousAssignee, Attempts: claimed.PreviousAttempts},
		Actor: claimed.Actor, Run: r.record.ID, Attempt: claimed.Attempt,
	}
	report.Reason, report.Next = "task "+c.Task.ID+" may still be claimed by it", "run: agentflow runs recover"
	if r.Tracker == nil {
		return
	}
	o, err := r.deliver(ctx, c, claimed.Store, report)
	switch {
	case errors.Is(err, ErrClaimLost):
		report.Complete, report.Reason, report.Next = true, "task "+c.Task.ID+" is not held by it, and was left as it is", ""
	case err != nil:
		r.warn(finding.TrackerFailed, err)
		report.Reason = "the outcome could not be written to task " + c.Task.ID
		report.Next = "remove that cause, and run: agentflow runs recover; or see to the task yourself, and delete " + r.record.Dir
	default:
		report.Complete, report.Status, report.Reason = true, o.Status, fmt.Sprintf("task %s is %s: %s", c.Task.ID, o.Status, report.Reason)
		if commit := r.result.Commit; commit != nil && o.Status == StatusClosed {
			r.warn(finding.WorktreeFailed, r.accept(commit.ID))
			report.Next = "review the work, and merge " + commit.Branch + " if you accept it"
		}
	}
}

func (r *recovery) deliver(ctx context.Context, c Claim, store string, report *Recovery) (Outcome, error) {
	var o Outcome
	r.tracker = r.Tracker(r.past.Workspace)
	// In another store the task would seem to have changed hands.
	if now, err := r.tracker.Store(); err != nil {
		return o, err
	} else if string([]rune(now)) != store { // As JSON has stored it.
		return o, finding.Finding{
			Code: finding.BeadsStoreChanged, Problem: fmt.Sprintf("run %s claimed its task in %s, and the store here is %s", c.Run, store, now),
			Next: "run: BEADS_DIR=" + ui.Word(store) + " agentflow runs recover " + c.Run,
		}
	}
	r.deliverCheckpoint(ctx, c, r.past)
	r.result.Reported = triage.Journalled(r.past)
	if err := r.file(ctx, c); err != nil {
		return o, err
	}
	switch {
	case r.past.Last("finishing", &o):
		report.Reason, report.Next = "the outcome in the run's journal was delivered", r.toDecide()
		if o.Status == StatusBlocked && !r.hasFindings() {
			report.Next = "see why with: agentflow runs show " + c.Run
		}
	case r.past.Last("working", nil) && r.mayRequeue(c):
		o = r.requeued(c, report)
	case r.past.Last("working", nil):
		o = r.blocked(c, "its launcher died before the work was judged", report)
	default:
		o = notStarted(c)
		report.Reason, report.Next = "its launcher died before the worker was started", ""
		r.warn(finding.RecordFailed, r.record.Intend("finishing", o))
	}
	err := r.tracker.Resume(ctx, c, o)
	if finding.Has(err, finding.CloseRefused) {
		o = r.blocked(c, "the work is done, but the task could not be closed: "+finding.From(err)[0].Problem, report)
		err = r.tracker.Resume(ctx, c, o)
	}
	return o, err
}

// blocked journals the outcome, so that a second recovery writes the very same comment.
func (r *recovery) blocked(c Claim, reason string, report *Recovery) Outcome {
	report.Reason = reason
	report.Next = fmt.Sprintf("look at the work with `agentflow runs show %s`; to go on from it: agentflow launch %s --retry", c.Run, ui.Word(c.Task.ID))
	o := Outcome{Status: StatusBlocked, Attempts: c.Attempt, Evidence: r.unfinishedWork()}
	if r.hasFindings() {
		// It has no verdict, so the review is run again once they are decided.
		actor, _ := runid.SplitActor(c.Actor)
		report.Next, o.Attempts, o.Evidence = "", 0, &task.Evidence{Version: task.Version, Run: c.Run, Actor: actor, Role: task.RoleReviewer}
	}
	report.Next = strings.Trim(report.Next+"; "+r.toDecide(), "; ")
	lines := slices.Concat(
		[]string{fmt.Sprintf("agentflow run %s, attempt %d: recovered", c.Run, c.Attempt), "Reason: " + reason, "Changed: " + r.changedText()},
		r.reportedLines(), []string{"Risks: " + r.risksText(), "Next: " + report.Next})
	for i, line := range lines {
		lines[i] = ui.Line(line)
	}
	o.Comment = strings.Join(lines, "\n")
	o = r.screened(o)
	r.warn(finding.RecordFailed, r.record.Intend("finishing", o))
	return o
}

// unfinishedWork keeps the dead run's actor from reviewing work that it had a hand in.
func (r *recovery) unfinishedWork() *task.Evidence {
	var claimed claimRecord
	if len(r.result.Changed) > 0 {
		r.past.Last("claiming", &claimed)
	}
	return claimed.Unfinished
}

func (r *recovery) accept(commit string) error {
	var planned Summary
	r.past.Last("planned", &planned)
	if planned.Role != "writer" {
		return nil
	}
	store, err := r.worktrees()
	if err != nil {
		return err
	}
	return store.AcceptAt(cmp.Or(planned.Line, r.Task), commit)
}
