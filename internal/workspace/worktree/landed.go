package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/hosttool"
)

// maxFileMerges bounds the files that one search merges. Work that is not found
// within it counts as not merged.
const maxFileMerges = 200

// holds reports whether the history of commit has all the work of tip: as an
// ancestor, or as a commit into which merging tip would change nothing, which is
// what a squash or a rebase leaves. Later changes to those files do not matter.
//
// It does not ask `git merge-tree`, which would run merge drivers.
func (g git) holds(ctx context.Context, commit, tip string) (bool, error) {
	fork, err := g.ask(ctx, "merge-base", tip, commit)
	if err != nil || fork == "" || fork == tip {
		return fork == tip, err
	}
	s := search{git: g, merges: map[[2]string]bool{}}
	steps, err := g.changes(ctx, tip+" "+fork+"\n")
	if err != nil || len(steps) == 0 {
		return false, err
	}
	s.work = steps[0]
	files, err := g.listing(ctx, commit)
	if err != nil {
		return false, err
	}
	if steps, err = g.changesSince(ctx, tip, commit); err != nil {
		return false, err
	}
	// Each step is undone in turn, from the newest, to give the files of the commit before.
	for _, step := range append(steps, nil) {
		if found, err := s.in(ctx, files); found || err != nil {
			return found, err
		}
		for _, c := range step {
			files[c.name] = c.before
		}
	}
	return false, nil
}

// A change is what a commit did at one path. A missing file has the zero entry.
type change struct {
	name          string
	before, after entry
}

// changesSince returns the changes along commit's first parents, back to what tip has too.
func (g git) changesSince(ctx context.Context, tip, commit string) ([][]change, error) {
	out, err := g.output(ctx, nil, "rev-list", "--first-parent", "--parents", commit, "^"+tip, "--")
	if err != nil {
		return nil, err
	}
	var pairs strings.Builder
	for line := range strings.Lines(out) {
		if ids := strings.Fields(line); len(ids) > 1 {
			fmt.Fprintln(&pairs, ids[0], ids[1])
		}
	}
	return g.changes(ctx, pairs.String())
}

// changes takes lines of a commit and the one to compare it with. It leaves out
// the pairs that do not differ, unless it is given --always.
func (g git) changes(ctx context.Context, pairs string, flags ...string) (steps [][]change, err error) {
	args := []string{"diff-tree", "--stdin", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"}
	out, err := g.output(ctx, []byte(pairs), append(args, flags...)...)
	if err != nil {
		return nil, err
	}
	present := func(mode, id string) entry {
		if mode == "000000" {
			return entry{}
		}
		return entry{mode, id}
	}
	for items := strings.Split(out, "\x00"); len(items) > 1; items = items[1:] {
		header, isChange := strings.CutPrefix(items[0], ":")
		switch f := strings.Fields(header); {
		case !isChange:
			steps = append(steps, nil)
		case len(f) != 5 || len(steps) == 0:
			return nil, fmt.Errorf("git diff-tree printed %q", items[0])
		default:
			items = items[1:]
			steps[len(steps)-1] = append(steps[len(steps)-1], change{items[0], present(f[0], f[2]), present(f[1], f[3])})
		}
	}
	return steps, nil
}

// A search looks for a branch's work in other commits.
type search struct {
	git  git
	work []change
	// merges holds the answer for each path and blob that was merged.
	merges map[[2]string]bool
}

func (s *search) in(ctx context.Context, files listing) (bool, error) {
	lacks := func(c change) bool {
		e := files[c.name]
		mergeable := e.regular() && c.before.regular() && c.after.regular() && (e.mode == c.after.mode || c.before.mode == c.after.mode)
		return e != c.after && (e == c.before || !mergeable)
	}
	if slices.ContainsFunc(s.work, lacks) {
		return false, nil
	}
	for _, c := range s.work {
		id := files[c.name].id
		if id == c.after.id || c.before.id == c.after.id {
			continue
		}
		has, known := s.merges[[2]string{c.name, id}]
		if !known && len(s.merges) < maxFileMerges {
			var err error
			if has, err = s.git.mergesToItself(ctx, id, c); err != nil {
				return false, err
			}
			s.merges[[2]string{c.name, id}] = has
		}
		if !has {
			return false, nil
		}
	}
	return true, nil
}

// mergesToItself reports whether applying c to the blob is clean and changes nothing.
func (g git) mergesToItself(ctx context.Context, blob string, c change) (bool, error) {
	dir, err := os.MkdirTemp("", "agentflow-merge")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	var texts, names []string
	for n, id := range []string{blob, c.before.id, c.after.id} {
		text, err := g.output(ctx, nil, "cat-file", "blob", id)
		texts, names = append(texts, text), append(names, filepath.Join(dir, fmt.Sprint(n)))
		if err := errors.Join(err, os.WriteFile(names[n], []byte(text), 0o600)); err != nil {
			return false, err
		}
	}
	merged, err := g.output(ctx, nil, append([]string{"merge-file", "--stdout", "--quiet"}, names...)...)
	if hosttool.Status(err) > 0 {
		return false, nil // A conflict, or a binary file.
	}
	return err == nil && merged == texts[0], err
}
