package beads

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
	"agentflow/launcher"
)

// Claim hands the task to c.Actor, and checks the blockers again, since bd's
// handover does not. If ctx ends meanwhile, the claim is undone.
func (t *Tracker) Claim(ctx context.Context, c launcher.Claim) error {
	if err := errors.Join(ctx.Err(), t.checkVersion(ctx)); err != nil {
		return err
	}
	// A write that is cut short leaves its result unknown.
	steady := context.WithoutCancel(ctx)
	var updated []issue
	err := t.call(steady, &updated, claimMetadata(c, c.Attempt, nil), "update", "--actor="+c.Actor,
		"--if-assignee="+c.Task.Assignee, "--if-status="+c.Task.Status,
		"--assignee="+c.Actor, "--status="+launcher.StatusInProgress, metadataFlag, "--", c.Task.ID)
	switch {
	case hosttool.Status(err) == guardMismatch:
		return taken(c)
	case err == nil && len(updated) == 1 && updated[0].ID != c.Task.ID:
		// The task was deleted after it was read, and bd completed its id.
		err = notFound(c.Task.ID, nil)
		c.Task.ID, c.Task.Attempts = updated[0].ID, 0
	case err == nil:
		if err = t.confirm(ctx, c); err == nil {
			return nil
		}
	case passing(err) && t.confirm(ctx, c) == nil:
		return nil // The write landed, and only its answer was lost.
	}
	return t.undo(steady, c, err)
}

func taken(c launcher.Claim) error {
	return finding.Finding{
		Code:    finding.TaskTaken,
		Problem: fmt.Sprintf("task %s changed hands or status while this launch was starting", c.Task.ID),
		Next:    "see who has it with: bd show " + ui.Word(c.Task.ID),
	}
}

func (t *Tracker) confirm(ctx context.Context, c launcher.Claim) error {
	l, err := t.list(ctx)
	if err != nil {
		return err
	}
	if i, free := l.free(c.Task.ID); free && i.heldBy(c) {
		return ctx.Err()
	}
	i, err := t.read(ctx, c.Task.ID)
	if err != nil {
		return err
	}
	if !i.heldBy(c) {
		return taken(c)
	}
	blockers, err := t.blockers(ctx, i)
	if err != nil {
		return err
	}
	if len(blockers) > 0 {
		return finding.Finding{
			Code:    finding.TaskBlocked,
			Problem: fmt.Sprintf("task %s waits for %s", c.Task.ID, strings.Join(blockers, "; ")),
			Next:    "finish that first, then launch again",
		}
	}
	return ctx.Err()
}

// undo takes back a handover that may or may not have happened, and returns
// cause, with the way to release the claim if that is still in doubt.
func (t *Tracker) undo(ctx context.Context, c launcher.Claim, cause error) error {
	err := t.release(ctx, c, launcher.Outcome{Status: c.Task.Status, Attempts: c.Task.Attempts})
	if err == nil || errors.Is(err, launcher.ErrClaimLost) {
		return cause
	}
	return append(finding.From(cause), finding.Finding{
		Code:    finding.ClaimStranded,
		Problem: fmt.Sprintf("task %s may still be claimed by %s: %v", c.Task.ID, c.Actor, err),
		Next:    "once Beads works again, run: agentflow runs recover",
	})
}

// release ends the claim in one guarded write, which gives the task back to
// its earlier assignee.
func (t *Tracker) release(ctx context.Context, c launcher.Claim, o launcher.Outcome) error {
	err := t.call(ctx, new([]issue), claimMetadata(c, o.Attempts, o.Evidence), "update", "--actor="+c.Actor,
		"--if-assignee="+c.Actor, "--if-status="+launcher.StatusInProgress,
		"--assignee="+c.Task.Assignee, "--status="+o.Status, metadataFlag, "--", c.Task.ID)
	switch hosttool.Status(err) {
	case 0:
		return nil
	case guardMismatch:
		return launcher.ErrClaimLost
	}
	i, err := t.explain(ctx, c, err)
	if errors.Is(err, launcher.ErrClaimLost) && i.shows(c, o) {
		return nil // The write landed, and only its answer was lost.
	}
	return err
}

// Renew starts the lease, or extends it, for bd's five minutes.
func (t *Tracker) Renew(ctx context.Context, c launcher.Claim) error {
	if err := t.checkVersion(ctx); err != nil {
		return err
	}
	var beat struct{ ID string }
	err := t.call(ctx, &beat, "", "heartbeat", "--actor="+c.Actor, "--", c.Task.ID)
	if err == nil && beat.ID == c.Task.ID {
		return nil
	}
	if err == nil {
		err = failed("heartbeat", nil, fmt.Errorf("it answered for %q", beat.ID))
	}
	_, err = t.explain(ctx, c, err)
	return err
}

// explain reads the task after a failed call. It returns ErrClaimLost if the
// store says so, and otherwise cause.
func (t *Tracker) explain(ctx context.Context, c launcher.Claim, cause error) (issue, error) {
	i, err := t.read(ctx, c.Task.ID)
	if isNotFound(err) || err == nil && !i.heldBy(c) {
		return i, launcher.ErrClaimLost
	}
	return i, cause
}
