package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// A Tree is the files of an open [Task] or [View]. Relative paths start at Dir, unless a method says
// otherwise. A Tree is for one goroutine at a time.
type Tree struct {
	// Top is the worktree's folder, and Dir is the workspace's place in it.
	Top, Dir string
	// Base is the commit that the work started from.
	Base string
	// Submodules are the submodules inside Dir. They hold files and no .git. One that the user's
	// checkout never initialised is empty.
	Submodules []string

	folder     *folder
	injections *injections
	base       *version
	// fork lists the files without other tasks' unmerged work. Often that is the same as base.
	fork git.Listing
	// compared is the last commit other than base that the work was compared with.
	compared version
}

// newTree returns the Tree of a folder, and makes sure that the workspace's folder exists in it.
func newTree(ctx context.Context, s *slot, f *folder, base *version, fork git.Listing) (*Tree, error) {
	// An earlier attempt may have removed every file in the workspace.
	if f.blockedAt(f.fromTop("file")) != "" {
		return nil, diverged(f.top, "has no folder at "+f.prefix)
	}
	if err := f.root.MkdirAll(f.prefix, 0o777); err != nil {
		return nil, err
	}
	// The checks and a reviewer must see all of the work, even if a sparse checkout would not have it.
	if len(f.skipped) > 0 {
		if err := f.include(ctx, slices.Concat(f.tip.files.Differences(base.files), base.files.Differences(fork))); err != nil {
			return nil, f.git.ExplainCheckout(ctx, f.tip.id, err)
		}
	}
	t := &Tree{
		Top: f.top, Dir: filepath.Join(f.top, f.prefix), Base: base.id,
		folder: f, injections: newInjections(s, f), base: base, fork: fork,
	}
	for _, name := range f.tip.files.Submodules() {
		if fsutil.Within(f.prefix, name) && !f.skipped[name] {
			t.Submodules = append(t.Submodules, f.fromDir(name))
		}
	}
	return t, nil
}

// forkFiles lists the commit that `git merge-base` finds for args, or else base.
func forkFiles(ctx context.Context, g git.Runner, base *version, args ...string) (git.Listing, error) {
	fork, err := g.History().MergeBase(ctx, args...)
	if err != nil || fork == "" || fork == base.id {
		return base.files, err
	}
	return g.Files(ctx, fork)
}

// Tracked reports whether rel is a file in the base commit, or a folder with files.
func (t *Tree) Tracked(rel string) bool { return t.base.has(t.folder.fromTop(rel)) }

// Committed reports whether rel is a file in the latest commit, or a folder with files.
func (t *Tree) Committed(rel string) bool { return t.folder.tip.has(t.folder.fromTop(rel)) }

// CommittedFromTop is Committed for a path from Top. It is false if a link or a file in the worktree
// has replaced one of the path's parents.
func (t *Tree) CommittedFromTop(name string) bool {
	return t.folder.tip.has(name) && t.folder.blockedAt(name) == ""
}

// Changed reports whether the file rel was added, changed or removed by this branch, or by the other
// tasks' work that the tree starts from. Inject would cover such a file, so callers ask first.
func (t *Tree) Changed(rel string) bool {
	name := t.folder.fromTop(rel)
	return t.base.files[name] != t.folder.tip.files[name] || t.fork[name] != t.base.files[name]
}

// Inject puts something else at rel until Close. It removes what is there, makes the parent folders,
// and calls place with Dir as dst. A link or file where a parent should be is also replaced until Close.
// What is injected is never committed, except for a regular file that the worker edits or removes.
// If place makes nothing, a file that the worker makes at rel is committed.
func (t *Tree) Inject(ctx context.Context, rel string, place func(dst *os.Root, rel string) error) error {
	if err := t.folder.includeBelow(ctx, t.folder.fromTop(rel)); err != nil {
		return err
	}
	return t.injections.add(ctx, t.folder.prefix, rel, place)
}

// InjectFromTop is Inject for a path from Top, with Top as dst.
func (t *Tree) InjectFromTop(ctx context.Context, name string, place func(dst *os.Root, name string) error) error {
	if err := t.folder.includeBelow(ctx, name); err != nil {
		return err
	}
	return t.injections.add(ctx, ".", name, place)
}
