package worktree

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace/diff"
)

// Compare returns the files that differ between two commits, and false if from
// is not here. It reads none that is hidden, or outside the workspace.
func (t *Tree) Compare(ctx context.Context, from, to string, hidden func(rel string) bool) ([]diff.File, bool, error) {
	if trees, err := t.checkout.trees(ctx, []string{from}); err != nil || len(trees) == 0 {
		return nil, false, err
	}
	steps, err := t.checkout.changes(ctx, to+" "+from+"\n")
	if err != nil || len(steps) == 0 {
		return nil, true, err
	}
	files := make([]diff.File, len(steps[0]))
	var ids []string
	var sides []*diff.Side
	for at, c := range steps[0] {
		f := &files[at]
		f.Path = t.fromDir(c.name)
		for n, side := range []*diff.Side{&f.Old, &f.New} {
			e := []entry{c.before, c.after}[n]
			side.Mode = e.mode
			switch {
			case !fsutil.Within(t.prefix, c.name) || hidden(f.Path):
				side.Omitted = diff.Hidden
			case e.mode == modeSubmodule:
				side.Content = []byte("Subproject commit " + e.id + "\n")
			case e.id != "":
				ids, sides = append(ids, e.id), append(sides, side)
			}
		}
	}
	return files, true, t.checkout.fill(ctx, ids, sides)
}

// fill gives each side the content of its blob, within the bounds of a diff.
func (g git) fill(ctx context.Context, ids []string, sides []*diff.Side) error {
	if len(ids) == 0 {
		return nil
	}
	out, err := g.output(ctx, []byte(strings.Join(ids, "\n")+"\n"), "cat-file", "--batch-check=%(objectsize)")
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
	if out, err = g.output(ctx, []byte(wanted.String()), "cat-file", "--batch=%(objectname)"); err != nil {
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
	}
	return nil
}
