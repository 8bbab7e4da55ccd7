package beads

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/launcher"
)

// Finish ends the claim, even if ctx has ended. bd cannot guard a comment, so
// that is written last, once the outcome is known to be this run's.
//
// After the finding "close-refused" the claim is still held. After
// "comment-failed" it has ended as asked.
func (t *Tracker) Finish(ctx context.Context, held launcher.Claim, o launcher.Outcome) error {
	c := claim{held, t.bd}
	ctx = context.WithoutCancel(ctx)
	err := t.bd.checkVersion(ctx)
	if err != nil {
		return err
	}
	switch o.Status {
	case launcher.StatusClosed:
		err = c.close(ctx, o)
	case launcher.StatusBlocked, launcher.StatusOpen:
		err = c.release(ctx, o)
	default:
		err = fmt.Errorf("a claim cannot end with the status %q", o.Status)
	}
	if err != nil {
		return err
	}
	return c.comment(ctx, o)
}

func (c claim) comment(ctx context.Context, o launcher.Outcome) error {
	comment := text(o.Comment)
	if comment == "" {
		return nil
	}
	if err := c.bd.addComment(ctx, c.Task.ID, task.Comment{Author: c.Actor, Text: comment}); err != nil {
		return finding.Finding{
			Code:    finding.CommentFailed,
			Problem: fmt.Sprintf("task %s is now %s, but may lack the run's comment: %v", c.Task.ID, o.Status, err),
			Next:    "once Beads works again, run: agentflow runs recover",
		}
	}
	return nil
}

// close closes the claimed task. `bd close` has no guard: it lets anyone close an unassigned task, and
// exits 0 for a closed one. So close first confirms the claim with a guarded write, and afterwards
// checks that the task has this run's close reason and assignee.
func (c claim) close(ctx context.Context, o launcher.Outcome) error {
	reason := text(o.Reason)
	if reason == "" {
		return errors.New("a task cannot close without a reason")
	}
	if err := c.prove(ctx, o.Evidence); err != nil {
		return err
	}
	ours := func(i issue) bool { return i.Status == task.Closed && i.CloseReason == reason }
	var closed []issue
	closeErr := c.bd.call(ctx, &closed, reason, "close", "--actor="+c.Actor, "--reason-file=-", "--", c.Task.ID)
	i, _ := exactly(c.Task.ID, closed)
	if closeErr != nil || !ours(i) {
		var err error
		if i, err = c.bd.read(ctx, c.Task.ID); isNotFound(err) {
			return launcher.ErrClaimLost
		} else if err != nil {
			return errors.Join(closeErr, err)
		}
	}
	switch {
	case ours(i) && i.Assignee == c.Actor:
		return nil
	case ours(i) && i.Assignee == "":
		return c.reopen(ctx)
	case !i.heldBy(c.Claim):
		return launcher.ErrClaimLost
	}
	return c.refusal(ctx, i, closeErr)
}

// prove stores the evidence with a write that only the claim's holder can make.
// The close that follows makes the Dolt commit for both.
func (c claim) prove(ctx context.Context, evidence *task.Evidence) error {
	var updated []issue
	err := c.bd.call(ctx, &updated, claimMetadata(c.Claim, c.Attempt, 0, evidence), "update", "--actor="+c.Actor, "--dolt-auto-commit=off",
		"--if-assignee="+c.Actor, "--if-status="+launcher.StatusInProgress, metadataFlag, "--", c.Task.ID)
	if hosttool.Status(err) == guardMismatch {
		return launcher.ErrClaimLost
	} else if err != nil {
		_, err = c.diagnose(ctx, err)
	}
	return err
}

// reopen takes back a close that landed just after the claim was withdrawn.
func (c claim) reopen(ctx context.Context) error {
	err := c.bd.call(ctx, new([]issue), "", "update", "--actor="+c.Actor,
		"--if-assignee=", "--if-status="+launcher.StatusClosed, "--status="+launcher.StatusOpen, "--", c.Task.ID)
	if err != nil {
		return finding.Finding{
			Code:    finding.CloseUnclaimed,
			Problem: fmt.Sprintf("task %s closed just after its claim was withdrawn, and was not reopened: %v", c.Task.ID, err),
			Next:    "reopen it with: bd reopen " + ui.Word(c.Task.ID),
		}
	}
	return launcher.ErrClaimLost
}

// refusal says why a task that is still claimed did not close.
func (c claim) refusal(ctx context.Context, i issue, cause error) error {
	blockers, err := c.bd.describeBlockers(ctx, i)
	switch {
	case err == nil && len(blockers) > 0:
		return finding.Finding{
			Code:    finding.CloseRefused,
			Problem: fmt.Sprintf("bd did not close task %s, which now waits for %s", i.ID, strings.Join(blockers, "; ")),
			Next:    "finish that first, then launch the task again with --retry",
		}
	case cause == nil:
		return failed("close", nil, fmt.Errorf("it exited 0 and left %s in progress", i.ID))
	}
	return cause
}

// text returns s with invalid bytes and control characters escaped, apart from newlines and tabs. Part
// of s may come from a worker, and bd prints stored text on terminals.
func text(s string) string {
	lines := strings.Split(strings.ReplaceAll(s, "\r\n", "\n"), "\n")
	for n, line := range lines {
		cells := strings.Split(line, "\t")
		for m, cell := range cells {
			cells[m] = ui.Line(cell)
		}
		lines[n] = strings.Join(cells, "\t")
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// Resume completes an interrupted Finish. It reads the task, and writes the outcome or the comment if
// either is missing.
func (t *Tracker) Resume(ctx context.Context, held launcher.Claim, o launcher.Outcome) error {
	c := claim{held, t.bd}
	if err := t.bd.checkVersion(ctx); err != nil {
		return err
	}
	i, err := t.bd.read(ctx, c.Task.ID)
	switch {
	case isNotFound(err):
		return launcher.ErrClaimLost
	case err != nil:
		return err
	case i.heldBy(c.Claim):
		return t.Finish(ctx, held, o)
	case !i.shows(c.Claim, o):
		return launcher.ErrClaimLost
	case i.task().HasComment(text(o.Comment)):
		return nil
	}
	return c.comment(context.WithoutCancel(ctx), o)
}

// shows reports whether the task is as this claim's outcome left it.
func (i issue) shows(c launcher.Claim, o launcher.Outcome) bool {
	if o.Status == launcher.StatusClosed {
		return string(i.Status) == o.Status && i.Assignee == c.Actor && i.CloseReason == text(o.Reason)
	}
	s, err := i.task().State()
	return err == nil && string(i.Status) == o.Status && i.Assignee == c.Task.Assignee && s.Run == c.Run && s.Attempts == o.Attempts
}
