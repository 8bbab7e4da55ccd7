package git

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

// Contains reports whether the history of commit has all the work of tip. That is so if tip is an
// ancestor. It is also so if merging tip into one of those commits would change nothing, as after
// a squash or a rebase. Later changes to the same files do not matter.
//
// It does not use `git merge-tree`, which would run merge drivers.
func (h History) Contains(ctx context.Context, commit, tip string) (bool, error) {
	fork, err := h.MergeBase(ctx, tip, commit)
	if err != nil || fork == "" || fork == tip {
		return fork == tip, err
	}
	s := search{git: h.git, merges: map[[2]string]bool{}}
	steps, err := h.Changes(ctx, tip+" "+fork+"\n")
	if err != nil || len(steps) == 0 {
		return false, err
	}
	s.work = steps[0]
	files, err := h.git.Files(ctx, commit)
	if err != nil {
		return false, err
	}
	if steps, err = h.changesSince(ctx, tip, commit); err != nil {
		return false, err
	}
	// Each step is undone in turn, from the newest, to give the files of the commit before.
	for _, step := range append(steps, nil) {
		if found, err := s.in(ctx, files); found || err != nil {
			return found, err
		}
		for _, c := range step {
			files[c.Path] = c.Before
		}
	}
	return false, nil
}

// Keeps reports whether the files of commit have all the changes of work, as they do if merging the
// work would change nothing.
func (h History) Keeps(ctx context.Context, commit string, work Range) (bool, error) {
	steps, err := h.Changes(ctx, work.Tip+" "+work.Base+"\n")
	if err != nil || len(steps) == 0 {
		return err == nil, err
	}
	files, err := h.git.Files(ctx, commit)
	if err != nil {
		return false, err
	}
	return (&search{git: h.git, work: steps[0], merges: map[[2]string]bool{}}).in(ctx, files)
}

// changesSince returns the changes of each first parent of commit, newest first, until it meets
// tip's history.
func (h History) changesSince(ctx context.Context, tip, commit string) ([][]Change, error) {
	_, pairs, err := h.firstParents(ctx, commit, "^"+tip)
	if err != nil {
		return nil, err
	}
	return h.Changes(ctx, pairs)
}

// firstParents returns the commits that `git rev-list --first-parent` finds for args, newest first,
// and the line "COMMIT PARENT" for each. It passes over the commits whose trees a clone lacks, and
// leaves out a commit that has no parent.
func (h History) firstParents(ctx context.Context, args ...string) (commits []string, pairs string, err error) {
	lines, err := h.git.Lines(ctx, nil, slices.Concat([]string{"rev-list", "--first-parent", "--parents"}, args, []string{"--"})...)
	if err != nil || len(lines) == 0 {
		return nil, "", err
	}
	chain := strings.Fields(lines[0])[:1]
	for _, line := range lines {
		if ids := strings.Fields(line); len(ids) > 1 {
			chain = append(chain, ids[1])
		}
	}
	if chain, err = h.git.Objects().WithTrees(ctx, chain); err != nil || len(chain) == 0 {
		return nil, "", err
	}
	var text strings.Builder
	for i, parent := range chain[1:] {
		fmt.Fprintln(&text, chain[i], parent)
	}
	return chain[:len(chain)-1], text.String(), nil
}

// A search looks for a branch's work in other commits.
type search struct {
	git  Runner
	work []Change
	// merges holds the answer for each path and blob that was merged.
	merges map[[2]string]bool
}

// in reports whether files already has every change of the branch's work.
func (s *search) in(ctx context.Context, files Listing) (bool, error) {
	lacks := func(c Change) bool {
		e := files[c.Path]
		mergeable := e.Regular() && c.Before.Regular() && c.After.Regular() && (e.Mode == c.After.Mode || c.Before.Mode == c.After.Mode)
		return e != c.After && (e == c.Before || !mergeable)
	}
	if slices.ContainsFunc(s.work, lacks) {
		return false, nil
	}
	for _, c := range s.work {
		id := files[c.Path].ID
		if id == c.After.ID || c.Before.ID == c.After.ID {
			continue
		}
		has, known := s.merges[[2]string{c.Path, id}]
		if !known && len(s.merges) < maxFileMerges {
			var err error
			if has, err = s.mergesToItself(ctx, id, c); err != nil {
				return false, err
			}
			s.merges[[2]string{c.Path, id}] = has
		}
		if !has {
			return false, nil
		}
	}
	return true, nil
}

// mergesToItself reports whether applying c to the blob is clean and changes nothing.
func (s *search) mergesToItself(ctx context.Context, blob string, c Change) (bool, error) {
	dir, err := os.MkdirTemp("", "agentflow-merge")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(dir)
	var texts, names []string
	for n, id := range []string{blob, c.Before.ID, c.After.ID} {
		text, err := s.git.Output(ctx, nil, "cat-file", "blob", id)
		texts, names = append(texts, text), append(names, filepath.Join(dir, fmt.Sprint(n)))
		if err := errors.Join(err, os.WriteFile(names[n], []byte(text), 0o600)); err != nil {
			return false, err
		}
	}
	merged, err := s.git.Output(ctx, nil, append([]string{"merge-file", "--stdout", "--quiet"}, names...)...)
	if hosttool.Status(err) > 0 {
		return false, nil // A conflict, or a binary file.
	}
	return err == nil && merged == texts[0], err
}

// Contains reports whether HEAD has all the work of commit. See [History.Contains].
func (r *Repo) Contains(ctx context.Context, commit string) (bool, error) {
	g, err := r.Runner(ctx)
	if err != nil {
		return false, err
	}
	head, err := g.Resolve(ctx, "HEAD")
	if err != nil || head == "" || !IsID(commit) {
		return false, err
	}
	return g.History().Contains(ctx, head, commit)
}

// recentCommits bounds the history in which Landed looks for a squash.
const recentCommits = 1000

// A Range is the work that was done after the commit Base, up to and including Tip.
type Range struct{ Base, Tip string }

// Landed reports for each range whether HEAD has its work. The number of git calls does not grow
// with the number of ranges.
//
// Work has landed if its Tip is an ancestor of HEAD, or if one recent commit has exactly the files
// that it changed. Unlike Contains, Landed misses a squash that had to merge a file. A range
// without a Tip has not landed, and a range without a Base is found only as an ancestor.
func (h History) Landed(ctx context.Context, ranges []Range) ([]bool, error) {
	landed := make([]bool, len(ranges))
	head, err := h.git.Resolve(ctx, "HEAD")
	if err != nil || head == "" {
		return landed, err
	}
	var tips strings.Builder
	for _, r := range ranges {
		if r.Tip != "" {
			fmt.Fprintln(&tips, r.Tip)
		}
	}
	out, err := h.git.Output(ctx, []byte(tips.String()+"^"+head+"\n"), "rev-list", "--stdin")
	if err != nil {
		return landed, err
	}
	unmerged := SetOf(strings.Fields(out))
	var open []Range
	for at, r := range ranges {
		landed[at] = r.Tip != "" && !unmerged[r.Tip]
		if unmerged[r.Tip] && r.Base != "" {
			open = append(open, r)
		}
	}
	squashed, err := h.squashed(ctx, head, open)
	for at, r := range ranges {
		landed[at] = landed[at] || squashed[r]
	}
	return landed, err
}

// squashed returns the ranges whose changed files are all, exactly, in one recent commit of head.
func (h History) squashed(ctx context.Context, head string, ranges []Range) (map[Range]bool, error) {
	if len(ranges) == 0 {
		return nil, nil
	}
	commits, history, err := h.firstParents(ctx, fmt.Sprint("--max-count=", recentCommits), head)
	if err != nil {
		return nil, err
	}
	var pairs strings.Builder
	for _, r := range ranges {
		fmt.Fprintln(&pairs, r.Tip, r.Base)
	}
	steps, err := h.Changes(ctx, pairs.String()+history, "--always")
	if err != nil || len(steps) != len(ranges)+len(commits) {
		return nil, err
	}
	files, err := h.git.Files(ctx, head)
	if err != nil {
		return nil, err
	}
	// Undo each commit in turn, newest first. A range's base and older commits cannot hold its work.
	found, passed := map[Range]bool{}, map[string]bool{}
	for n, commit := range commits {
		passed[commit] = true
		for at, r := range ranges {
			found[r] = found[r] || !passed[r.Base] && files.shows(steps[at])
		}
		for _, c := range steps[len(ranges)+n] {
			files[c.Path] = c.Before
		}
	}
	return found, nil
}
