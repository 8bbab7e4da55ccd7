package beads

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/launcher"
)

// A claim makes the guarded writes of one run to the task that it holds.
type claim struct {
	launcher.Claim
	bd *client
}

// metadataFlag sets the keys on stdin, and leaves the others alone. Evidence can
// be longer than an argument may be.
const metadataFlag = "--metadata=@/dev/stdin"

// claimMetadata returns the JSON that a run stores on its task.
func claimMetadata(c launcher.Claim, attempts, excused int, evidence *task.Evidence) string {
	state := task.State{Run: c.Run, Attempts: attempts, Excused: excused, PreviousAssignee: c.Task.Assignee}
	data, _ := json.Marshal(task.RunMetadata(c.Actor, state, evidence)) // Strings and numbers always encode.
	return string(data)
}

func (i issue) heldBy(c launcher.Claim) bool {
	return i.Status == task.InProgress && i.Assignee == c.Actor
}

// Claim assigns the task to the claim's actor. It then checks the blockers again, because bd's update
// does not. If ctx ends meanwhile, the claim is undone.
func (t *Tracker) Claim(ctx context.Context, held launcher.Claim) error {
	c := claim{held, t.bd}
	if err := errors.Join(ctx.Err(), t.bd.checkVersion(ctx)); err != nil {
		return err
	}
	// Never cancel the write, because its result would then be unknown.
	steady := context.WithoutCancel(ctx)
	var updated []issue
	err := t.bd.call(steady, &updated, claimMetadata(c.Claim, c.Attempt, c.Task.Excused, nil), "update", "--actor="+c.Actor,
		"--if-assignee="+c.Task.Assignee, "--if-status="+c.Task.Status,
		"--assignee="+c.Actor, "--status="+launcher.StatusInProgress, metadataFlag, "--", c.Task.ID)
	switch {
	case hosttool.Status(err) == guardMismatch:
		return taken(c.Claim)
	case err == nil && len(updated) == 1 && updated[0].ID != c.Task.ID:
		// The task was deleted after it was read, and bd took its id as a prefix of another task's.
		err = notFound(c.Task.ID, nil)
		c.Task.ID, c.Task.Attempts, c.Task.Excused = updated[0].ID, 0, 0
	case err == nil:
		if err = c.confirm(ctx); err == nil {
			return nil
		}
	case transient(err) && c.confirm(ctx) == nil:
		return nil // The write landed, and only its answer was lost.
	}
	return c.undo(steady, err)
}

func taken(c launcher.Claim) error {
	return finding.Finding{
		Code:    finding.TaskTaken,
		Problem: fmt.Sprintf("task %s changed hands or status while this launch was starting", c.Task.ID),
		Next:    "see who has it with: bd show " + ui.Word(c.Task.ID),
	}
}

// confirm checks, after the handover, that the run holds the task and that nothing blocks it.
func (c claim) confirm(ctx context.Context) error {
	l, err := c.bd.list(ctx)
	if err != nil {
		return err
	}
	if i, _ := l.graph.Get(c.Task.ID); i.Status == task.InProgress && i.Assignee == c.Actor && free(l.graph, i.ID) {
		return ctx.Err()
	}
	i, err := c.bd.read(ctx, c.Task.ID)
	if err != nil {
		return err
	}
	if !i.heldBy(c.Claim) {
		return taken(c.Claim)
	}
	// i was read after the listing, so its neighbours may show a newer blocker.
	g, near := l.graphWith(i), i.neighbours()
	blockers := g.Describe(g.Blockers(i.ID, time.Now()))
	if len(blockers) == 0 {
		blockers = near.Describe(near.Blockers(i.ID, time.Now()))
	}
	if len(blockers) == 0 {
		blockers, err = c.bd.confirmUnblocked(ctx, g, i.ID)
	}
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

// undo releases a claim that may or may not have been written, and returns cause. If the release
// fails, it adds a finding that says how to release the claim later.
func (c claim) undo(ctx context.Context, cause error) error {
	err := c.release(ctx, launcher.Outcome{Status: c.Task.Status, Attempts: c.Task.Attempts, Excused: c.Task.Excused})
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
func (c claim) release(ctx context.Context, o launcher.Outcome) error {
	err := c.bd.call(ctx, new([]issue), claimMetadata(c.Claim, o.Attempts, o.Excused, o.Evidence), "update", "--actor="+c.Actor,
		"--if-assignee="+c.Actor, "--if-status="+launcher.StatusInProgress,
		"--assignee="+c.Task.Assignee, "--status="+o.Status, metadataFlag, "--", c.Task.ID)
	switch hosttool.Status(err) {
	case 0:
		return nil
	case guardMismatch:
		return launcher.ErrClaimLost
	}
	i, err := c.diagnose(ctx, err)
	if errors.Is(err, launcher.ErrClaimLost) && i.shows(c.Claim, o) {
		return nil // The write landed, and only its answer was lost.
	}
	return err
}

// Renew starts the lease, or extends it, for bd's five minutes.
func (t *Tracker) Renew(ctx context.Context, held launcher.Claim) error {
	c := claim{held, t.bd}
	if err := t.bd.checkVersion(ctx); err != nil {
		return err
	}
	var beat struct{ ID string }
	err := t.bd.call(ctx, &beat, "", "heartbeat", "--actor="+c.Actor, "--", c.Task.ID)
	if err == nil && beat.ID == c.Task.ID {
		return nil
	}
	if err == nil {
		err = failed("heartbeat", nil, fmt.Errorf("it answered for %q", beat.ID))
	}
	_, err = c.diagnose(ctx, err)
	return err
}

// diagnose reads the task after a failed call. It returns ErrClaimLost if the
// store says so, and otherwise cause.
func (c claim) diagnose(ctx context.Context, cause error) (issue, error) {
	i, err := c.bd.read(ctx, c.Task.ID)
	if isNotFound(err) || err == nil && !i.heldBy(c.Claim) {
		return i, launcher.ErrClaimLost
	}
	return i, cause
}
