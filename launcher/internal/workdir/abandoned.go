package workdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/commitmsg"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/inplace"
	"agentflow/internal/workspace/private"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/session"
	"agentflow/sandbox"
)

// The folders in a run's record that hold the private files of its sandboxes and its agent.
const (
	WorkerDir = "worker"
	ChecksDir = "checks"
	AgentDir  = "agent"
	extrasDir = "extras"
)

// salvageWithin is the time allowed for putting staged files in place.
const salvageWithin = 10 * time.Minute

// Abandoned is the workspace of a run whose launcher died. Recovery does in two
// steps what Workspace.Collect does in one, because git must not run until every
// dead run nearby has been swept.
type Abandoned struct {
	Session *session.Session
	Origin  run.Origin
	// State is what the dead run's journal says.
	State run.State
}

// Sweep removes the control files that the dead run's worker made, so that they are
// not taken for the project's own. It then seals the backup of a run in place, or
// publishes a private copy. It runs no other program. An error means that control files
// may be left, or that publishing is unfinished.
func (a Abandoned) Sweep() error {
	defer MaskSetAside(a.Session)
	made, err := private.Open(a.Session.Journal.Dir)
	if err != nil {
		return err
	} else if made != nil {
		return a.publish(made)
	}
	a.Session.Warn(finding.RecoveryFailed, private.Discard(a.Session.Journal.Dir))
	var ended time.Time
	if a.State.Scope != nil {
		ended = a.workerEnded(*a.State.Scope)
	}
	sweepErr, err := inplace.Recover(a.Session.Journal.Dir, ended, a.sweepAndSalvage)
	a.Session.Warn(finding.RecoveryFailed, err)
	return sweepErr
}

// publish sweeps a private copy, publishes what is left to publish, and removes the copy.
func (a Abandoned) publish(made *private.Copy) error {
	if err := a.sweepAndSalvage(); err != nil {
		return err
	}
	if a.State.Scope != nil {
		out, err := publishCopy(a.Session, made)
		if err != nil {
			return err
		}
		// The launcher's own list is better, since it leaves out ignored files.
		if !a.State.Collected {
			if err := a.Session.Journal.Note(run.Swept.With(run.Work{Changed: out.Files})); err != nil {
				return err
			}
		}
	}
	return private.Discard(a.Session.Journal.Dir)
}

// workerEnded returns the time at which the worker's last process exited. The
// sandbox's helper records it as the change time of the run's marker file. It
// returns zero if that time is outside the run.
func (a Abandoned) workerEnded(scope run.SweepScope) time.Time {
	if stamped := a.Session.Journal.Stamped(); stamped.After(scope.Since.Add(workspace.ClockLag)) && stamped.Before(scope.Until) {
		return stamped
	}
	return time.Time{}
}

// sweepAndSalvage empties the dead run's private folders, sweeps, and puts the
// files that its sandbox had staged into the workspace.
func (a Abandoned) sweepAndSalvage() error {
	s, state := a.Session, a.State
	keepGitWork(s)
	for _, name := range []string{AgentDir, ChecksDir, extrasDir, replacementsDir, sidesDir} {
		s.Warn(finding.RecoveryFailed, sandbox.Discard(filepath.Join(s.Journal.Dir, name)))
	}
	staged := filepath.Join(s.Journal.Dir, WorkerDir)
	if state.Scope == nil {
		s.Warn(finding.RecoveryFailed, sandbox.Discard(staged)) // No worker could write.
		return nil
	}
	changed := state.Work.Changed
	sweepAndNote := func(scope run.SweepScope) error {
		more, err := a.sweepScope(scope)
		changed = union(changed, more)
		if err == nil {
			s.Note(run.Swept.With(run.Work{Changed: changed}))
		}
		return err
	}
	if state.SweepPending {
		if err := sweepAndNote(*state.Scope); err != nil {
			return err
		}
	}
	if _, err := os.Lstat(staged); err != nil || state.Salvaged {
		return nil //nolint:nilerr // Nothing is staged.
	}
	// The staged files will be as new as a person's own files, so they need a sweep of their own.
	before, _ := boundaryOf(*state.Scope).Snapshot() // The sweep walks again, and reports what it cannot read.
	scope := newScope(boundaryOf(*state.Scope), salvageWithin, before)
	s.Note(run.Working.With(scope))
	s.Warn(finding.RecoveryFailed, sandbox.Salvage(staged))
	err := sweepAndNote(scope)
	if err == nil {
		s.Note(run.Salvaged)
	}
	return err
}

// sweepScope sweeps the write paths and the exposed scratch paths. It returns the
// files that were written while the worker could have been alive.
func (a Abandoned) sweepScope(scope run.SweepScope) ([]string, error) {
	if ended := a.workerEnded(scope); !ended.IsZero() {
		scope.Until = ended.Add(workspace.ClockLag)
	}
	boundary := boundaryOf(scope)
	_, scratchErr := a.sweepPaths(workspace.Boundary{Survey: boundary.Survey, Write: scope.Exposed.Split()}, scope)
	changed, err := a.sweepPaths(boundary, scope)
	return changed, errors.Join(err, scratchErr)
}

func (a Abandoned) sweepPaths(boundary workspace.Boundary, scope run.SweepScope) ([]string, error) {
	known := scope.Control.Split()
	boundary.InWorktree = a.inWorktree()
	snapshot, _ := boundary.Snapshot() // The sweep walks again, and reports what it cannot read.
	snapshot.Rewind(scope.Since, scope.Until)
	snapshot.Forget(func(rel string) bool {
		if slices.Contains(known, rel) {
			return true
		}
		// No worker can set a file's change time. A time after the worker's end shows that a
		// person made the file, such as a new repository, which must not be taken away.
		info, err := os.Lstat(filepath.Join(boundary.Root, rel))
		if err != nil || fsutil.StampOf(info).Changed <= scope.Until.UnixNano() {
			return false
		}
		a.Session.Report(finding.Finding{
			Code: finding.ControlFileChanged, Path: rel, Next: checkYourChange,
			Problem: "did not exist before a run whose launcher died, but was changed after that run ended, so it was left in place",
		})
		return true
	})
	swept, err := sweep(a.Session, boundary.Root, snapshot, leftBehind)
	return swept.After.Changed(snapshot), err
}

func (a Abandoned) inWorktree() bool { return a.State.Plan != nil && a.State.Plan.Worktree }

// Collect commits what the worker left in a worktree, and returns what the run changed.
// If the commit fails, the work stays in the worktree for the next attempt. State must
// have been read after Sweep.
func (a Abandoned) Collect(ctx context.Context) run.Work {
	state := a.State
	a.Session.Warn(finding.RecoveryFailed, inplace.TakeCopies(ctx, a.Session.Journal.Dir))
	switch {
	case state.Viewing:
		a.Session.Warn(finding.WorktreeFailed, a.dropView(ctx))
		return run.Work{}
	case state.Kept != nil:
		return *state.Kept
	case !state.Uncommitted || !a.inWorktree() || state.Scope == nil:
		return state.Work
	}
	work, err := a.commit(ctx)
	if ctx.Err() != nil {
		return run.Work{}
	}
	if err != nil {
		a.Session.Warn(finding.WorktreeFailed, err)
		work = state.Work
	}
	a.Session.Note(run.Kept.With(work))
	return work
}

func (a Abandoned) dropView(ctx context.Context) error {
	store, err := a.worktrees()
	if err != nil {
		return err
	}
	return store.DropView(ctx, cmp.Or(a.Origin.Task, checksView(a.Session.Journal.ID)))
}

func (a Abandoned) commit(ctx context.Context) (work run.Work, err error) {
	place := &job.Place{Boundary: boundaryOf(*a.State.Scope)}
	if _, err := os.Stat(place.Root); err != nil {
		return work, nil //nolint:nilerr // The worktree has been removed.
	}
	store, err := a.worktrees()
	if err != nil {
		return work, err
	}
	if err := store.KeepEdits(a.series(), editedInputs(place, a.State.Plan.Digests)); err != nil {
		return work, err
	}
	branch, err := store.Open(ctx, worktree.Request{Task: a.Origin.Task, Series: task.Series{ID: a.series()}})
	if err != nil {
		return work, err
	}
	defer func() { err = errors.Join(err, branch.Close(ctx)) }()
	after, err := place.Snapshot()
	if err != nil {
		return work, err
	}
	message := runMessage(a.Session, branch.Template(), commitmsg.Fields{Task: a.Origin.Task, Title: "unfinished work of a run whose launcher died"})
	return commitWork(ctx, a.Session, branch, place, after, message, nil)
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

// Accept records that the task was closed on commit, as Workspace.Close does after a run that is done.
func (a Abandoned) Accept(commit string) error {
	if a.State.Plan == nil || !task.Role(a.State.Plan.Role).Traits().Writes {
		return nil
	}
	store, err := a.worktrees()
	if err != nil {
		return err
	}
	return store.AcceptAt(a.series(), commit)
}

// CheckCommit fails unless the work on which the task was to be closed is in the repository in full.
func (a Abandoned) CheckCommit(ctx context.Context, commit run.Commit) error {
	store, err := a.worktrees()
	if err != nil {
		return err
	}
	g, err := store.Repo.Runner(ctx)
	if err != nil {
		return err
	}
	branch := "refs/heads/" + commit.Branch
	if err := g.Objects().CheckReadable(ctx, commit.ID, commit.Base); err != nil {
		return finding.Finding{
			Code: finding.GitFailed, Problem: finding.From(err)[0].Problem,
			Next: "run `git fsck`, and restore or remove the object files that it names; to do the work again, save what you need from " + commit.Worktree +
				", delete that folder, and run: git update-ref " + ui.Word(branch) + " " + commit.Base,
		}
	}
	// Git would in time delete a commit that no ref leads to. The branch may have been merged and deleted.
	for _, ref := range []string{branch, "HEAD"} {
		if kept, _ := g.History().IsAncestor(ctx, commit.ID, ref); kept {
			return nil
		}
	}
	if squashed, _ := store.Repo.Contains(ctx, commit.ID); squashed {
		return nil
	}
	return finding.Finding{
		Code: finding.GitFailed, Problem: fmt.Sprintf("the branch %s does not hold the commit %.12s", commit.Branch, commit.ID),
		Next: "to keep that work, run: git update-ref " + ui.Word(branch) + " " + commit.ID,
	}
}

func (a Abandoned) series() string { return cmp.Or(a.State.Plan.Line, a.Origin.Task) }

// worktrees returns the worktrees of the repository in which the dead run worked.
func (a Abandoned) worktrees() (worktree.Store, error) {
	repo, err := git.Discover(a.Origin.Workspace)
	if err == nil && repo == nil {
		err = errors.New(a.Origin.Workspace + " is no longer in a Git repository")
	}
	return worktree.Store{Repo: repo, StateDir: a.Session.StateDir, Workspace: a.Origin.Workspace}, err
}
