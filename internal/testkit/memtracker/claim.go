package memtracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/launcher"
)

// leaseLength is how long bd grants a lease for.
const leaseLength = 5 * time.Minute

// Claim hands the task to c.Actor, provided that it is as c.Task shows it and nothing blocks it.
func (m *Tracker) Claim(ctx context.Context, c launcher.Claim) error {
	return m.do("Claim", func() error {
		t := m.find(c.Task.ID)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case t == nil:
			return refused("%s does not exist", c.Task.ID)
		case !stillHas(t, task.Status(c.Task.Status), c.Task.Assignee):
			return finding.Finding{Code: finding.TaskTaken, Problem: "task " + t.ID + " changed hands or status", Next: "see who has it"}
		}
		apply(t, task.Change{Status: task.InProgress, Assignee: &c.Actor, Metadata: claimKeys(c, c.Attempt, c.Task.Excused, nil)})
		// bd's handover ignores blockers, so a blocked task is claimed and then given back.
		g := m.listing()
		if open := g.Describe(g.Blockers(t.ID, time.Now())); len(open) > 0 {
			release(t, c, launcher.Outcome{Status: c.Task.Status, Attempts: c.Task.Attempts, Excused: c.Task.Excused})
			return finding.Finding{
				Code: finding.TaskBlocked, Problem: "task " + t.ID + " waits for " + strings.Join(open, "; "), Next: "finish that first",
			}
		}
		return nil
	})
}

// claimKeys returns the metadata that a run stores on its task. evidence may be nil.
func claimKeys(c launcher.Claim, attempts, excused int, evidence *task.Evidence) map[string]any {
	return task.RunMetadata(c.Actor, task.State{Run: c.Run, Attempts: attempts, Excused: excused, PreviousAssignee: c.Task.Assignee}, evidence)
}

func release(t *task.Task, c launcher.Claim, o launcher.Outcome) {
	apply(t, task.Change{Status: task.Status(o.Status), Assignee: &c.Task.Assignee, Metadata: claimKeys(c, o.Attempts, o.Excused, o.Evidence)})
}

func heldBy(t *task.Task, c launcher.Claim) bool {
	return t != nil && stillHas(t, task.InProgress, c.Actor)
}

// underClaim runs write as the named method, or returns ErrClaimLost if c does not hold its task.
func (m *Tracker) underClaim(method string, c launcher.Claim, write func(*task.Task) error) error {
	return m.do(method, func() error {
		t := m.find(c.Task.ID)
		if !heldBy(t, c) {
			return launcher.ErrClaimLost
		}
		return write(t)
	})
}

// Renew starts the lease, or extends it.
func (m *Tracker) Renew(_ context.Context, c launcher.Claim) error {
	return m.underClaim("Renew", c, func(t *task.Task) error {
		t.Lease = time.Now().Add(leaseLength)
		return nil
	})
}

// Checkpoint adds the comment, unless the task has it.
func (m *Tracker) Checkpoint(_ context.Context, c launcher.Claim, text string) error {
	return m.underClaim("Checkpoint", c, func(t *task.Task) error {
		if !t.HasComment(text) {
			addComment(t, c.Actor, text)
		}
		return nil
	})
}

// Finish ends the claim, even if the context has ended. After the finding "close-refused" the claim is still held.
func (m *Tracker) Finish(_ context.Context, c launcher.Claim, o launcher.Outcome) error {
	return m.underClaim("Finish", c, func(t *task.Task) error { return m.finish(t, c, o) })
}

func (m *Tracker) finish(t *task.Task, c launcher.Claim, o launcher.Outcome) error {
	switch {
	case o.Status == launcher.StatusOpen, o.Status == launcher.StatusBlocked:
		release(t, c, o)
	case o.Status != launcher.StatusClosed:
		return fmt.Errorf("a claim cannot end with the status %q", o.Status)
	case o.Reason == "":
		return errors.New("a task cannot close without a reason")
	default:
		// The evidence is stored first, and stays if the close is refused.
		apply(t, task.Change{Metadata: claimKeys(c, c.Attempt, 0, o.Evidence)})
		if open := closeBlockers(m.listing(), t.ID); open != "" {
			return finding.Finding{Code: finding.CloseRefused, Problem: "task " + t.ID + " now waits for " + open, Next: "finish that first"}
		}
		closeTask(t, o.Reason)
	}
	if o.Comment != "" {
		addComment(t, c.Actor, o.Comment)
	}
	return nil
}

// Resume makes whichever of Finish's writes are missing.
func (m *Tracker) Resume(_ context.Context, c launcher.Claim, o launcher.Outcome) error {
	return m.do("Resume", func() error {
		t := m.find(c.Task.ID)
		switch {
		case heldBy(t, c):
			return m.finish(t, c, o)
		case t == nil, !shows(t, c, o):
			return launcher.ErrClaimLost
		case o.Comment != "" && !t.HasComment(o.Comment):
			addComment(t, c.Actor, o.Comment)
		}
		return nil
	})
}

// shows reports whether the task is as this claim's outcome left it.
func shows(t *task.Task, c launcher.Claim, o launcher.Outcome) bool {
	if string(t.Status) != o.Status {
		return false
	}
	if t.Status == task.Closed {
		return t.Assignee == c.Actor && t.CloseReason == o.Reason
	}
	s, _ := t.State()
	return t.Assignee == c.Task.Assignee && s.Run == c.Run && s.Attempts == o.Attempts
}

// ReleaseExpired gives back each task at or below root whose claim has expired, unless
// the run's record is in stateDir. It returns those tasks as they were.
func (m *Tracker) ReleaseExpired(_ context.Context, stateDir, actor, root string) (released []task.Task, err error) {
	err = m.do("ReleaseExpired", func() error {
		local, err := run.Unsettled(stateDir)
		if err != nil {
			return err
		}
		g := m.listing().ProjectWork()
		top, _ := g.Get(root)
		for _, seen := range append(g.Descendants(root), top) {
			s, _ := seen.State()
			if !seen.ClaimExpired(time.Now()) || slices.Contains(local, s.Run) {
				continue
			}
			t := m.find(seen.ID)
			s.Attempts = max(s.Attempts-1, 0)
			apply(t, task.Change{Status: task.Open, Assignee: &s.PreviousAssignee, Metadata: map[string]any{task.StateKey: s}})
			addComment(t, actor, "agentflow released the claim of "+seen.Assignee)
			released = append(released, seen)
		}
		return nil
	})
	return released, err
}
