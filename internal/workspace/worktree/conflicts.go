package worktree

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/git/lfs"
)

// Sides returns the commits from whose merge the branch started, or nil if it started from one commit.
func (t *Task) Sides() []Side { return t.slot.record.Join.Sides }

// Conflicted returns the files in which the sides conflicted, whether or not they are resolved.
func (t *Task) Conflicted() []string { return t.rels(unquote(t.slot.record.Join.Conflicts)) }

// Unresolved returns the sorted files of the latest commit that still hold markers of the sides'
// conflicts. It also finds markers that were moved or copied to another file.
func (t *Task) Unresolved(ctx context.Context) ([]string, error) {
	j, tip := t.slot.record.Join, t.Tree.folder.tip.files
	if len(j.Conflicts) == 0 {
		return nil, nil
	}
	// The base moves on if a person merges into the branch, but the list of written paths does not.
	suspects := git.SetOf(unquote(j.Conflicts), unquote(t.slot.record.Written), tip.Differences(t.Tree.base.files))
	marked, err := withMarkers(ctx, t.checkout, tip, tip.Names(func(name string, _ git.Entry) bool { return suspects[name] }), j.commits())
	if err != nil {
		return nil, err
	}
	divided, err := t.withDividers(ctx)
	return t.rels(slices.Compact(slices.Sorted(slices.Values(append(marked, divided...))))), err
}

// withDividers returns the conflicting files that have kept the marker "=======", which names no
// commit. A file may hold such lines on purpose. So it counts only if it has more of them than the
// merge gave it, apart from the one that Git added for each conflict.
func (t *Task) withDividers(ctx context.Context) (names []string, err error) {
	j, left := t.slot.record.Join, map[string]int{}
	err = readFiles(ctx, t.checkout, t.Tree.folder.tip.files, unquote(j.Conflicts), git.MaxMergedBytes, func(name string, content []byte) {
		if dividers, _ := countMarkers(content, nil); dividers > 0 {
			left[name] = dividers
		}
	})
	// The base has the markers, unless a person's merge has moved it.
	for _, commit := range slices.Backward(append(slices.Clone(j.Merges), t.Tree.Base)) {
		if err != nil || len(left) == 0 {
			break
		}
		var files git.Listing
		if files, err = t.checkout.Files(ctx, commit); err != nil {
			break
		}
		err = readFiles(ctx, t.checkout, files, slices.Collect(maps.Keys(left)), git.MaxMergedBytes, func(name string, content []byte) {
			dividers, conflicts := countMarkers(content, j.commits())
			if conflicts == 0 {
				return
			}
			// A note has no divider.
			if dividers > 0 && left[name] > dividers-conflicts {
				names = append(names, name)
			}
			delete(left, name)
		})
	}
	return names, err
}

// countMarkers counts the lines "=======" in content, and the conflicts that open with one of the commits.
func countMarkers(content []byte, commits []string) (dividers, conflicts int) {
	for line := range bytes.Lines(content) {
		if string(bytes.TrimSpace(line)) == "=======" {
			dividers++
		} else if bytes.HasPrefix(line, []byte("<<<<<<< ")) && git.HasMarkers(line, commits...) {
			conflicts++
		}
	}
	return dividers, conflicts
}

// CannotResolve returns the refusal for conflicts in files that the worker may not write.
func (t *Task) CannotResolve(rels []string) error {
	problem := "that work conflicts in files that the worker may not write: " + ui.Summarize(rels)
	const grant = "if they are not protected, let the task write them, with `write` in the manifest and the task's `owns`"
	if !t.Reused {
		return cannotJoin(t.slot.name, t.joined, problem, grant)
	}
	return finding.Finding{
		Code: finding.DependenciesDiverge, Problem: t.Branch + " starts from the merge of " + ui.Some(t.slot.record.Join.names(), 5) + ", but " + problem,
		Next: grant + "; or resolve the conflicts and commit in " + t.Tree.Dir + "; then launch again",
	}
}

// WriteSide checks out a side's version of the conflicting files, and of the files that the merge
// moved, below dir. It leaves out hidden files. It returns the workspace's place in dir, which does
// not exist if the side has none of the files.
func (t *Task) WriteSide(ctx context.Context, side Side, dir string) (string, error) {
	f, j := t.Tree.folder, t.slot.record.Join
	files, err := t.checkout.Files(ctx, side.Commit)
	if err != nil {
		return "", err
	}
	wanted := git.SetOf(unquote(j.Conflicts), unquote(j.Moved))
	names := files.Names(func(name string, e git.Entry) bool {
		return wanted[name] && e.Mode != git.ModeSubmodule && !t.screen.hidden(ctx, name, files)
	})
	g, err := f.withIndex(f.plain)
	if err == nil {
		err = g.Run(ctx, "read-tree", side.Commit)
	}
	if err == nil {
		err = g.Feed(ctx, names, "checkout-index", "--prefix="+dir+"/")
	}
	if err != nil {
		return "", t.checkout.ExplainCheckout(ctx, side.Commit, err)
	}
	return filepath.Join(dir, f.prefix), t.checkSideContent(ctx, side, files, names)
}

// checkSideContent fails if one of a side's files is in LFS, and its content is not on this machine.
func (t *Task) checkSideContent(ctx context.Context, side Side, files git.Listing, names []string) error {
	if t.checkout.LFS() == nil {
		return nil
	}
	var missing []pointerFile
	err := readFiles(ctx, t.checkout, files, names, maxScreened, func(name string, content []byte) {
		if pointer, isPointer := lfs.Parse(content); isPointer {
			missing = append(missing, pointerFile{name, pointer, superproject{dir: ".", commit: side.Commit}})
		}
	})
	return errors.Join(err, t.Tree.folder.missingContent(missing))
}

func (t *Task) rels(names []string) (rels []string) {
	for _, name := range names {
		rels = append(rels, t.Tree.folder.fromDir(name))
	}
	return rels
}

// withMarkers returns those of names that hold a conflict marker of one of the commits.
func withMarkers(ctx context.Context, g git.Runner, files git.Listing, names, commits []string) (marked []string, err error) {
	err = readFiles(ctx, g, files, names, git.MaxMergedBytes, func(name string, content []byte) {
		if git.HasMarkers(content, commits...) {
			marked = append(marked, name)
		}
	})
	return marked, err
}

// readFiles passes the first limit bytes of each of names to use. It skips submodules, and names that
// files lacks. For a file whose content is in the LFS store, it passes the start of that content.
func readFiles(ctx context.Context, g git.Runner, files git.Listing, names []string, limit int64, use func(name string, content []byte)) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !files.Has(name) || files[name].Mode == git.ModeSubmodule })
	ids := make([]string, len(names))
	for i, name := range names {
		ids[i] = files[name].ID
	}
	var lfsErr error
	err := g.Objects().Blobs(ctx, ids, limit, func(i int, content []byte) {
		if pointer, isPointer := lfs.Parse(content); isPointer {
			if object, stored := g.LFS().Open(pointer); stored {
				var err error
				content, err = io.ReadAll(io.LimitReader(object, maxScreened))
				lfsErr = errors.Join(lfsErr, err, object.Close())
			}
		}
		use(names[i], content)
	})
	return errors.Join(err, lfsErr)
}
