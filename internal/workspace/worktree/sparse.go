package worktree

import (
	"context"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// A worktree is sparse if the user's checkout is, with the same patterns. The worktree's index, which
// no worker can write, marks the files that are left out. A commit keeps those files.

// checkOut makes the files and the index those of f.tip. from is the commit that they hold, or "" in
// an empty worktree. Uncommitted changes stay.
func (f *folder) checkOut(ctx context.Context, checkout git.Runner, from string) error {
	sparse, err := checkout.Sparse(ctx)
	if err != nil {
		return err
	}
	if sparse == nil && git.HasSparsePatterns(f.gitDir) {
		sparse = &git.Sparse{Patterns: "/*\n"}
	}
	if sparse == nil && from == f.tip.id {
		return nil
	}
	g, args := f.plain, []string{"read-tree", "-m", "-u", from, f.tip.id}
	if from == "" {
		args = []string{"read-tree", "--reset", "-u", f.tip.id}
	}
	if sparse == nil {
		return checkout.ExplainCheckout(ctx, f.tip.id, g.Run(ctx, args...))
	}
	// A person's git in the worktree must follow the same patterns.
	if err := sparse.Save(f.gitDir); err != nil {
		return err
	}
	if g, err = g.WithSparse(*sparse); err != nil {
		return err
	}
	if err := g.Run(ctx, args...); err != nil {
		return checkout.ExplainCheckout(ctx, f.tip.id, err)
	}
	f.skipped, err = skippedFiles(ctx, f.plain, f.top)
	return err
}

// skippedFiles returns the files that g's index marks as left out, and that top really lacks.
func skippedFiles(ctx context.Context, g git.Runner, top string) (git.PathSet, error) {
	_, marked, err := g.Indexed(ctx, ".")
	return git.SetOf(slices.DeleteFunc(marked, func(name string) bool { return fsutil.Exists(filepath.Join(top, name)) })), err
}

// include checks out those of names that the patterns leave out. It keeps a file that is there already.
func (f *folder) include(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !f.skipped[name] })
	if len(names) == 0 {
		return nil
	}
	if err := f.plain.Feed(ctx, names, "update-index", "--no-skip-worktree"); err != nil {
		return err
	}
	absent := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return fsutil.Exists(filepath.Join(f.top, name)) || f.blockedAt(name) != ""
	})
	if err := f.plain.Feed(ctx, absent, "checkout-index", "--index"); err != nil {
		return err
	}
	for _, name := range names {
		delete(f.skipped, name)
	}
	f.pristine.restamp(f.top, absent)
	if err := fsutil.Sync(f.top, absent...); err != nil {
		return err
	}
	return f.fillSubmodules(ctx, func(name string) bool { return slices.Contains(absent, name) })
}

// includeBelow is include for every file at or below name.
func (f *folder) includeBelow(ctx context.Context, name string) error {
	if len(f.skipped) == 0 || !f.tip.has(name) {
		return nil
	}
	return f.include(ctx, f.tip.files.Names(func(file string, _ git.Entry) bool { return fsutil.Within(name, file) }))
}

// SkippedFiles returns how many of the commit's files the worktree lacks because it is sparse.
func (t *Tree) SkippedFiles() int { return len(t.folder.skipped) }
