package worktree

import (
	"context"
	"slices"
)

// A branch outlives a launch, and the next one may own other paths. These
// methods tell what earlier attempts have left.

func (t *Tree) noteWritten(names []string) {
	for _, name := range names {
		t.record.Written = append(t.record.Written, quoted(name))
	}
	slices.Sort(t.record.Written)
	t.record.Written = slices.Compact(t.record.Written)
}

// Written returns the paths that workers changed, in any attempt, and at which
// the branch still differs from Base. A person's commits are left out. For a task
// that amends the branch, only its own attempts count.
func (t *Tree) Written() (rels []string) {
	for _, name := range t.record.Written {
		if t.origin[string(name)] != t.tip[string(name)] {
			rels = append(rels, t.fromDir(string(name)))
		}
	}
	return rels
}

// Uncommitted returns the paths that are neither lent nor ignored, and at which
// the worktree differs from the branch.
func (t *Tree) Uncommitted(ctx context.Context) (rels []string, err error) {
	lines, err := t.git.list(ctx, nil, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
	lent := setOf(t.loans())
	for _, line := range lines {
		if name := line[len("XY "):]; !lent.covers(name) {
			rels = append(rels, t.fromDir(name))
		}
	}
	return rels, err
}

// Accept notes that the task was closed on the branch as it is now.
func (t *Tree) Accept() error { return t.accept(t.record.Tip) }

func (t *Tree) accept(commit string) error {
	t.record.Accepted = commit
	if t.record.Task != "" {
		t.record.Task, t.record.Written = "", nil
	}
	return t.save()
}

// Accepted reports whether the branch is as it was at the last Accept.
func (t *Tree) Accepted() bool { return t.record.Accepted == t.record.Tip }
