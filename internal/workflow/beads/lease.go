package beads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/launcher"
	"agentflow/preflight"
)

const (
	// leaseLength is bd's, and has no setting.
	leaseLength = 5 * time.Minute
	// clockSkew is how far this machine's clock may be ahead of the holder's,
	// which set the lease.
	clockSkew = 2 * time.Minute
	// recent is how old a listing may be, and still serve to look for dead runs.
	recent = 10 * time.Second
)

// ReleaseExpired gives back each task at or below root whose run has died on
// another machine, and returns those tasks as they were. This machine's own
// runs are left to recovery, which has their journals.
func (t *Tracker) ReleaseExpired(ctx context.Context, actor, root string) (released []task.Task, err error) {
	l := t.latest.Load()
	if l == nil || time.Since(l.taken) > recent {
		if l, err = t.list(ctx); err != nil {
			return nil, err
		}
	}
	g := l.graph()
	top, _ := g.Get(root)
	for _, i := range append(g.Descendants(root), top) {
		r, _ := l.get(i.ID)
		ok, releaseErr := t.releaseDead(ctx, actor, r.issue)
		err = errors.Join(err, releaseErr)
		if ok {
			released = append(released, i)
		}
	}
	return released, err
}

// claimedByRun returns the state that a run stored with the claim that it still holds.
func (i issue) claimedByRun() (state, bool) {
	_, run := runid.SplitActor(i.Assignee)
	if i.Status != launcher.StatusInProgress || run == "" {
		return state{}, false
	}
	s, ok := i.state()
	return s, ok && s.Run == run
}

// leaseEnd also counts a write to a run's task as a sign of life: bd grants no
// lease before the first renewal, and none for the write that precedes a close.
func (i issue) leaseEnd() time.Time {
	if _, ok := i.claimedByRun(); ok && !i.Updated.IsZero() && i.Updated.Add(leaseLength).After(i.Lease) {
		return i.Updated.Add(leaseLength)
	}
	return i.Lease
}

func (i issue) expired(now time.Time) bool {
	_, ok := i.claimedByRun()
	end := i.leaseEnd()
	return ok && !end.IsZero() && now.After(end.Add(clockSkew))
}

// releaseDead reads the task again just before the write, since no guard covers a
// lease. A run that renews even after that finds its claim lost, and writes nothing.
func (t *Tracker) releaseDead(ctx context.Context, actor string, seen issue) (bool, error) {
	if !seen.expired(time.Now()) {
		return false, nil
	}
	s, _ := seen.claimedByRun()
	if own, err := unsettled(s.Run); own || err != nil {
		return false, err
	}
	i, err := t.read(ctx, seen.ID)
	if isNotFound(err) || err == nil && (i.Assignee != seen.Assignee || !i.expired(time.Now())) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	comment := text(fmt.Sprintf("agentflow released the claim of %s, whose lease had run out. "+
		"The attempt is not counted, and any work from it is on that run's machine.", i.Assignee))
	s.Attempts = max(s.Attempts-1, 0)
	err = t.Update(ctx, actor, row{issue: i}.item(), task.Change{Status: task.Open, Assignee: &s.PreviousAssignee, Metadata: map[string]any{task.StateKey: s}})
	if errors.Is(err, task.ErrStale) {
		return false, nil
	} else if err != nil {
		// The write may have landed all the same.
		now, readErr := t.read(ctx, i.ID)
		if readErr != nil || now.Assignee == i.Assignee {
			return false, err
		} else if now.hasRemark(comment) {
			return false, nil
		}
	}
	return true, t.Comment(ctx, actor, i.ID, comment)
}

// unsettled reports whether the run is this machine's, and is live or awaits recovery.
func unsettled(r string) (bool, error) {
	stateDir, err := preflight.StateDir()
	if err != nil {
		return false, err
	}
	runs, err := run.Unsettled(stateDir)
	return slices.Contains(runs, r), err
}
