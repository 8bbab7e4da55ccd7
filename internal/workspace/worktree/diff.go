package worktree

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/git/lfs"
	"agentflow/internal/workspace/diff"
)

// Compare returns the files that differ between two commits, and false if the repository lacks
// from. It does not read files that are hidden or outside the workspace.
func (v *View) Compare(ctx context.Context, from, to string, hidden func(rel string) bool) ([]diff.File, bool, error) {
	if here, err := v.checkout.Objects().HasCommit(ctx, from); !here {
		return nil, false, err
	}
	steps, err := v.checkout.History().Changes(ctx, to+" "+from+"\n")
	if err != nil || len(steps) == 0 {
		return nil, true, err
	}
	files, err := v.Tree.read(ctx, steps[0], hidden)
	return files, true, err
}

// Since returns the sorted paths at which the latest commit differs from the commit from.
func (t *Tree) Since(ctx context.Context, from string) (rels []string, err error) {
	before, err := t.listing(ctx, from)
	if err != nil {
		return nil, err
	}
	for _, name := range t.folder.tip.files.Differences(before) {
		rels = append(rels, t.folder.fromDir(name))
	}
	slices.Sort(rels)
	return rels, nil
}

// Versions returns each of rels as it is in the commit from, and in the latest commit. It does not
// read files that are hidden or outside the workspace.
func (t *Tree) Versions(ctx context.Context, from string, rels []string, hidden func(rel string) bool) ([]diff.File, error) {
	before, err := t.listing(ctx, from)
	if err != nil {
		return nil, err
	}
	pairs := make([]git.Change, len(rels))
	for i, rel := range rels {
		name := t.folder.fromTop(rel)
		pairs[i] = git.Change{Path: name, Before: before[name], After: t.folder.tip.files[name]}
	}
	return t.read(ctx, pairs, hidden)
}

// listing returns the files of a commit. It keeps the last answer, since Versions is called for one path at a time.
func (t *Tree) listing(ctx context.Context, commit string) (git.Listing, error) {
	if commit == t.base.id {
		return t.base.files, nil
	}
	if commit != t.compared.id {
		files, err := t.folder.git.Files(ctx, commit)
		if err != nil {
			return nil, err
		}
		t.compared = version{id: commit, files: files}
	}
	return t.compared.files, nil
}

// read returns both sides of each change.
func (t *Tree) read(ctx context.Context, changes []git.Change, hidden func(rel string) bool) ([]diff.File, error) {
	return readChanges(ctx, t.folder.plain, changes, func(name string) (string, bool) {
		rel := t.folder.fromDir(name)
		return rel, !fsutil.Within(t.folder.prefix, name) || hidden(rel)
	})
}

// readChanges returns both sides of each change. show returns the path under which a file appears, and
// whether its content is hidden.
func readChanges(ctx context.Context, g git.Runner, changes []git.Change, show func(name string) (path string, hidden bool)) ([]diff.File, error) {
	files := make([]diff.File, len(changes))
	var ids []string
	var sides []*diff.Side
	for at, c := range changes {
		f := &files[at]
		var hidden bool
		f.Path, hidden = show(c.Path)
		for n, side := range []*diff.Side{&f.Old, &f.New} {
			e := []git.Entry{c.Before, c.After}[n]
			side.Mode = e.Mode
			switch {
			case hidden:
				side.Omitted = diff.Hidden
			case e.Mode == git.ModeSubmodule:
				side.Content = []byte("Subproject commit " + e.ID + "\n")
			case e.ID != "":
				ids, sides = append(ids, e.ID), append(sides, side)
			}
		}
	}
	return files, readBlobs(ctx, g, ids, sides)
}

// readBlobs gives each side the content of its blob, or of the LFS object that the blob points to,
// within the size limits of a diff.
func readBlobs(ctx context.Context, g git.Runner, ids []string, sides []*diff.Side) error {
	if len(ids) == 0 {
		return nil
	}
	out, err := g.Output(ctx, []byte(strings.Join(ids, "\n")+"\n"), "cat-file", "--batch-check=%(objectsize)")
	answers := strings.Split(out, "\n")
	if err != nil {
		return err
	} else if len(answers) <= len(ids) {
		return fmt.Errorf("git cat-file printed %d sizes for %d blobs", len(answers)-1, len(ids))
	}
	var budget diff.Budget
	var wanted strings.Builder
	sizes := make([]int, len(ids))
	for at, id := range ids {
		if sizes[at], err = strconv.Atoi(answers[at]); err != nil {
			sides[at].Omitted = diff.NoCopy
		} else if !budget.Allows(int64(sizes[at])) {
			sides[at].Omitted = diff.TooLarge
		} else {
			fmt.Fprintln(&wanted, id)
		}
	}
	if out, err = g.Output(ctx, []byte(wanted.String()), "cat-file", "--batch=%(objectname)"); err != nil {
		return err
	}
	for at, id := range ids {
		if sides[at].Omitted != "" {
			continue
		}
		rest, ok := strings.CutPrefix(out, id+"\n")
		if !ok || len(rest) <= sizes[at] {
			return fmt.Errorf("git cat-file did not print the blob %s", id)
		}
		sides[at].Content, out = []byte(rest[:sizes[at]]), rest[sizes[at]+1:]
		if err := followPointer(g.LFS(), sides[at], &budget); err != nil {
			return err
		}
	}
	return nil
}

// followPointer replaces a side's LFS pointer with its content. A pointer whose object is missing stays.
func followPointer(store lfs.Store, side *diff.Side, budget *diff.Budget) (err error) {
	pointer, isPointer := lfs.Parse(side.Content)
	if !isPointer || side.Mode == git.ModeLink {
		return nil
	}
	content, stored := store.Open(pointer)
	if !stored {
		return nil
	}
	defer content.Close()
	if !budget.Allows(pointer.Size) {
		side.Content, side.Omitted = nil, diff.TooLarge
		return nil
	}
	side.Content, err = io.ReadAll(content)
	return err
}
