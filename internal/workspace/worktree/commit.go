package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/git"
)

// A committer turns the files that a worker left into a commit on top of the folder's tip. It does
// not move the branch.
type committer struct {
	folder     *folder
	injections *injections
	// baseID and base are the base commit, whose ignore rules and attributes no worker could change.
	baseID string
	base   git.Listing
	// checkout runs git in the user's checkout.
	checkout git.Runner
	// secrets must stay out of the commit.
	secrets redact.Secrets
}

// commit returns the new commit, or nil if the files match the tip. The arguments are those of
// [Task.Commit].
func (c committer) commit(ctx context.Context, within func(string) bool, present []string, message string) (*version, error) {
	found, removed, err := c.survey(within, present)
	if err != nil {
		return nil, err
	}
	written, err := c.written(ctx, found)
	if err != nil || len(written)+len(removed) == 0 {
		return nil, err
	}
	if err := c.injections.slot.keepEdits(written); err != nil {
		return nil, err
	}
	if err := c.checkSecrets(ctx, written, removed); err != nil {
		return nil, err
	}
	c.folder.dropPipes(written)
	if err := c.checkFilters(ctx, written); err != nil {
		return nil, err
	}
	if err := c.checkPointers(written); err != nil {
		return nil, err
	}
	tree, files, err := c.writeTree(ctx, written, removed)
	if err != nil || len(files.Differences(c.folder.tip.files)) == 0 {
		return nil, err
	}
	message = strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(c.secrets.Redact(message), "\uFFFD"), "\x00", "\uFFFD")) + "\n"
	commit, err := c.injections.slot.commit(ctx, c.checkout, tree, message, c.folder.tip.id)
	if err != nil {
		return nil, err
	}
	return &version{id: commit, files: files}, nil
}

// survey returns the present paths that may be the worker's work, and the tracked paths that the
// worker removed. Both are paths from the top.
func (c committer) survey(within func(string) bool, present []string) (found, removed []string, err error) {
	injected, submodules := git.SetOf(c.injections.slot.record.injected()), git.SetOf(c.folder.tip.files.Submodules())
	counts := func(name string, exists bool) bool {
		editable := c.injections.files.Has(name) || exists && c.injections.vacant[name]
		if injected.Covers(name) && (!editable || injected.Covers(path.Dir(name))) {
			return false
		}
		rel := c.folder.fromDir(name)
		return validPath(rel) && !submodules.Covers(name) && within(rel)
	}
	seen := make(git.PathSet, len(present))
	for _, rel := range present {
		if !validPath(rel) {
			return nil, nil, uncommittable(rel)
		}
		name := c.folder.fromTop(rel)
		if !seen[name] && counts(name, true) {
			found = append(found, name)
		}
		seen[name] = true
	}
	slices.Sort(found)
	return found, c.folder.tip.files.Names(func(name string, _ git.Entry) bool {
		return !seen[name] && !c.folder.skipped[name] && counts(name, false)
	}), nil
}

// written returns the paths in found that are not ignored, and that differ both from the branch
// and from what was injected. It reads each file, because a worker can forge times and sizes.
func (c committer) written(ctx context.Context, found []string) (written []string, err error) {
	untracked := slices.DeleteFunc(slices.Clone(found), func(name string) bool { return c.folder.tip.files.Has(name) || c.base.Has(name) })
	var ignored git.PathSet
	if len(untracked) > 0 {
		r, err := c.checkout.IgnoreRules(ctx, c.base)
		if err != nil {
			return nil, err
		}
		if ignored, err = r.Ignored(ctx, c.folder.git, untracked); err != nil {
			return nil, err
		}
	}
	for _, name := range found {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if ignored[name] {
			continue
		}
		e, err := git.Measure(c.folder.root, name, c.baseID)
		if err != nil {
			return nil, err
		}
		if e != c.folder.tip.files[name] && e != c.injections.files[name] {
			written = append(written, name)
		}
	}
	return c.withoutConversions(ctx, written), nil
}

// checkFilters refuses files that Git should store through a filter other than LFS. Without its filter, a file
// under git-crypt would be committed in the clear. The base's attributes count too, since the
// worker may have removed the filter.
func (c committer) checkFilters(ctx context.Context, written []string) error {
	files := slices.DeleteFunc(slices.Clone(written), func(name string) bool {
		info, err := c.folder.root.Lstat(name)
		return err == nil && info.Mode().Type() == fs.ModeSymlink
	})
	base, err := c.folder.indexOf(ctx, c.baseID)
	if err != nil {
		return err
	}
	before, err := base.Filters().Of(ctx, files, "--cached")
	if err != nil {
		return err
	}
	after, err := c.folder.git.Filters().Of(ctx, files)
	if err != nil {
		return err
	}
	var found finding.List
	for _, name := range files {
		filters := slices.DeleteFunc([]string{before[name], after[name]}, func(filter string) bool { return filter == "" || base.Filters().Serves(filter) })
		if len(filters) == 0 {
			continue
		}
		next := "review and commit the work yourself in " + filepath.Join(c.folder.top, c.folder.prefix) + ", or launch with --in-place"
		if filters[0] == git.LFSFilter {
			next = "if Git LFS is not set up, run `git lfs install` and launch again; otherwise " + next
		}
		found = append(found, finding.Finding{
			Code: finding.GitFilter, Path: c.folder.fromDir(name), Next: next,
			Problem: fmt.Sprintf("Git stores this file through the filter %q, which agentflow does not run, so nothing was committed", filters[0]),
		})
	}
	return found.Err()
}

// writeTree stores the tip with the written and removed paths applied, and returns that Git tree
// and its files.
func (c committer) writeTree(ctx context.Context, written, removed []string) (tree string, files git.Listing, err error) {
	// The user's core.filemode or core.symlinks describes their own checkout, and would lose the worker's change.
	g, err := c.folder.withIndex(c.folder.plain)
	if err == nil {
		err = g.Run(ctx, "read-tree", c.folder.tip.id)
	}
	if err != nil {
		return "", nil, err
	}
	if err := g.Objects().RemoveEmpty(ctx); err != nil {
		return "", nil, err
	}
	// Git closes the gap after each removal, which is cheapest from the end.
	slices.Reverse(removed)
	if err := g.Feed(ctx, removed, "update-index", "--force-remove"); err != nil {
		return "", nil, err
	}
	if err := g.StoringLFS().Feed(ctx, written, "update-index", "--add", "--replace"); err != nil {
		return "", nil, err
	}
	args := []string{"write-tree"}
	if g.Partial() {
		args = append(args, "--missing-ok") // Advance reads each object that the commit adds.
	}
	if tree, err = g.Output(ctx, nil, args...); err != nil {
		return "", nil, err
	}
	tree = strings.TrimSpace(tree)
	if files, err = g.Files(ctx, tree); err != nil {
		return "", nil, err
	}
	// update-index passes over a name that it dislikes, and still exits 0.
	var found finding.List
	for _, name := range written {
		if !files.Has(name) {
			found = append(found, uncommittable(c.folder.fromDir(name)))
		}
	}
	// A new file or folder pushes out what has its name, even if the worker could not see that.
	if lost := c.folder.tip.files.Names(func(name string, _ git.Entry) bool { return c.folder.skipped[name] && !files.Has(name) }); len(lost) > 0 {
		found = append(found, finding.Finding{
			Code: finding.GitPathRefused, Path: c.folder.fromDir(lost[0]),
			Problem: "the sparse checkout leaves this file out, and the work puts a file or folder in its way, so nothing was committed",
			Next:    "rename or remove that in the task's worktree, and launch again",
		})
	}
	return tree, files, found.Err()
}

func uncommittable(rel string) finding.Finding {
	return finding.Finding{
		Code: finding.GitPathRefused, Path: rel,
		Problem: "Git does not store a file of this name and kind, so nothing was committed",
		Next:    "rename or remove it in the task's worktree, and launch again",
	}
}
