package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
)

// Commit stores the worker's changes on the branch. present is every regular
// file and link in the writable paths, and within says whether the worker could
// write a path. New files that the base commit's rules ignore are left out, as
// is whatever is masked, or lent and not an edited file.
//
// It returns the branch's tip, and the paths at which that differs from Base,
// or for a task that amends the branch those that it has changed.
// If the files match the branch there is no new commit.
func (t *Tree) Commit(ctx context.Context, within func(rel string) bool, present []string, message string) (commit string, changed []string, err error) {
	if err := t.commit(ctx, within, present, message); err != nil {
		t.disposable = false
		return "", nil, err
	}
	if t.record.Tip != t.Base {
		if t.TreeID, err = t.git.ask(ctx, "rev-parse", "--verify", t.record.Tip+"^{tree}"); err != nil {
			return "", nil, err
		}
	}
	if t.record.Task != "" {
		return t.record.Tip, t.Written(), nil
	}
	for _, name := range t.tip.differences(t.base) {
		changed = append(changed, t.fromDir(name))
	}
	return t.record.Tip, changed, nil
}

func (t *Tree) commit(ctx context.Context, within func(string) bool, present []string, message string) error {
	found, removed, err := t.survey(within, present)
	if err != nil {
		return err
	}
	written, err := t.written(ctx, found)
	if err != nil || len(written)+len(removed) == 0 {
		return err
	}
	if err := t.adopt(written); err != nil {
		return err
	}
	t.dropPipes(written)
	if err := t.checkFilters(ctx, written); err != nil {
		return err
	}
	tree, files, err := t.writeTree(ctx, written, removed)
	if err != nil || len(files.differences(t.tip)) == 0 {
		return err
	}
	message = strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(message, "\uFFFD"), "\x00", "\uFFFD")) + "\n"
	commit, err := t.git.output(ctx, []byte(message), "commit-tree", "--no-gpg-sign", "-p", t.record.Tip, tree)
	if err != nil {
		return err
	}
	return t.advance(context.WithoutCancel(ctx), strings.TrimSpace(commit), files)
}

// survey returns, from the top, the present paths that may be the worker's
// work, and the tracked ones that it removed.
func (t *Tree) survey(within func(string) bool, present []string) (found, removed []string, err error) {
	lent, submodules := setOf(t.loans()), setOf(t.tip.submodules())
	counts := func(name string) bool {
		if lent.covers(name) && (!t.lentFiles.has(name) || lent.covers(path.Dir(name))) {
			return false
		}
		rel := t.fromDir(name)
		return ordinary(rel) && !t.masked.covers(name) && !submodules.covers(name) && within(rel)
	}
	seen := make(pathSet, len(present))
	for _, rel := range present {
		if !ordinary(rel) {
			return nil, nil, uncommittable(rel)
		}
		name := t.fromTop(rel)
		if !seen[name] && counts(name) {
			found = append(found, name)
		}
		seen[name] = true
	}
	slices.Sort(found)
	return found, t.tip.names(func(name string, _ entry) bool { return !seen[name] && counts(name) }), nil
}

// written returns those of found that are not ignored, and whose bytes or mode
// are neither the branch's nor the loan's. It reads each file: times and sizes
// are the worker's to forge.
func (t *Tree) written(ctx context.Context, found []string) (written []string, err error) {
	untracked := slices.DeleteFunc(slices.Clone(found), func(name string) bool { return t.tip.has(name) || t.base.has(name) })
	var ignored pathSet
	if len(untracked) > 0 {
		r, err := t.baseRules(ctx)
		if err != nil {
			return nil, err
		}
		if ignored, err = r.ignored(ctx, t.git, untracked); err != nil {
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
		e, err := measure(t.root, name, t.Base)
		if err != nil {
			return nil, err
		}
		if e != t.tip[name] && e != t.lentFiles[name] {
			written = append(written, name)
		}
	}
	return written, nil
}

// checkFilters refuses files that Git is meant to store through a filter. Left
// unfiltered, a file under git-crypt would be committed in the clear. The base's
// attributes count as well as the worker's, which may have dropped the filter.
func (t *Tree) checkFilters(ctx context.Context, written []string) error {
	files := slices.DeleteFunc(slices.Clone(written), func(name string) bool {
		info, err := t.root.Lstat(name)
		return err == nil && info.Mode().Type() == fs.ModeSymlink
	})
	base, err := t.indexOf(ctx, t.Base)
	if err != nil {
		return err
	}
	before, err := base.list(ctx, files, "check-attr", "--cached", "-z", "--stdin", "filter")
	if err != nil {
		return err
	}
	after, err := t.git.list(ctx, files, "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return err
	}
	var found finding.List
	reported := pathSet{}
	for answer := range slices.Chunk(append(before, after...), 3) {
		name, filter := answer[0], answer[len(answer)-1]
		if filter == "unspecified" || filter == "unset" || reported[name] {
			continue
		}
		reported[name] = true
		found = append(found, finding.Finding{
			Code: finding.GitFilter, Path: t.fromDir(name),
			Problem: fmt.Sprintf("Git stores this file through the filter %q, which agentflow does not run, so nothing was committed", filter),
			Next:    "review and commit the work yourself in " + t.Dir + ", or launch with --in-place",
		})
	}
	return found.Err()
}

// indexOf returns a git whose temporary index holds commit, with no file times.
func (t *Tree) indexOf(ctx context.Context, commit string) (git, error) {
	g, err := t.withIndex(t.git)
	if err != nil {
		return git{}, err
	}
	return g, g.run(ctx, "read-tree", commit)
}

func (t *Tree) writeTree(ctx context.Context, written, removed []string) (tree string, files listing, err error) {
	g, err := t.indexOf(ctx, t.record.Tip)
	if err != nil {
		return "", nil, err
	}
	// Git closes the gap after each removal, which is cheapest from the end.
	slices.Reverse(removed)
	if err := g.feed(ctx, removed, "update-index", "--force-remove"); err != nil {
		return "", nil, err
	}
	if err := g.feed(ctx, written, "update-index", "--add", "--replace"); err != nil {
		return "", nil, err
	}
	if tree, err = g.output(ctx, nil, "write-tree"); err != nil {
		return "", nil, err
	}
	tree = strings.TrimSpace(tree)
	if files, err = g.listing(ctx, tree); err != nil {
		return "", nil, err
	}
	// update-index passes over a name that it dislikes, and still exits 0.
	var found finding.List
	for _, name := range written {
		if !files.has(name) {
			found = append(found, uncommittable(t.fromDir(name)))
		}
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

// advance moves the branch to commit. The index goes first: after a crash in
// between, the next Open finds files and index that agree.
func (t *Tree) advance(ctx context.Context, commit string, files listing) error {
	t.disposable = false
	if err := t.syncIndex(ctx, commit); err != nil {
		return err
	}
	if err := t.git.run(ctx, "update-ref", "-m", "agentflow: commit", t.ref(), commit, t.record.Tip); err != nil {
		return err
	}
	t.noteWritten(files.differences(t.tip))
	t.tip, t.tipFolders, t.record.Tip = files, nil, commit
	return t.save()
}

// syncIndex makes the worktree's own index hold commit. It touches no file.
func (t *Tree) syncIndex(ctx context.Context, commit string) error {
	if err := t.git.run(ctx, "read-tree", "--reset", "-i", commit); err != nil {
		return err
	}
	return t.refresh(ctx)
}

// refresh stores file times, which git cannot do for itself in the sandbox.
func (t *Tree) refresh(ctx context.Context) error {
	return t.git.run(ctx, "update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh")
}
