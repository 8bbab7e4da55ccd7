package workdir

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
	"agentflow/internal/run"
	"agentflow/internal/workspace/inplace"
	"agentflow/launcher/internal/session"
)

// A Lock keeps other launches from writing the same paths in place. The zero value holds nothing.
type Lock struct{ held *inplace.Lock }

// Acquire waits until no other launch writes the request's paths in place. stale is
// set if the project may have changed since preflight, which must then be run again.
func (l *Lock) Acquire(ctx context.Context, s *session.Session, r Request) (stale bool, err error) {
	want := r.lockRequest(s.Journal.ID)
	if len(want.Paths) > 0 && l.held.Covers(want) {
		return false, nil
	}
	// To wait while holding other paths could deadlock.
	l.Release()
	if len(want.Paths) == 0 {
		return false, nil
	}
	l.held, err = inplace.Acquire(ctx, s.StateDir, want, func(ahead inplace.LockRequest, path string) {
		path, _ = fsutil.Rel(r.Job.Workspace, path)
		s.Note(run.Queued.With(run.Queue{Behind: ahead.Who, Run: ahead.Run, Path: path}))
		s.Say(fmt.Sprintf("waiting for %s, which also writes %s", ahead.Who, ui.Word(path)))
	})
	if other, ok := errors.AsType[inplace.DuplicateError](err); ok {
		return false, finding.Finding{
			Code: finding.TaskTaken, Problem: fmt.Sprintf("run %s is working on %s, or waiting to", other.Run, r.Task.ID),
			Next: "wait for it to end, or launch another task",
		}
	} else if err != nil {
		return false, err
	}
	// A launch that began and ended since preflight has left no trace in the queue, so the files are compared too.
	return l.held.Contended || slices.ContainsFunc(slices.Concat(r.Job.Settings, r.Job.Inputs), r.changedSincePreflight), nil
}

// Release frees the paths, if the lock holds any.
func (l *Lock) Release() { l.held.Release() }

// lockRequest lets plain commands run beside each other, as the parts of a pipeline
// must. Their changes are nobody's evidence.
func (r Request) lockRequest(runID string) inplace.LockRequest {
	want := inplace.LockRequest{Who: "run " + runID, Run: runID, Shared: r.Plain}
	if r.Task != nil {
		want.Who, want.Job = fmt.Sprintf("%s (%s)", r.Task.ID, want.Who), r.Task.ID+" in "+r.Job.Workspace
	}
	if r.InWorktree() {
		return want
	}
	rels := r.Job.Place.Write
	// No task may write the files that a reviewer is reading.
	if r.reviewsOtherWork() {
		want.Shared = true
		for _, subject := range r.Task.Graph.Subjects {
			rels = union(rels, slices.Collect(maps.Keys(subject.Last.Files)))
		}
	}
	for _, rel := range rels {
		want.Paths = append(want.Paths, r.Job.Place.Abs(rel))
	}
	return want
}

func (r Request) changedSincePreflight(file job.File) bool {
	if filepath.IsAbs(file.Path) {
		return false
	}
	sum, err := fsutil.Hash(r.Job.Place.Abs(file.Path), io.Discard)
	return err != nil || sum != file.Sum
}
