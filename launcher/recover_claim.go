package launcher

import (
	"context"
	"errors"
	"fmt"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/launcher/internal/verdict"
)

// endClaim finishes or undoes the last write to the task that the journal announces.
func (r *recovery) endClaim(ctx context.Context) recoveryStatus {
	claimed := r.past.Claim
	if claimed == nil || r.past.Unclaimed {
		return recoveryStatus{complete: true, headline: "it held no task, and its files are in order"}
	}
	subject := "task " + claimed.Task
	if r.openTracker == nil {
		return recoveryStatus{headline: subject + " may still be claimed by it", next: recoverAgain}
	}
	o, status, err := r.deliver(ctx, &heldTask{s: r.s, tracker: r.openTracker(r.record.Workspace), claim: Claim{
		Task: Task{
			ID: claimed.Task, Status: claimed.PreviousStatus, Assignee: claimed.PreviousAssignee,
			Attempts: claimed.PreviousAttempts, Excused: claimed.PreviousExcused,
		},
		Actor: claimed.Actor, Run: r.record.ID, Attempt: claimed.Attempt,
	}})
	switch {
	case errors.Is(err, ErrClaimLost):
		return recoveryStatus{complete: true, headline: subject + " is not held by it, and was left as it is"}
	case err != nil:
		r.s.Warn(finding.TrackerFailed, err)
		return recoveryStatus{
			headline: "the outcome could not be written to " + subject,
			next:     "remove that cause, and " + recoverAgain + "; or see to the task yourself, and delete " + r.record.Dir,
		}
	}
	status.complete, status.taskStatus, status.headline = true, o.Status, subject+" is "+o.Status+": "+status.headline
	if commit := r.s.Result.Commit; commit != nil && o.Status == StatusClosed {
		r.s.Warn(finding.WorktreeFailed, r.workspace().Accept(commit.ID))
		status.next = nextForBranch(claimed.Task, commit.Branch)
	}
	return status
}

// deliver writes to the task all that the dead launcher still had to: its last
// checkpoint, what its worker reported, and an outcome.
func (r *recovery) deliver(ctx context.Context, held *heldTask) (o Outcome, status recoveryStatus, err error) {
	if err := r.checkStore(held.tracker); err != nil {
		return o, status, err
	}
	if saved := r.past.UnstoredCheckpoint; saved != nil {
		held.warnUnstoredCheckpoint(held.storeCheckpoint(ctx, *saved))
	}
	r.s.Result.Reported = r.past.Reported
	if err := held.fileReported(ctx, r.past.Reported); err != nil {
		return o, status, err
	}
	if o, status, err = r.checkedOutcome(ctx, held); err != nil {
		return o, status, err
	}
	err = held.tracker.Resume(ctx, held.claim, o)
	if !finding.Has(err, finding.CloseRefused) {
		return o, status, err
	}
	if o, status, err = r.block(held, closeRefused, finding.From(err)[0].Problem); err != nil {
		return o, status, err
	}
	return o, status, held.tracker.Resume(ctx, held.claim, o)
}

// checkStore refuses another store than the one in which the claim was made. In
// another store the task would seem to have changed hands.
func (r *recovery) checkStore(tracker Tracker) error {
	then, id := r.record.PathNow(r.s.StateDir, r.past.Claim.Store), r.record.ID
	now, err := tracker.Store()
	// The conversion replaces invalid UTF-8, as JSON did when the claim was journalled.
	if err != nil || string([]rune(now)) == then {
		return err
	}
	return finding.Finding{
		Code: finding.BeadsStoreChanged, Problem: fmt.Sprintf("run %s claimed its task in %s, and the store here is %s", id, then, now),
		Next: "run: BEADS_DIR=" + ui.Word(then) + " agentflow runs recover " + id,
	}
}

// chooseOutcome returns the outcome that is in the journal, or else journals a new one.
func (r *recovery) chooseOutcome(held *heldTask) (Outcome, recoveryStatus, error) {
	switch stored := r.past.Outcome; {
	case stored != nil:
		evidence, err := decodeEvidence(stored.Evidence, r.record.Dir)
		status := recoveryStatus{headline: "the outcome in the run's journal was delivered", next: decideReported(r.s.Result)}
		if stored.Status == StatusBlocked && !hasFindings(r.s.Result) {
			status.next = "see why with: agentflow runs show " + r.record.ID
		}
		return Outcome{
			Status: stored.Status, Reason: stored.Reason, Comment: stored.Comment, Attempts: stored.Attempts, Excused: stored.Excused, Evidence: evidence,
		}, status, err
	case r.past.Scope == nil:
		o := held.notStarted()
		held.journalOutcome(o)
		return o, recoveryStatus{headline: "its launcher died before the worker was started"}, nil
	case r.mayRequeue():
		// The attempt is counted, so that a task which kills its launcher comes to an end.
		status := recoveryStatus{headline: "its launcher died before the work was judged, and the next pull goes on from that work"}
		evidence, err := r.evidenceFromClaim()
		if err != nil {
			return Outcome{}, status, err
		}
		o := Outcome{Status: StatusOpen, Attempts: held.claim.Attempt, Excused: held.claim.Task.Excused, Evidence: evidence}
		return r.commentAndJournal(held, o, status), status, nil
	}
	return r.block(held, "its launcher died before the work was judged", "")
}

// mayRequeue reports whether the task can go on with nobody looking at it first. It can
// if a pull launched it, it has an attempt left, and its worker did not touch
// control files, leave a secret in its work or report findings.
func (r *recovery) mayRequeue() bool {
	found := finding.List(r.s.Result.Findings)
	touchedControlFiles := finding.Has(found, finding.ControlFileChanged) || finding.Has(found, finding.ControlFileCreated)
	attemptLeft := r.past.Plan != nil && r.past.Claim.Attempt < r.past.Plan.Attempts
	return r.past.Pulled && attemptLeft && !touchedControlFiles && !finding.Has(found, finding.SecretInWork) && !hasFindings(r.s.Result)
}

// block journals and returns an outcome that leaves the task to a person.
func (r *recovery) block(held *heldTask, headline, detail string) (Outcome, recoveryStatus, error) {
	c := held.claim
	evidence, err := r.evidenceFromClaim()
	if err != nil {
		return Outcome{}, recoveryStatus{}, err
	}
	o := Outcome{Status: StatusBlocked, Attempts: c.Attempt, Evidence: evidence}
	v := verdict.Blocked(headline, detail, "look at the work with `agentflow runs show "+c.Run+"`").
		Offer("go on from it", "agentflow launch "+ui.Word(c.Task.ID)+" --retry")
	if hasFindings(r.s.Result) {
		// The review has no verdict, so it is run again once its findings are decided.
		actor, _ := runid.SplitActor(c.Actor)
		v.Next, o.Attempts, o.Evidence = "", 0, &task.Evidence{Version: task.Version, Run: c.Run, Actor: actor, Role: task.RoleReviewer}
	}
	status := recoveryStatus{headline: headline, detail: detail, next: v.Then(decideReported(r.s.Result)).Next}
	return r.commentAndJournal(held, o, status), status, nil
}

// commentAndJournal gives o its comment, journals it, and returns it.
func (r *recovery) commentAndJournal(held *heldTask, o Outcome, status recoveryStatus) Outcome {
	filter := outcomeFilter(status.detail, r.s.Result, r.s.Secrets)
	o.Comment = filter(recoveryComment(held.claim, r.s.Result, status.reason(), status.next))
	held.journalOutcome(o)
	return o
}

// evidenceFromClaim returns what keeps the dead run's actor from reviewing work that it had a hand in.
func (r *recovery) evidenceFromClaim() (*task.Evidence, error) {
	if len(r.s.Result.Changed) == 0 {
		return nil, nil
	}
	return decodeEvidence(r.past.Claim.Unfinished, r.record.Dir)
}
