package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/worktree"
	"agentflow/sandbox"
)

// inWorktree reports whether the worker runs away from the user's checkout. One
// that looks at other work, or amends it, goes where that work is.
func (l *launch) inWorktree() bool {
	switch {
	case l.task == nil || l.job.Repo == nil:
		return false
	case l.looks():
		return !slices.ContainsFunc(l.task.Flow.Subjects, inPlace)
	case l.task.Flow.Item.Amends() && !l.task.Flow.Own.Last.Empty():
		return !inPlace(l.task.Flow.Own)
	}
	return !l.InPlace
}

// enterPlace prepares the folder in which the worker runs. After an obstacle that
// is the checkout, where the sandbox is proved before the task is blocked.
func (l *launch) enterPlace(ctx context.Context) error {
	if err := l.storeAssets(); err != nil {
		return err
	}
	if l.looks() {
		if err := l.chooseWork(ctx); err != nil {
			l.given = nil
			return err
		}
	} else if l.task != nil && l.job.Repo == nil && l.task.Flow.Item.Amends() && l.task.Flow.Own.Last.Commit != "" {
		return notInGit(l.task.Flow.Own)
	}
	if l.inWorktree() {
		if err := l.enterWorktree(ctx); err != nil {
			return err
		}
	}
	l.mountAssets()
	return l.shareDiffs(ctx)
}

// viewingEvent tells recovery that the run may have left a worktree on no branch.
const viewingEvent = "viewing"

func (l *launch) worktrees() worktree.Store {
	return worktree.Store{Repo: l.job.Repo, StateDir: l.job.State, Workspace: l.job.Workspace}
}

func (l *launch) openTree(ctx context.Context) (err error) {
	if !l.looks() {
		series := l.task.Flow.Own
		series.Line = l.line()
		req := worktree.Request{Task: l.Task, Series: series, DependsOn: l.task.DependsOn, Builds: l.task.Flow.Builds}
		if l.branch, err = l.worktrees().Open(ctx, req); err == nil {
			l.tree = l.branch.Tree
		}
		return err
	}
	var works []task.Work
	for _, g := range l.given {
		works = append(works, g.work)
	}
	if err := l.record.Intend(viewingEvent, nil); err != nil {
		return err
	}
	if l.view, err = l.worktrees().OpenView(ctx, l.Task, works); err == nil {
		l.tree = l.view.Tree
	}
	return err
}

func (l *launch) leavePlace(ctx context.Context) {
	l.closeCopies()
	switch {
	case l.branch != nil:
		l.warn(finding.WorktreeFailed, l.branch.Close(ctx))
	case l.view != nil:
		l.warn(finding.WorktreeFailed, l.view.Close(ctx))
	}
}

// checkBranch says where the task's branch starts, and checks what earlier attempts left on it.
func (l *launch) checkBranch(ctx context.Context) error {
	if l.branch.From != "" && !l.branch.Reused {
		l.say("starting from " + l.branch.From + ", which is not merged yet")
	}
	if l.branch.CheckoutDirty {
		l.say(fmt.Sprintf("uncommitted changes in your checkout are not part of the task's base, %.12s", l.tree.Base))
	}
	if l.branch.Reused {
		if err := l.sweepWorktree(); err != nil {
			return err
		}
	}
	return l.branch.CheckDependencies(ctx)
}

func (l *launch) enterWorktree(ctx context.Context) error {
	j := l.job
	if err := l.openTree(ctx); err != nil {
		return err
	}
	if l.InPlace {
		l.say("--in-place does not apply, since the work that this task is about is on a branch")
	}
	if l.branch != nil {
		if err := l.checkBranch(ctx); err != nil {
			return err
		}
	}
	if err := l.injectVerified(ctx); err != nil {
		return err
	}
	repoReads, err := l.showRepoReads(ctx)
	if err != nil {
		return err
	}
	mounts, rules, err := l.injectCheckoutMounts(ctx)
	if err != nil {
		return err
	}
	if l.place, err = j.PlaceAt(l.tree.Dir, slices.Concat(l.tree.Submodules, mounts)); err != nil {
		return err
	}
	l.place.InWorktree = true
	l.place.Extra = slices.Concat(repoReads, rules, []sandbox.Rule{{Path: filepath.Join(l.tree.Top, ".git"), Access: sandbox.Read}})
	// This follows the survey, which must find the same empty mount points on every back end.
	if err := l.cloneSources(ctx, func(string) bool { return true }); err != nil {
		return err
	}
	return l.tree.Mask(ctx, l.place.Hidden)
}

// injectVerified gives the worktree the very bytes that preflight checked.
func (l *launch) injectVerified(ctx context.Context) error {
	for _, file := range slices.Concat(l.job.Settings, l.job.Inputs) {
		// An input that an earlier attempt or a dependency has edited is work by now.
		if filepath.IsAbs(file.Path) || l.tree.Changed(file.Path) {
			continue
		}
		if err := l.inject(ctx, file.Path, copyOf(filepath.Join(l.job.Workspace, file.Path))); err != nil {
			return err
		}
		if sum, err := fsutil.Hash(filepath.Join(l.tree.Dir, file.Path), io.Discard); err != nil || sum != file.Sum {
			return finding.Finding{Code: finding.InputChanged, Path: file.Path, Problem: "changed while the launch was being prepared", Next: "launch again"}
		}
	}
	return l.injectAssets(ctx)
}

func (l *launch) inject(ctx context.Context, rel string, place func(dst *os.Root, rel string) error) error {
	l.injected = append(l.injected, rel)
	return l.tree.Inject(ctx, rel, place)
}

func copyOf(source string) func(dst *os.Root, rel string) error {
	return func(dst *os.Root, rel string) error {
		source, err := fsutil.Canonical(source)
		if err != nil {
			return err
		}
		src, err := os.OpenRoot(filepath.Dir(source))
		if err != nil {
			return err
		}
		defer src.Close()
		return fsutil.Copy(src, filepath.Base(source), dst, rel)
	}
}

// commit puts the worker's files on the task's branch. It then removes those
// that Git ignores, so that the checks see what was committed and nothing else.
func (l *launch) commit(ctx context.Context, after *workspace.Snapshot) ([]string, error) {
	present := after.Files()
	message := fmt.Sprintf("%s: %s\n\n%s%s\n", l.task.ID, ui.Line(l.task.Title), worktree.RunTrailer, l.record.ID)
	id, changed, err := l.branch.Commit(ctx, l.place.Writable, present, message)
	if err != nil {
		return nil, err
	}
	if id != l.tree.Base {
		l.result.Commit = &Commit{ID: id, Branch: l.branch.Branch, Base: l.tree.Base, Worktree: l.tree.Top}
	}
	present = slices.DeleteFunc(present, func(rel string) bool { return l.tree.Committed(rel) || fsutil.WithinAny(l.injected, rel) })
	// The checks must not see what the worker installed in a folder that is mounted from the checkout.
	return changed, errors.Join(l.discard(present), l.cloneSources(ctx, l.isScratch))
}

func (l *launch) discard(ignored []string) error {
	removed, err := l.branch.Discard(ignored, filepath.Join(l.record.Dir, "ignored"))
	if len(removed.Names) == 0 {
		return err
	}
	f := finding.Finding{
		Code: finding.IgnoredRemoved, Problem: "not committed, since Git ignores them, and removed: " + removed.String(),
		Next: "if any of that is work, correct .gitignore and commit that",
	}
	if removed.Kept != "" {
		f.Next += "; there are copies in " + removed.Kept
	}
	l.result.Findings = append(l.result.Findings, f)
	return err
}

// mergeAdvice is the next step for work that is done, and on a branch.
func (l *launch) mergeAdvice() string {
	return fmt.Sprintf("review the work, and merge %s if you accept it; then run: agentflow worktree retire %s (before the merge, add --keep-branch)",
		l.result.Commit.Branch, ui.Word(l.line()))
}
