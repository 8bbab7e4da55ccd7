package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// The states of a task's branch.
const (
	Empty    = "empty"
	Merged   = "merged"
	Unmerged = "unmerged"
)

// A Status describes one task's worktree and branch. Files are named from the top.
type Status struct {
	Task   string `json:"task"`
	Branch string `json:"branch"`
	// Path is empty if only the branch is left.
	Path string `json:"path"`
	Base string `json:"base"`
	// From is the unmerged branch that the task started from, if any.
	From string `json:"from"`
	Tip  string `json:"tip"`
	// Merge is Empty, Merged or Unmerged, as seen from the branch Into, which is
	// the checkout's. That is empty if the checkout is on no branch of its own.
	Merge string `json:"merge"`
	Into  string `json:"into"`
	// Live says that a launch holds the worktree, whose files are then not read.
	Live        bool     `json:"live"`
	Dirty       bool     `json:"dirty"`
	Uncommitted []string `json:"uncommitted"`
	Untracked   []string `json:"untracked"`
	// Detached lists the commits that only the worktree's HEAD holds.
	Detached []string `json:"detached"`
	// Findings say why the rest is incomplete.
	Findings finding.List `json:"findings,omitempty"`

	ignored []string
}

// List describes every task that has a worktree or a branch.
func (r *Repo) List(ctx context.Context, stateDir string) ([]Status, error) {
	project, err := r.project(stateDir)
	if err != nil {
		return nil, err
	}
	nobody := r.tree(project, ".", "~")
	if nobody.checkout, err = r.git(ctx); err != nil {
		return nil, err
	}
	tasks, err := nobody.tasks(ctx)
	all := []Status{}
	for _, task := range tasks {
		s := Status{Task: task, Branch: branchPrefix + task}
		t, err := nobody.sibling(task)
		if err == nil {
			s, err = t.inspect(ctx, t.inUse())
		}
		s.Findings = finding.From(err)
		if err != nil || s.Tip != "" || s.Path != "" || t.GitDir != "" {
			all = append(all, s)
		}
	}
	return all, errors.Join(err, ctx.Err())
}

// tasks lists those that have a branch or a record.
func (t *Tree) tasks(ctx context.Context) (tasks []string, err error) {
	tips, err := t.checkout.branches(ctx)
	for task := range tips {
		tasks = append(tasks, task)
	}
	entries, listErr := os.ReadDir(t.project())
	for _, e := range entries {
		if task, ok := strings.CutSuffix(e.Name()[1:], ".json"); ok && e.Name()[0] == '.' && validTask(task) {
			tasks = append(tasks, task)
		}
	}
	slices.Sort(tasks)
	return slices.Compact(tasks), errors.Join(err, listErr)
}

// inUse asks without taking the task's lock, which would refuse a launch.
func (t *Tree) inUse() bool {
	held, err := fsutil.Locked(t.beside(".lock"))
	return held || err != nil
}

// inspect changes nothing. It finds the worktree's Git folder from the
// repository's side, and never by the .git file among the worker's files.
func (t *Tree) inspect(ctx context.Context, live bool) (s Status, err error) {
	s = Status{
		Task: t.task(), Branch: t.Branch, Base: t.record.Base, From: t.record.From, Live: live,
		Uncommitted: []string{}, Untracked: []string{}, Detached: []string{},
	}
	if fsutil.Exists(t.Top) {
		s.Path = t.Top
	}
	gitDirs, err := t.registrations()
	if err != nil {
		return s, err
	} else if len(gitDirs) > 0 {
		t.GitDir = gitDirs[0]
	}
	if s.Tip, err = t.checkout.commitAt(ctx, t.ref()); err != nil || s.Tip+s.Path+t.GitDir == "" {
		return s, err
	}
	if err := t.mergeState(ctx, &s); err != nil || live {
		return s, err
	}
	err = t.looseWork(ctx, &s)
	s.Dirty = len(s.Uncommitted)+len(s.Untracked)+len(s.Detached) > 0
	return s, err
}

// mergeState counts only a branch of the user's as merged into. A detached HEAD
// keeps nothing for long, and another task's branch may yet be given up.
func (t *Tree) mergeState(ctx context.Context, s *Status) error {
	ref, err := t.checkout.ask(ctx, "symbolic-ref", "--quiet", "HEAD")
	if into := strings.TrimPrefix(ref, "refs/heads/"); err == nil && into != "" && !strings.HasPrefix(into, branchPrefix) {
		s.Into = into
		t.head, err = t.checkout.commitAt(ctx, ref)
	}
	s.Merge = Unmerged
	switch {
	case err != nil:
	case s.Tip == "", s.Tip == s.Base && !t.record.Retired:
		s.Merge = Empty
	case t.head != "":
		var merged bool
		merged, err = t.landed(ctx, t.head, s.Tip)
		if merged {
			s.Merge = Merged
		}
	}
	return err
}

// looseWork finds what no branch holds: in the files, the index and HEAD.
func (t *Tree) looseWork(ctx context.Context, s *Status) (err error) {
	at := s.Tip
	if t.GitDir != "" {
		head, err := t.checkout.commitAt(ctx, "worktrees/"+filepath.Base(t.GitDir)+"/HEAD")
		if err != nil {
			return err
		}
		if head != "" && head != at {
			at = head
			if s.Detached, err = t.unreachable(ctx, head); err != nil {
				return err
			}
		}
	}
	if at == "" {
		at = t.record.Tip // The branch was deleted from under the worktree.
	}
	if index := filepath.Join(t.GitDir, "index"); t.GitDir != "" && fsutil.Exists(index) {
		s.Uncommitted, err = t.checkout.with("GIT_INDEX_FILE="+index).list(ctx, nil, "diff-index", "--cached", "--name-only", "-z", "--no-renames", at, "--")
	}
	if err == nil && s.Path != "" {
		err = t.compareFiles(ctx, at, s)
	}
	slices.Sort(s.Uncommitted)
	s.Uncommitted = slices.Compact(s.Uncommitted)
	return err
}

// unreachable describes the commits of head that no branch or tag holds.
func (t *Tree) unreachable(ctx context.Context, head string) ([]string, error) {
	commits, err := t.checkout.commits(ctx, head, "--not", "--branches", "--tags")
	if len(commits) > 0 && t.head != "" {
		if merged, err := t.checkout.holds(ctx, t.head, head); merged || err != nil {
			return []string{}, err
		}
	}
	return commits, err
}

// commits gives the short id and the subject of each commit in a range.
func (g git) commits(ctx context.Context, revisions ...string) ([]string, error) {
	out, err := g.output(ctx, nil, slices.Concat([]string{"rev-list", "--oneline"}, revisions, []string{"--"})...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}
