package beads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentflow/internal/run"
	"agentflow/internal/task"
)

// maxListingAge is how old a listing may be, and still be used to look for dead runs.
const maxListingAge = 10 * time.Second

// ReleaseExpired gives back each task at or below root whose run has died on
// another machine, and returns those tasks as they were. This machine's own
// runs are left to recovery, which has their journals.
func (t *Tracker) ReleaseExpired(ctx context.Context, stateDir, actor, root string) (released []task.Task, err error) {
	l := t.latest.Load()
	if l == nil || time.Since(l.taken) > maxListingAge {
		if l, err = t.bd.list(ctx); err != nil {
			return nil, err
		}
	}
	g := l.graph.ProjectWork()
	top, _ := g.Get(root)
	for _, i := range append(g.Descendants(root), top) {
		ok, releaseErr := t.releaseDead(ctx, stateDir, actor, i)
		err = errors.Join(err, releaseErr)
		if ok {
			released = append(released, i)
		}
	}
	return released, err
}

// releaseDead releases one task if its claim has expired, and reports whether it did.
// It reads the task again just before the write, since no guard covers a lease.
// A run that renews even after that finds its claim lost, and writes nothing.
func (t *Tracker) releaseDead(ctx context.Context, stateDir, actor string, seen task.Task) (bool, error) {
	if !seen.ClaimExpired(time.Now()) {
		return false, nil
	}
	s, _ := seen.State()
	if own, err := run.Unsettled(stateDir); err != nil || slices.Contains(own, s.Run) {
		return false, err
	}
	i, err := t.bd.read(ctx, seen.ID)
	if isNotFound(err) || err == nil && (i.Assignee != seen.Assignee || !i.task().ClaimExpired(time.Now())) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	comment := text(fmt.Sprintf("agentflow released the claim of %s, whose lease had run out. "+
		"The attempt is not counted, and any work from it is on that run's machine.", i.Assignee))
	s.Attempts = max(s.Attempts-1, 0)
	err = t.Update(ctx, actor, i.task(), task.Change{Status: task.Open, Assignee: &s.PreviousAssignee, Metadata: map[string]any{task.StateKey: s}})
	if errors.Is(err, task.ErrStale) {
		return false, nil
	} else if err != nil {
		// The write may have landed all the same.
		now, readErr := t.bd.read(ctx, i.ID)
		if readErr != nil || now.Assignee == i.Assignee {
			return false, err
		} else if now.task().HasComment(comment) {
			return false, nil
		}
	}
	return true, t.Comment(ctx, actor, i.ID, comment)
}
