package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Merge is the result of merging two commits. Its paths are sorted.
type Merge struct {
	// Tree holds the merged files, with conflict markers in each of Conflicts.
	Tree string
	// Conflicts are the files of Tree that someone must resolve. See [HasMarkers].
	Conflicts []string
	// Moved are the paths that one side added or changed, and that Tree lacks. Their content may be at
	// another path, as when the other side has renamed the file or its folder.
	Moved []string
	// Combined are the paths at which Tree differs from both sides.
	Combined []string
}

// Merge merges the commit theirs into the commit ours, as [Runner.TryMerges] does, and stores the tree.
// It runs no merge driver, and changes no ref, index or checkout. Both commits are full ids.
//
// Git leaves no markers for some conflicts, such as one in a binary file, or between a change and a
// deletion. Merge replaces such a file with a note that has markers, so that every conflict shows
// in the tree. It fails for a conflict that no file can show, as in a submodule.
func (g Runner) Merge(ctx context.Context, ours, theirs string) (Merge, error) {
	dir, err := os.MkdirTemp("", "agentflow-merge")
	if err != nil {
		return Merge{}, err
	}
	defer os.RemoveAll(dir)
	if err := g.Objects().RemoveEmpty(ctx); err != nil {
		return Merge{}, err
	}
	// The style diff3 would add the text of a third version.
	m, err := newMerger(ctx, g.overriding("merge.conflictStyle", "merge"), dir)
	if err != nil {
		return Merge{}, err
	}
	trial := m.mergeTrees(ctx, [][2]string{{ours, theirs}})[0]
	if trial.Err != nil {
		return Merge{}, trial.Err
	}
	result := Merge{Tree: trial.Tree}
	if trial.Tree == "" {
		scratch := m.git.With("GIT_INDEX_FILE=" + filepath.Join(dir, "index"))
		if result, err = markConflicts(ctx, scratch, trial, ours, theirs); err != nil {
			return Merge{}, err
		}
	}
	result.Moved, result.Combined, err = traceMerge(ctx, g, result.Tree, ours, theirs)
	return result, err
}

// HasMarkers reports whether content has a conflict marker that names one of the commits. Markers
// that a project holds on purpose, as in a manual or a test, name none of them.
func HasMarkers(content []byte, commits ...string) bool {
	return slices.ContainsFunc(commits, func(id string) bool {
		return bytes.Contains(content, []byte("<<< "+id)) || bytes.Contains(content, []byte(">>> "+id))
	})
}

// MaxMergedBytes is the size beyond which Git merges no file as text.
const MaxMergedBytes = 1 << 30

const conflictNote = `<<<<<<< %s
The two sides of a merge conflict at this path, in a way that Git cannot show line by line.
=======
Replace this note with the right content, or delete the file.
>>>>>>> %s
`

// markConflicts returns the trial's tree with a note in place of each conflicting file that has no
// markers. g must have a temporary index.
func markConflicts(ctx context.Context, g Runner, trial MergeTrial, ours, theirs string) (Merge, error) {
	files, err := g.Files(ctx, trial.conflicted)
	if err != nil {
		return Merge{}, err
	}
	named := SetOf(trial.Conflicts)
	m := Merge{Tree: trial.conflicted, Conflicts: files.Names(func(name string, _ Entry) bool { return named[name] })}
	if len(m.Conflicts) == 0 {
		return Merge{}, fmt.Errorf("%.12s and %.12s conflict in how they rename a folder", ours, theirs)
	}
	var ids, unmarked []string
	for _, name := range m.Conflicts {
		if files[name].Mode == ModeSubmodule {
			return Merge{}, fmt.Errorf("%.12s and %.12s conflict in the submodule %s", ours, theirs, name)
		}
		ids = append(ids, files[name].ID)
	}
	err = g.Objects().Blobs(ctx, ids, MaxMergedBytes, func(i int, content []byte) {
		if name := m.Conflicts[i]; !files[name].Regular() || !HasMarkers(content, ours, theirs) {
			unmarked = append(unmarked, name)
		}
	})
	if err != nil || len(unmarked) == 0 {
		return m, err
	}
	note, err := g.Output(ctx, fmt.Appendf(nil, conflictNote, ours, theirs), "hash-object", "-w", "--stdin")
	if err != nil {
		return Merge{}, err
	}
	var entries []string
	for _, name := range unmarked {
		mode := ModeFile
		if files[name].Regular() {
			mode = files[name].Mode
		}
		entries = append(entries, mode+" "+strings.TrimSpace(note)+"\t"+name)
	}
	if err := g.Run(ctx, "read-tree", m.Tree); err != nil {
		return Merge{}, err
	}
	if _, err := g.List(ctx, entries, "update-index", "-z", "--index-info"); err != nil {
		return Merge{}, err
	}
	tree, err := g.Output(ctx, nil, "write-tree", "--missing-ok") // A partial clone lacks some files.
	m.Tree = strings.TrimSpace(tree)
	return m, err
}

// traceMerge returns [Merge.Moved] and [Merge.Combined] for the merged tree.
func traceMerge(ctx context.Context, g Runner, tree, ours, theirs string) (moved, combined []string, err error) {
	var merged, left, right Listing
	for _, read := range []struct {
		into *Listing
		id   string
	}{{&merged, tree}, {&left, ours}, {&right, theirs}} {
		if *read.into, err = g.Files(ctx, read.id); err != nil {
			return nil, nil, err
		}
	}
	bases, err := g.History().MergeBase(ctx, "--all", ours, theirs)
	if err != nil {
		return nil, nil, err
	}
	var pairs strings.Builder
	for base := range strings.FieldsSeq(bases) {
		fmt.Fprintf(&pairs, "%s %s\n%s %[2]s\n", ours, base, theirs)
	}
	steps, err := g.History().Changes(ctx, pairs.String())
	for _, c := range slices.Concat(steps...) {
		if c.After != (Entry{}) && !merged.Has(c.Path) {
			moved = append(moved, c.Path)
		}
	}
	slices.Sort(moved)
	return slices.Compact(moved), merged.Names(func(name string, e Entry) bool { return e != left[name] && e != right[name] }), err
}

// DatedAfter returns a Runner that gives new commits the time of the latest of these commits. So a
// commit that is made again, with the same tree, parents and message, has the same id.
func (g Runner) DatedAfter(ctx context.Context, commits ...string) (Runner, error) {
	latest := time.Unix(0, 0)
	err := g.Objects().ReadCommits(ctx, commits, func(c Commit) {
		if c.Committed.After(latest) {
			latest = c.Committed
		}
	})
	date := fmt.Sprintf("@%d +0000", latest.Unix())
	return g.With("GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date), err
}
