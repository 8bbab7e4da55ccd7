package worktree

import (
	"context"
	"slices"

	"agentflow/internal/base/fsutil"
)

// ChangedFiles returns the sorted paths for which [Tree.Changed] is true.
func (t *Tree) ChangedFiles() (rels []string) {
	for _, name := range slices.Concat(t.folder.tip.files.Differences(t.base.files), t.base.files.Differences(t.fork)) {
		if rel := t.folder.fromDir(name); validPath(rel) {
			rels = append(rels, rel)
		}
	}
	slices.Sort(rels)
	return slices.Compact(rels)
}

// Withdraw undoes [Tree.Inject] for rels before Close, so that they are as in the latest commit.
// It leaves a file that the worker has edited.
func (t *Tree) Withdraw(ctx context.Context, rels []string) error {
	if len(rels) == 0 {
		return nil
	}
	var names, tracked []string
	for _, name := range t.injections.slot.record.injected() {
		// What was injected may be a link that was in the way of rel.
		if !slices.ContainsFunc(rels, func(rel string) bool { return fsutil.Within(name, t.folder.fromTop(rel)) }) {
			continue
		}
		if err := t.injections.remove(name); err != nil {
			return err
		}
		names = append(names, name)
	}
	for name := range t.folder.tip.files {
		if fsutil.WithinAny(names, name) && t.folder.blockedAt(name) == "" {
			tracked = append(tracked, name)
		}
	}
	return t.folder.plain.Feed(ctx, tracked, "checkout-index", "--force")
}
