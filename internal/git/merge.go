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
// in the tree. It fails for a conflict that no file can show, as in a submodule, or in
// how a folder is renamed.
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
		if result, err = markConflicts(ctx, m.git, trial, ours, theirs); err != nil {
			return Merge{}, err
		}
	}
	result.Moved, result.Combined, err = traceMerge(ctx, g, result.Tree, ours, theirs)
	return result, err
}

// HasMarkers reports whether content has a conflict marker, or a sentence of a conflict's note, that
// names one of the commits. Markers that a project holds on purpose, as in a manual, name none of them.
func HasMarkers(content []byte, commits ...string) bool {
	for _, id := range commits {
		for _, format := range []string{"<<< %s", ">>> %s", noteProblem, noteRemedy} {
			if bytes.Contains(content, fmt.Appendf(nil, format, id)) {
				return true
			}
		}
	}
	return false
}

// MaxMergedBytes is the size beyond which Git merges no file as text.
const MaxMergedBytes = 1 << 30

// Every line of the note names a commit, so that [HasMarkers] finds any line that is left.
const (
	noteProblem  = "Git cannot show this file's conflict with %s line by line."
	noteRemedy   = "To resolve the conflict with %s, replace this whole note with the right content, or delete the file."
	conflictNote = "<<<<<<< %s\n" + noteProblem + "\n" + noteRemedy + "\n>>>>>>> %s\n"
)

// markConflicts returns the trial's tree with a note in place of each conflicting file that has no markers.
func markConflicts(ctx context.Context, g Runner, trial MergeTrial, ours, theirs string) (Merge, error) {
	files, err := g.Files(ctx, trial.conflicted)
	if err != nil {
		return Merge{}, err
	}
	named := SetOf(trial.Conflicts)
	m := Merge{Tree: trial.conflicted, Conflicts: files.Names(func(name string, _ Entry) bool { return named[name] })}
	if err := checkConflictsShow(ctx, g, ours, theirs, SetOf(m.Conflicts)); err != nil {
		return Merge{}, err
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
	note, err := g.Output(ctx, fmt.Appendf(nil, conflictNote, ours, theirs, theirs, theirs), "hash-object", "-w", "--stdin")
	if err != nil {
		return Merge{}, err
	}
	notes := Listing{}
	for _, name := range unmarked {
		mode := ModeFile
		if files[name].Regular() {
			mode = files[name].Mode
		}
		notes[name] = Entry{Mode: mode, ID: strings.TrimSpace(note)}
	}
	m.Tree, err = g.EditTree(ctx, m.Tree, unmarked, notes)
	return m, err
}

// EditTree stores a copy of tree in which each of names is as in from. A name that from lacks is removed.
func (g Runner) EditTree(ctx context.Context, tree string, names []string, from Listing) (string, error) {
	dir, err := os.MkdirTemp("", "agentflow-index")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	g = g.With("GIT_INDEX_FILE=" + filepath.Join(dir, "index"))
	var entries []string
	for _, name := range names {
		e := from[name]
		if !from.Has(name) {
			e = Entry{Mode: "0", ID: strings.Repeat("0", len(tree))}
		}
		entries = append(entries, e.Mode+" "+e.ID+"\t"+name)
	}
	if err := g.Run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if _, err := g.List(ctx, entries, "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	edited, err := g.Output(ctx, nil, "write-tree", "--missing-ok") // A partial clone lacks some files.
	return strings.TrimSpace(edited), err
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
