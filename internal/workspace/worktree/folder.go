package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"agentflow/internal/base/fsutil"
)

// clear makes way for a new worktree. A folder that a worker may have used is
// renamed, to TASK~TIME, since it could hold work that no branch has.
func (t *Tree) clear(ctx context.Context) error {
	if unfinished := t.record.Busy && !t.record.Ready; !unfinished && fsutil.Exists(t.Top) {
		if err := fsutil.Unlock(t.Top, 0o700, func() error { return os.Rename(t.Top, t.aside()) }); err != nil {
			return err
		}
	}
	return errors.Join(t.inTurn(ctx, t.unregister), fsutil.RemoveAll(t.Top))
}

func (t *Tree) aside() string { return t.Top + "~" + time.Now().UTC().Format("20060102T150405.000") }

// unregister makes the repository forget the worktree. `git worktree prune`
// would also forget the user's, such as one on a drive that is not mounted.
func (t *Tree) unregister() error {
	gitDirs, err := t.registrations()
	for _, gitDir := range gitDirs {
		err = errors.Join(err, os.RemoveAll(gitDir))
	}
	return err
}

// registrations returns the Git folders that name Top as their worktree.
func (t *Tree) registrations() (gitDirs []string, err error) {
	dir := filepath.Join(t.repo.CommonDir, "worktrees")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if gitDir := filepath.Join(dir, e.Name()); backLink(gitDir) == t.Top {
			gitDirs = append(gitDirs, gitDir)
		}
	}
	return gitDirs, nil
}

// populate makes the worktree and checks the branch out in it.
func (t *Tree) populate(ctx context.Context) error {
	args := []string{"worktree", "add", "--quiet", "--no-checkout", t.Top, t.Branch}
	if t.isView() {
		args = append(args[:4], "--detach", t.Top, t.Base)
	}
	if err := t.inTurn(ctx, func() error { return t.checkout.run(ctx, args...) }); err != nil {
		return err
	}
	if err := t.attach(ctx); err != nil {
		return err
	}
	if err := t.git.run(ctx, "read-tree", "--reset", "-u", t.record.Tip); err != nil {
		return err
	}
	if err := t.fillSubmodules(ctx, func(string) bool { return true }); err != nil {
		return err
	}
	t.record.Ready = true
	return t.save()
}

func (t *Tree) attach(ctx context.Context) error {
	r, err := verified(t.Top)
	if err != nil {
		return err
	}
	t.GitDir = r.GitDir
	if t.root, err = os.OpenRoot(t.Top); err != nil {
		return err
	}
	t.git, err = t.checkout.on(ctx, t.GitDir, t.Top)
	return err
}

// dispose undoes start.
func (t *Tree) dispose(ctx context.Context) error {
	t.record.Ready = false
	_ = t.save() // A full disk must not stop the removal.
	err := t.inTurn(ctx, func() error {
		if err := t.unregister(); err != nil {
			return err
		}
		tip, err := t.checkout.commitAt(ctx, t.ref())
		switch {
		case err != nil || tip != t.Base:
			return err
		case t.formerTip != "":
			return t.checkout.run(ctx, "update-ref", t.ref(), t.formerTip, tip)
		}
		return t.checkout.run(ctx, "update-ref", "-d", t.ref(), tip)
	})
	return t.erase(err)
}

// erase removes the folder and, unless an earlier step failed, the record.
func (t *Tree) erase(earlier error) error {
	if err := errors.Join(earlier, fsutil.RemoveAll(t.Top)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(t.beside(".new")), os.RemoveAll(t.beside(".json")))
}
