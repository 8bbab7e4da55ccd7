package beads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workflow/holder"
)

// An Exception is the result of Except: the task, and the waiver stored on it.
type Exception struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Title   string `json:"title"`
	State   string `json:"state"`
	// Exception says who waived which evidence, and why.
	Exception string `json:"exception"`
	// Repeated is set if the task had been closed with it before this call.
	Repeated bool `json:"repeated"`
}

// Except closes a task without its evidence, by actor's decision. The exception is stored as the close
// reason, so one write does both. A comment repeats the exception, because reopening a task clears its
// close reason.
func (t *Tracker) Except(ctx context.Context, stateDir, id, actor, why string) (Exception, error) {
	i, err := t.bd.readChecked(ctx, id)
	if err != nil {
		return Exception{}, err
	}
	repeated := i.task().Excepted()
	if !repeated {
		if err := t.checkExceptable(ctx, i, stateDir, actor); err != nil {
			return Exception{}, err
		}
		reason := task.Exception{By: actor, Why: why, Waived: missingEvidence(i.task())}.Format()
		if i, err = t.closeAs(context.WithoutCancel(ctx), i, actor, reason); err != nil {
			return Exception{}, err
		}
	}
	if !i.task().HasComment(i.CloseReason) {
		if err := t.bd.addComment(context.WithoutCancel(ctx), id, task.Comment{Author: actor, Text: i.CloseReason}); err != nil {
			return Exception{}, finding.Finding{
				Code: finding.CommentFailed, Problem: fmt.Sprintf("task %s is closed with the exception, but may lack its comment: %v", id, err),
				Next: "run the same command again",
			}
		}
	}
	return Exception{1, i.ID, i.Title, string(i.Status), i.CloseReason, repeated}, nil
}

// missingEvidence says what an exception for the task waives.
func missingEvidence(t task.Task) string {
	a := t.LastAttempt()
	if a.Run == "" {
		return "all evidence, since no run has given any for this work"
	}
	return fmt.Sprintf("what run %s lacked: %s; Changed: %s; Checks: %s", a.Run, a.Reason, a.Changed, cmp.Or(a.Checks, task.NoChecksRun))
}

func (t *Tracker) checkExceptable(ctx context.Context, i issue, stateDir, actor string) error {
	refuse := func(code, problem, next string) error {
		return finding.Finding{Code: code, Problem: fmt.Sprintf("task %v %s", i.task(), problem), Next: next}
	}
	if i.Status == task.Closed {
		return refuse(finding.TaskClosed, "is closed, and not by an exception", "there is nothing to waive; see why it closed with: bd show "+ui.Word(i.ID))
	}
	leaseEnd := i.task().LeaseEnd()
	switch run, err := holder.Find(stateDir, i.task()); {
	case err != nil:
		return err
	case run.Live:
		return refuse(finding.TaskTaken, "is held by the live run "+run.ID, "wait for it, or end it with: agentflow runs stop "+run.ID)
	case i.Status == task.InProgress && !run.Local && i.Assignee != actor && leaseEnd.After(time.Now()):
		return refuse(finding.TaskTaken, fmt.Sprintf("is claimed by %q, who may be at work elsewhere", i.Assignee),
			"ask its holder, or wait until the lease ends at "+leaseEnd.UTC().Format(time.RFC3339))
	}
	// An exception waives evidence, and not the order of the work. A deferral only says when to start.
	blockers, err := t.bd.describeBlockers(ctx, i, task.OwnDeferral)
	if len(blockers) > 0 {
		return refuse(finding.TaskBlocked, "waits for "+ui.Some(blockers, 10), "see what to do first with: agentflow beads explain "+ui.Word(i.ID))
	}
	return err
}

// closeAs closes the task as actor. bd lets only the assignee close a task, so closeAs assigns it to
// actor first, and restores the assignee afterwards. The first write fails if a launch has claimed the
// task since it was read.
func (t *Tracker) closeAs(ctx context.Context, i issue, actor, reason string) (issue, error) {
	assign := func(from, to string, guards ...string) error {
		args := append([]string{"update", "--actor=" + actor, "--if-assignee=" + from, "--assignee=" + to}, guards...)
		return t.bd.call(ctx, new([]issue), "", append(args, "--", i.ID)...)
	}
	changed := finding.Finding{
		Code: finding.TaskTaken, Problem: fmt.Sprintf("task %s changed hands or status meanwhile", i.ID),
		Next: "see how it stands with: agentflow beads explain " + ui.Word(i.ID),
	}
	if err := assign(i.Assignee, actor, "--if-status="+string(i.Status)); hosttool.Status(err) == guardMismatch {
		return i, changed
	} else if err != nil {
		return i, err
	}
	closeErr := t.bd.call(ctx, new([]issue), reason, "close", "--actor="+actor, "--reason-file=-", "--", i.ID)
	var backErr error
	if i.Assignee != actor {
		backErr = assign(actor, i.Assignee)
	}
	switch now, err := t.bd.read(ctx, i.ID); {
	case err != nil:
		return i, errors.Join(closeErr, err)
	case now.task().Excepted():
		return now, nil
	case closeErr == nil, hosttool.Status(backErr) == guardMismatch:
		return i, changed
	}
	return i, errors.Join(closeErr, backErr)
}
