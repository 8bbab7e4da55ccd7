package launcher

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/internal/task"
	"agentflow/internal/workspace/worktree"
	"agentflow/sandbox"
)

// salvageWithin is the time allowed for putting staged files in place.
const salvageWithin = 10 * time.Minute

// keptWork is the data of the launcher's event "worked", and of recovery's "swept" and "kept".
type keptWork struct {
	Changed []string `json:"changed"`
	Commit  *Commit  `json:"commit,omitempty"`
	Unswept bool     `json:"unswept,omitempty"`
}

// sweepAndSalvage empties the dead run's private folders, and sweeps.
func (r *recovery) sweepAndSalvage() error {
	for _, name := range []string{"agent", "checks"} {
		r.warn(finding.RecoveryFailed, sandbox.Discard(filepath.Join(r.record.Dir, name)))
	}
	var owed owedSweep
	staged := filepath.Join(r.record.Dir, "worker")
	if !r.past.Last("working", &owed) {
		r.warn(finding.RecoveryFailed, sandbox.Discard(staged)) // No worker could write.
		return nil
	}
	var work keptWork
	r.past.Last(r.past.Latest("worked", "swept"), &work)
	var planned Summary
	r.past.Last("planned", &planned)
	sweep := func(owed owedSweep) error {
		owed.inWorktree = planned.Worktree
		changed, err := r.sweepOwed(owed)
		work.Changed = union(work.Changed, changed)
		if err == nil {
			r.note("swept", keptWork{Changed: work.Changed})
		}
		return err
	}
	if r.past.Latest("working", "worked", "swept") == "working" || work.Unswept {
		if err := sweep(owed); err != nil {
			return err
		}
	}
	if _, err := os.Lstat(staged); err != nil || r.past.Last("salvaged", nil) {
		return nil //nolint:nilerr // Nothing is staged.
	}
	// What is published now is as new as a person's own files, so it needs a sweep of its own.
	before, _ := owed.boundary().Snapshot() // The sweep walks again, and reports what it cannot read.
	owed = newOwedSweep(owed.boundary(), salvageWithin, before)
	r.note("working", owed)
	r.warn(finding.RecoveryFailed, sandbox.Salvage(staged))
	err := sweep(owed)
	if err == nil {
		r.note("salvaged", nil)
	}
	return err
}

// keepWork commits what the worker left in a worktree. If that fails, the work
// is still there for the next attempt.
func (r *recovery) keepWork(ctx context.Context) {
	if r.past.Last(viewingEvent, nil) {
		r.result.Changed = []string{}
		r.warn(finding.WorktreeFailed, r.dropView(ctx))
		return
	}
	var work keptWork
	var owed owedSweep
	var planned Summary
	last := r.past.Latest("swept", "worked", "kept")
	r.past.Last(last, &work)
	if last == "swept" && r.past.Last("planned", &planned) && planned.Worktree && r.past.Last("working", &owed) {
		changed, err := r.commitLeftovers(ctx, &job.Place{Boundary: owed.boundary()}, planned)
		if ctx.Err() != nil {
			return
		}
		r.warn(finding.WorktreeFailed, err)
		if err == nil {
			work = keptWork{Changed: changed, Commit: r.result.Commit}
		}
		r.note("kept", work)
	}
	r.result.Changed, r.result.Commit = append([]string{}, work.Changed...), work.Commit
}

func (r *recovery) dropView(ctx context.Context) error {
	store, err := r.worktrees()
	if err != nil {
		return err
	}
	return store.DropView(ctx, r.Task)
}

func (r *recovery) commitLeftovers(ctx context.Context, place *job.Place, planned Summary) (changed []string, err error) {
	if _, err := os.Stat(place.Root); err != nil {
		return nil, nil //nolint:nilerr // The worktree has been removed.
	}
	store, err := r.worktrees()
	if err != nil {
		return nil, err
	}
	line := cmp.Or(planned.Line, r.Task)
	if err := store.KeepEdits(line, editedInputs(place, planned.Digests)); err != nil {
		return nil, err
	}
	if r.branch, err = store.Open(ctx, worktree.Request{Task: r.Task, Series: task.Subject{Line: line}}); err != nil {
		return nil, err
	}
	r.tree = r.branch.Tree
	defer func() { err = errors.Join(err, r.branch.Close(ctx)) }()
	after, err := place.Snapshot()
	if err != nil {
		return nil, err
	}
	r.place, r.task = place, &Task{ID: r.Task, Title: "unfinished work of a run whose launcher died"}
	return r.commit(ctx, after)
}

// editedInputs returns the verified files that the worker has written over.
func editedInputs(place *job.Place, digests map[string]string) (edited []string) {
	for rel, digest := range digests {
		if !filepath.IsLocal(rel) || !place.Writable(rel) {
			continue
		}
		if sum, err := fsutil.Hash(place.Abs(rel), io.Discard); err == nil && digest != fsutil.Digest(sum) {
			edited = append(edited, rel)
		}
	}
	return edited
}

// worktrees returns the worktrees of the repository in which the dead run worked.
func (r *recovery) worktrees() (worktree.Store, error) {
	repo, err := git.Discover(r.past.Workspace)
	if err == nil && repo == nil {
		err = errors.New(r.past.Workspace + " is no longer in a Git repository")
	}
	return worktree.Store{Repo: repo, StateDir: r.stateDir, Workspace: r.past.Workspace}, err
}
