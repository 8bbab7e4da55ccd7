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
func (t *Tracker) Finish(ctx context.Context, c launcher.Claim, o launcher.Outcome) error {
	ctx = context.WithoutCancel(ctx)
	err := t.checkVersion(ctx)
	if err != nil {
		return err
	}
	switch o.Status {
	case launcher.StatusClosed:
		err = t.close(ctx, c, o)
	case launcher.StatusBlocked, launcher.StatusOpen:
		err = t.release(ctx, c, o)
	default:
		err = fmt.Errorf("a claim cannot end with the status %q", o.Status)
	}
	if err != nil {
		return err
	}
	return t.comment(ctx, c, o)
}

func (t *Tracker) comment(ctx context.Context, c launcher.Claim, o launcher.Outcome) error {
	comment := text(o.Comment)
	if comment == "" {
		return nil
	}
	if err := t.addRemark(ctx, c.Task.ID, remark{c.Actor, comment}); err != nil {
		return finding.Finding{
			Code:    finding.CommentFailed,
			Problem: fmt.Sprintf("task %s is now %s, but may lack the run's comment: %v", c.Task.ID, o.Status, err),
			Next:    "once Beads works again, run: agentflow runs recover",
		}
	}
	return nil
}

// close has no guard to use: bd lets anyone close an unassigned task, and exits
// 0 for one that is closed already. So it proves the claim first, and afterwards
// checks whose close the task carries.
func (t *Tracker) close(ctx context.Context, c launcher.Claim, o launcher.Outcome) error {
	reason := text(o.Reason)
	if reason == "" {
		return errors.New("a task cannot close without a reason")
	}
	if err := t.prove(ctx, c, o.Evidence); err != nil {
		return err
	}
	ours := func(i issue) bool { return i.Status == launcher.StatusClosed && i.CloseReason == reason }
	var closed []issue
	closeErr := t.call(ctx, &closed, reason, "close", "--actor="+c.Actor, "--reason-file=-", "--", c.Task.ID)
	i, _ := exactly(c.Task.ID, closed)
	if closeErr != nil || !ours(i) {
		var err error
		if i, err = t.read(ctx, c.Task.ID); isNotFound(err) {
			return launcher.ErrClaimLost
		} else if err != nil {
			return errors.Join(closeErr, err)
		}
	}
	switch {
	case ours(i) && i.Assignee == c.Actor:
		return nil
	case ours(i) && i.Assignee == "":
		return t.reopen(ctx, c)
	case !i.heldBy(c):
		return launcher.ErrClaimLost
	}
	return t.refusal(ctx, i, closeErr)
}

// prove stores the evidence with a write that only the claim's holder can make.
// The close that follows makes the Dolt commit for both.
func (t *Tracker) prove(ctx context.Context, c launcher.Claim, evidence *task.Evidence) error {
	var updated []issue
	err := t.call(ctx, &updated, claimMetadata(c, c.Attempt, evidence), "update", "--actor="+c.Actor, "--dolt-auto-commit=off",
		"--if-assignee="+c.Actor, "--if-status="+launcher.StatusInProgress, metadataFlag, "--", c.Task.ID)
	if hosttool.Status(err) == guardMismatch {
		return launcher.ErrClaimLost
	} else if err != nil {
		_, err = t.explain(ctx, c, err)
	}
	return err
}

// reopen takes back a close that landed just after the claim was withdrawn.
func (t *Tracker) reopen(ctx context.Context, c launcher.Claim) error {
	err := t.call(ctx, new([]issue), "", "update", "--actor="+c.Actor,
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
func (t *Tracker) refusal(ctx context.Context, i issue, cause error) error {
	blockers, err := t.blockers(ctx, i)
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

// text makes s fit to store. Lines and tabs stay. Other control characters and
// invalid bytes are spelled out, as part of s comes from a worker and bd prints
// it on terminals.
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
