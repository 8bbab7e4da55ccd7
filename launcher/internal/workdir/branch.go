package workdir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/publish"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
)

// onBranch is a task's worktree, on the task's branch.
type onBranch struct {
	common
	branch   *worktree.Task
	injector *injector
}

func openBranch(ctx context.Context, c common) (Workspace, error) {
	if err := c.checkRepository(ctx); err != nil {
		return nil, err
	}
	t := c.request.Task
	series := t.Graph.Series
	series.ID = t.Series()
	branch, err := c.request.worktrees().Open(ctx, worktree.Request{
		Task: t.ID, Series: series, DependsOn: t.DependsOn, BuildsOn: t.Graph.BuildsOn, Hides: c.request.hidesVersion,
	})
	if err != nil {
		return nil, err
	}
	w := &onBranch{common: c, branch: branch}
	w.layout.NewBranch = !branch.Reused
	if err := w.prepare(ctx); err != nil {
		w.Close(ctx, false)
		return nil, err
	}
	return w, nil
}

func (w *onBranch) prepare(ctx context.Context) (err error) {
	w.sayIfInPlaceIsIgnored()
	w.sayStart()
	if w.branch.CheckoutDirty {
		w.s.Say(fmt.Sprintf("uncommitted changes in your checkout are not part of the task's base, %.12s", w.branch.Tree.Base))
	}
	if w.branch.Reused {
		if err := w.sweepUncommitted(); err != nil {
			return err
		}
		if err := w.takeOverSecrets(ctx); err != nil {
			return err
		}
	}
	if err := w.branch.CheckDependencies(ctx); err != nil {
		return err
	}
	if err := errors.Join(w.branch.SetTemplate(w.request.Job.CommitMessage), w.completeTree(ctx, w.branch.Tree)); err != nil {
		return err
	}
	w.injector, err = w.prepareWorktree(ctx, w.branch.Tree)
	if dir := w.branch.Tree.Rescued(); dir != "" {
		w.s.Say("uncommitted files in the task's worktree were in the way of files from your checkout, and are now in " + dir)
	}
	if err != nil {
		return err
	}
	return w.showConflicts(ctx)
}

func (c *common) sayIfInPlaceIsIgnored() {
	if c.request.InPlace {
		c.s.Say("--in-place does not apply, since this task needs work that is on a branch")
	}
}

// sweepUncommitted removes the control files that an earlier attempt left. It needs
// no record of that attempt: whatever Git does not know is new.
func (w *onBranch) sweepUncommitted() error {
	tree := w.branch.Tree
	all := workspace.Boundary{Survey: &workspace.Survey{Root: tree.Dir}, Write: []string{"."}}
	snapshot, _ := all.Snapshot() // The sweep walks again, and reports what it cannot read.
	snapshot.Forget(func(rel string) bool {
		return tree.Committed(rel) || fsutil.WithinAny(tree.Submodules, rel) || rel == ".git" && tree.Dir == tree.Top
	})
	_, err := sweep(w.s, tree.Dir, snapshot, leftBehind)
	return err
}

// Baseline also records the run's secrets with the worktree, for whoever commits the worker's files.
func (w *onBranch) Baseline(ctx context.Context) (*Baseline, error) {
	if err := w.branch.SetFingerprints(w.s.Fingerprints()); err != nil {
		return nil, err
	}
	b, err := w.common.Baseline(ctx)
	if err == nil && w.branch.Reused {
		err = w.backUpUncommitted(ctx, b.files.Files())
	}
	return b, err
}

// backUpUncommitted copies those of the writable files that no commit holds into the run's record.
// A person may have edited the worktree since the last attempt, and this worker can delete them.
func (w *onBranch) backUpUncommitted(ctx context.Context, writable []string) error {
	changed, err := w.branch.Uncommitted(ctx)
	if err != nil {
		return err
	}
	tree, to := w.branch.Tree, filepath.Join(w.s.Journal.Dir, "uncommitted")
	rels := slices.DeleteFunc(writable, func(rel string) bool {
		// A file that is neither changed nor committed is ignored.
		return job.Under(changed, rel) == "" && (tree.Committed(rel) || workspace.InDependencies(rel) != "") || fsutil.WithinAny(w.injector.injected, rel)
	})
	if len(rels) == 0 {
		return nil
	}
	if err = os.Mkdir(to, 0o700); err == nil {
		_, err = publish.Copy(ctx, tree.Dir, to, rels, func(string, fsutil.Stamp) publish.Treatment { return publish.Copied })
	}
	maskIfPrivate(w.s, to)
	if err != nil {
		return finding.Unwritable(finding.RecordFailed, "the worktree's uncommitted files cannot be copied", to, err)
	}
	w.s.Say("the task's worktree has uncommitted files: " + ui.Summarize(rels) + "; there are copies in " + to)
	return nil
}

func (w *onBranch) Collect(ctx context.Context, before *Baseline, exit Exit) Changes {
	changes, after, safe := w.sweepAfter(before, exit)
	if safe {
		place := w.layout.Place
		work, err := commitWork(ctx, w.s, w.branch, place, after, w.workMessage(), w.injector.injected)
		changes.Files, changes.Commit, changes.TreeID = work.Changed, work.Commit, w.branch.TreeID
		if refusal, ok := errors.AsType[finding.Finding](err); ok && refusal.Code == finding.SecretInWork {
			w.s.Report(refusal)
			changes.Objection, err = new(verdict.Blocked("the work holds a secret, so it was not committed", "", refusal.Next)), nil
		} else if err == nil {
			changes.Objection, err = w.objectToConflicts(context.WithoutCancel(ctx))
		}
		changes.Err = errors.Join(err, w.injector.resetScratch(ctx, place))
	} else {
		w.branch.Keep()
	}
	changes.Err = errors.Join(changes.Err, w.rehashAssets())
	return changes
}

// commitWork puts the worker's files on the task's branch. It then removes the files
// that Git ignores, so that the checks see what was committed and nothing else.
func commitWork(
	ctx context.Context, s *session.Session, branch *worktree.Task,
	place *job.Place, after *workspace.Snapshot, message string, injected []string,
) (work run.Work, err error) {
	tree, present := branch.Tree, after.Files()
	if err := recallSecrets(s, branch); err != nil {
		return work, err
	}
	id, changed, err := branch.Commit(ctx, place.Writable, present, message, s.Secrets.Known)
	if held, ok := errors.AsType[*worktree.SecretsError](err); ok {
		return run.Work{Changed: held.Changed}, secretInWork(held, tree.Dir)
	} else if err != nil {
		return work, err
	}
	reportUnsigned(s, branch.Unsigned())
	work.Changed = changed
	if id != tree.Base {
		work.Commit = &run.Commit{ID: id, Branch: branch.Branch, Base: tree.Base, Worktree: tree.Top}
	}
	ignored := slices.DeleteFunc(present, func(rel string) bool { return tree.Committed(rel) || fsutil.WithinAny(injected, rel) })
	removed, err := branch.Discard(ignored, filepath.Join(s.Journal.Dir, "ignored"))
	if len(removed.Names) > 0 {
		f := finding.Finding{
			Code: finding.IgnoredRemoved, Problem: "Git ignores these files, so they were removed and not committed: " + removed.String(),
			Next: "if any of them should be committed, correct .gitignore and commit that change",
		}
		if removed.Kept != "" {
			f.Next += "; they are now in " + removed.Kept
		}
		s.Report(f)
	}
	maskIfPrivate(s, removed.Kept)
	if err != nil {
		return work, err
	}
	return work, forgetSecrets(ctx, branch)
}

func (w *onBranch) CheckEarlierWork(ctx context.Context) (*verdict.Verdict, error) {
	if !w.branch.Reused || !w.request.Job.Role.Traits().Writes {
		return nil, nil
	}
	place, dir := w.layout.Place, w.branch.Tree.Dir
	if w.branch.Accepted() {
		return new(verdict.Failed("the worker exited 0 but changed nothing since the task was last closed", "", verdict.SeeLog(w.s.Journal.ID))), nil
	}
	if foreign := outside(place.Write, w.branch.Written()); len(foreign) > 0 {
		return new(verdict.Blocked("an earlier attempt changed what the task does not own now", ui.Summarize(foreign),
			"undo that with a commit in "+dir+", or grant those paths again")), nil
	}
	// The checks could pass because of files that no commit holds.
	uncommitted, err := w.branch.Uncommitted(ctx)
	if loose := outside(place.Scratch, uncommitted); len(loose) > 0 {
		return new(verdict.Blocked("the task's worktree has changes outside the write paths that are not committed", ui.Summarize(loose),
			"commit or undo them in "+dir)), nil
	}
	return nil, err
}

func (w *onBranch) Close(ctx context.Context, done bool) {
	if done && w.request.Job.Role.Traits().Writes {
		w.s.Warn(finding.WorktreeFailed, w.branch.Accept())
	}
	w.s.Warn(finding.WorktreeFailed, w.branch.Close(ctx))
	w.s.Warn(finding.RecordFailed, fsutil.RemoveAll(w.sidesPath()))
}
