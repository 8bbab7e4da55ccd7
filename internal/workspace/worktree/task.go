package worktree

import (
	"context"
	"errors"
	"slices"
	"strings"

	"agentflow/internal/base/redact"
	"agentflow/internal/git"
)

// A Task is the worktree and branch that a task writes to. It is locked until Close. Relative paths
// start at Tree.Dir.
type Task struct {
	Tree *Tree
	// Branch is the branch's short name, agentflow/TASK.
	Branch string
	// From is a dependency's branch, if the work started from that branch and not from HEAD.
	From string
	// Reused says that an earlier attempt made the worktree or the branch.
	Reused bool
	// CheckoutDirty says that the user's workspace has uncommitted changes or new files, which the
	// worktree lacks. The manifest and the lock file do not count, since they are injected.
	CheckoutDirty bool
	// TreeID is the Git tree of the commit that Commit returned.
	TreeID string

	slot *slot
	// checkout runs git in the user's checkout.
	checkout     git.Runner
	dependencies *dependencies
	screen       screen
	// joined holds the works that this Open has merged.
	joined []work
	// origin lists the files as this task found them: the base or, if it amends the branch, the tip then.
	origin git.Listing
	// fresh is nil unless this Open made the worktree and it holds no work yet.
	fresh *freshBranch
	// committed says that Commit has made the branch's tip.
	committed bool
}

// CheckDependencies fails if an earlier attempt began the branch without work that the task now
// depends on. Its advice sends a person into the worktree, so sweep the worktree first.
func (t *Task) CheckDependencies(ctx context.Context) error {
	if !t.Reused {
		return nil
	}
	return t.dependencies.check(ctx, t.slot.record.Tip)
}

// Commit stores the worker's changes on the branch. present is every regular file and link in the
// writable paths, and within reports whether the worker could write a path. Commit leaves out
// injected paths that the worker did not edit, and new files that the base commit's rules ignore.
// If the files match the branch, there is no new commit. If they hold one of secrets, the error is a
// *SecretsError, and nothing was written to the repository.
//
// It returns the branch's tip, and the paths at which the tip differs from the base. For a task that
// amends the branch, it returns only the paths that this task has changed.
func (t *Task) Commit(
	ctx context.Context, within func(rel string) bool, present []string, message string, secrets redact.Secrets,
) (commit string, changed []string, err error) {
	f, r := t.Tree.folder, &t.slot.record
	c := committer{folder: f, injections: t.Tree.injections, base: t.Tree.base.files, checkout: t.checkout, baseID: t.Tree.Base, secrets: secrets}
	next, err := c.commit(ctx, within, present, message)
	if err == nil && next != nil {
		err = t.advance(context.WithoutCancel(ctx), next)
	}
	if err != nil {
		t.Keep()
		return "", nil, err
	}
	if r.Tip != t.Tree.Base {
		if t.TreeID, err = f.git.Query(ctx, "rev-parse", "--verify", r.Tip+"^{tree}"); err != nil {
			return "", nil, err
		}
	}
	if r.Task != "" {
		return r.Tip, t.Written(), nil
	}
	for _, name := range f.tip.files.Differences(t.Tree.base.files) {
		changed = append(changed, f.fromDir(name))
	}
	return r.Tip, changed, nil
}

// advance moves the branch to next. The index moves first, so that after a crash between the two
// steps the next Open finds files and index that agree.
func (t *Task) advance(ctx context.Context, next *version) error {
	f, r := t.Tree.folder, &t.slot.record
	t.Keep()
	changed := next.files.Differences(f.tip.files)
	if err := f.include(ctx, changed); err != nil {
		return err
	}
	if err := f.syncIndex(ctx, next.id); err != nil {
		return err
	}
	if err := f.git.Advance(ctx, "agentflow: commit", t.slot.ref(), next.id, r.Tip); err != nil {
		return err
	}
	r.addWritten(changed)
	f.tip, r.Tip = next, next.id
	r.Attempts, t.committed = append(r.Attempts, next.id), true
	if err := t.slot.save(); err != nil {
		return err
	}
	return f.sync(t.slot, changed)
}

// Written returns the paths that workers changed in any attempt, and that still differ from the base.
// A person's commits do not count. For a task that amends the branch, only its own attempts count.
func (t *Task) Written() (rels []string) {
	f := t.Tree.folder
	for _, name := range t.slot.record.Written {
		if t.origin[string(name)] != f.tip.files[string(name)] {
			rels = append(rels, f.fromDir(string(name)))
		}
	}
	return rels
}

// Uncommitted returns the paths at which the worktree differs from the branch, apart from injected
// and ignored ones. They are sorted.
func (t *Task) Uncommitted(ctx context.Context) (rels []string, err error) {
	f := t.Tree.folder
	lines, err := f.git.List(ctx, nil,
		"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
	injected := git.SetOf(t.slot.record.injected())
	// Git also calls a file modified if only its line endings are not those that it expects.
	var modified, names []string
	for _, line := range lines {
		switch name := line[len("XY "):]; {
		case injected.Covers(name):
		case !strings.HasPrefix(line, " M"):
			names = append(names, name)
		case !f.matchesTip(name):
			modified = append(modified, name)
		}
	}
	for _, name := range append(names, comparer{t.slot, f.git}.withoutConverted(ctx, f.root, modified, f.tip.files)...) {
		rels = append(rels, f.fromDir(name))
	}
	slices.Sort(rels)
	return rels, err
}

// Accept records that the task was closed with the branch as it is now.
func (t *Task) Accept() error { return t.slot.accept(t.slot.record.Tip) }

// Accepted reports whether the branch is as it was at the last Accept.
func (t *Task) Accepted() bool { return t.slot.record.Accepted == t.slot.record.Tip }

// Keep makes Close leave the worktree in place, for work that cannot be committed.
func (t *Task) Keep() { t.fresh = nil }

// Close restores the injected paths and releases the lock, even if ctx has ended. If this
// Open made the worktree and the branch, and they hold no work, Close removes them. A second Close
// does nothing.
func (t *Task) Close(ctx context.Context) error {
	if t.slot.held == nil {
		return nil
	}
	defer t.Tree.folder.close()
	return errors.Join(t.close(context.WithoutCancel(ctx)), t.slot.release())
}

func (t *Task) close(ctx context.Context) error {
	tip, err := t.checkout.Resolve(ctx, t.slot.ref())
	if err != nil {
		return err
	}
	// A person may have committed to the branch meanwhile.
	if t.fresh != nil && (tip == t.Tree.Base || tip == "") {
		return t.fresh.undo(ctx, t.slot, t.checkout)
	}
	if err := t.Tree.injections.restore(ctx); err != nil {
		return err
	}
	t.slot.record.Busy = false
	return t.slot.save()
}
