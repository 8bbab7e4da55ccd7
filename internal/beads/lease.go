package beads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentflow/internal/flow"
	"agentflow/internal/record"
	"agentflow/launcher"
	"agentflow/preflight"
)

const (
	// leaseLength is bd's, and has no setting.
	leaseLength = 5 * time.Minute
	// clockSkew is how far this machine's clock may be ahead of the holder's,
	// which set the lease.
	clockSkew = 2 * time.Minute
)

// ReleaseExpired gives back each task at or below root whose run has died on
// another machine, and returns those tasks as they were. This machine's own
// runs are left to recovery, which has their journals.
func (t *Tracker) ReleaseExpired(ctx context.Context, actor, root string) (released []flow.Item, err error) {
	g, err := t.Graph(ctx)
	if err != nil {
		return nil, err
	}
	top, _ := g.Get(root)
	for _, i := range append(g.Descendants(root), top) {
		if !expired(i, time.Now()) {
			continue
		}
		ok, releaseErr := t.releaseDead(ctx, actor, i.ID)
		if err = errors.Join(err, releaseErr); ok {
			released = append(released, i)
		}
	}
	return released, err
}

// expired reports whether a run has claimed i, and has given no sign of life for
// a lease's length. A claim has no lease until its first renewal.
func expired(i flow.Item, now time.Time) bool {
	var s state
	_, run := record.SplitActor(i.Assignee)
	if i.Status != flow.InProgress || run == "" || i.Decode(stateKey, stateVersion, &s) != nil || s.Run != run {
		return false
	}
	then := now.Add(-clockSkew)
	return !i.Updated.IsZero() && then.After(i.Updated.Add(leaseLength)) && then.After(i.Lease)
}

// releaseDead reads the task again, since no guard covers a lease. A run that
// renews even after that read finds its claim lost, and writes nothing.
func (t *Tracker) releaseDead(ctx context.Context, actor, id string) (bool, error) {
	items, err := t.items(ctx, "list", "--status="+launcher.StatusInProgress, "--limit=0")
	i, _ := flow.NewGraph(items).Get(id)
	if err != nil || !expired(i, time.Now()) {
		return false, err
	}
	var s state
	_ = i.Decode(stateKey, stateVersion, &s) // expired has read it.
	if own, err := unsettled(s.Run); own || err != nil {
		return false, err
	}
	err = t.Update(ctx, actor, i, flow.Change{Status: flow.Open, Assignee: &s.PreviousAssignee})
	if errors.Is(err, flow.ErrStale) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, t.Comment(ctx, actor, id, fmt.Sprintf(
		"agentflow released the claim of %s, whose lease had run out. Attempt %d counts as used, and any work of it is on that run's machine.", i.Assignee, s.Attempts))
}

// unsettled reports whether the run is this machine's, and is live or awaits recovery.
func unsettled(run string) (bool, error) {
	stateDir, err := preflight.StateDir()
	if err != nil {
		return false, err
	}
	runs, err := record.Unsettled(stateDir)
	return slices.Contains(runs, run), err
}
