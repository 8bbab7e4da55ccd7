package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/workspace/inplace"
	"agentflow/preflight"
)

// takeTurn waits until no other launch writes the same paths in place. If the
// plan may be stale by then, it returns the project to plan again.
func (l *launch) takeTurn(ctx context.Context) (again *preflight.Project, err error) {
	r := l.turnRequest()
	if len(r.Paths) > 0 && l.turn.Covers(r) {
		return nil, nil
	}
	// To wait while holding other paths could deadlock.
	l.turn.Release()
	if len(r.Paths) == 0 {
		return nil, nil
	}
	l.turn, err = inplace.Acquire(ctx, l.stateDir, r, func(ahead inplace.LockRequest, path string) {
		path, _ = fsutil.Rel(l.job.Workspace, path)
		l.note("queued", map[string]string{"behind": ahead.Who, "run": ahead.Run, "path": path})
		l.say(fmt.Sprintf("waiting for %s, which also writes %s", ahead.Who, ui.Word(path)))
	})
	if other, ok := errors.AsType[inplace.DuplicateError](err); ok {
		return nil, finding.Finding{
			Code: finding.TaskTaken, Problem: fmt.Sprintf("run %s is working on %s, or waiting to", other.Run, l.Task),
			Next: "wait for it to end, or launch another task",
		}
	}
	// A launch that came and went since the plan has left no place in the queue.
	if err != nil || !l.turn.Followed && !slices.ContainsFunc(slices.Concat(l.job.Settings, l.job.Inputs), l.stale) {
		return nil, err
	}
	return preflight.Open(l.Request)
}

// turnRequest lets plain commands run beside each other, as the parts of a
// pipeline must. Their changes are nobody's evidence.
func (l *launch) turnRequest() inplace.LockRequest {
	r := inplace.LockRequest{Who: "run " + l.record.ID, Run: l.record.ID, Shared: l.plain()}
	if l.task != nil {
		r.Who, r.Job = fmt.Sprintf("%s (%s)", l.Task, r.Who), l.Task+" in "+l.job.Workspace
	}
	if l.inWorktree() {
		return r
	}
	rels := l.place.Write
	// No task may write the files that a reviewer is reading.
	if l.looks() {
		r.Shared = true
		for _, s := range l.task.Flow.Subjects {
			rels = union(rels, slices.Collect(maps.Keys(s.Last.Files)))
		}
	}
	for _, rel := range rels {
		r.Paths = append(r.Paths, l.place.Abs(rel))
	}
	return r
}

func (l *launch) stale(file job.File) bool {
	if filepath.IsAbs(file.Path) {
		return false
	}
	sum, err := fsutil.Hash(l.place.Abs(file.Path), io.Discard)
	return err != nil || sum != file.Sum
}
