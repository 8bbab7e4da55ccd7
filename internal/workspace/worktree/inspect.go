package worktree

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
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
	// Sides are the commits from whose merge the task started, if there were several.
	Sides []Side `json:"sides,omitempty"`
	Tip   string `json:"tip"`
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
}

// List describes every task that has a worktree or a branch.
func (s Store) List(ctx context.Context) ([]Status, error) {
	dir, err := s.dir()
	if err != nil {
		return nil, err
	}
	checkout, err := s.Repo.Runner(ctx)
	if err != nil {
		return nil, err
	}
	tasks, err := knownTasks(ctx, checkout, dir)
	all := []Status{}
	for _, task := range tasks {
		in := &inspector{slot: newSlot(s.Repo, dir, task), checkout: checkout}
		status := Status{Task: task, Branch: in.slot.branch()}
		err := in.slot.load()
		if err == nil {
			status, err = in.inspect(ctx, in.slot.inUse())
		}
		status.Findings = finding.From(err)
		if err != nil || in.exists(status) {
			all = append(all, status)
		}
	}
	return all, errors.Join(err, ctx.Err())
}

// An inspector finds what would be lost if a task's worktree and branch were removed. It trusts
// nothing in the worktree, and changes nothing.
type inspector struct {
	slot *slot
	// checkout runs git in the user's checkout.
	checkout git.Runner

	// inspect sets the rest, which Retire needs besides the Status.

	// gitDir is the worktree's Git folder, if the repository has one for it.
	gitDir string
	// head is the tip of the branch Status.Into, if there is one.
	head  string
	files comparison
}

// exists reports whether anything is left of the task: a branch, a folder or a Git folder.
func (in *inspector) exists(s Status) bool { return s.Tip != "" || s.Path != "" || in.gitDir != "" }

// inspect describes the worktree. It does not read the files of a live one. It finds the Git
// folder from the repository's side, never through the .git file that the worker could reach.
func (in *inspector) inspect(ctx context.Context, live bool) (s Status, err error) {
	s = Status{
		Task: in.slot.name, Branch: in.slot.branch(), Base: in.slot.record.Base, From: in.slot.record.From, Live: live,
		Sides: in.slot.record.Join.Sides, Uncommitted: []string{}, Untracked: []string{}, Detached: []string{},
	}
	if fsutil.Exists(in.slot.top) {
		s.Path = in.slot.top
	}
	gitDirs, err := in.slot.registrations()
	if err != nil {
		return s, err
	} else if len(gitDirs) > 0 {
		in.gitDir = gitDirs[0]
	}
	if s.Tip, err = in.checkout.Resolve(ctx, in.slot.ref()); err != nil || !in.exists(s) {
		return s, err
	}
	if err := in.mergeState(ctx, &s); err != nil || live {
		return s, err
	}
	err = in.looseWork(ctx, &s)
	s.Dirty = len(s.Uncommitted)+len(s.Untracked)+len(s.Detached) > 0
	return s, err
}

// mergeState sets s.Merge and s.Into. Only a merge into one of the user's branches counts: a
// detached HEAD keeps nothing for long, and another task's branch may yet be abandoned.
func (in *inspector) mergeState(ctx context.Context, s *Status) error {
	ref, err := in.checkout.Query(ctx, "symbolic-ref", "--quiet", "HEAD")
	if into := strings.TrimPrefix(ref, "refs/heads/"); err == nil && into != "" && !strings.HasPrefix(into, branchPrefix) {
		s.Into = into
		in.head, err = in.checkout.Resolve(ctx, ref)
	}
	s.Merge = Unmerged
	switch {
	case err != nil:
	case s.Tip == "", s.Tip == s.Base && !in.slot.record.Retired:
		s.Merge = Empty
	case in.head != "":
		var merged bool
		merged, err = branches{in.checkout, in.slot}.landed(ctx, in.head, s.Tip)
		if merged {
			s.Merge = Merged
		}
	}
	return err
}

// looseWork finds work that no branch has: in the files, in the index, or on a detached HEAD.
func (in *inspector) looseWork(ctx context.Context, s *Status) (err error) {
	at := s.Tip
	if in.gitDir != "" {
		head, err := in.checkout.Resolve(ctx, "worktrees/"+filepath.Base(in.gitDir)+"/HEAD")
		if err != nil {
			return err
		}
		if head != "" && head != at {
			at = head
			if s.Detached, err = in.unreachable(ctx, head); err != nil {
				return err
			}
		}
	}
	if at == "" {
		at = in.slot.record.Tip // The branch was deleted from under the worktree.
	}
	var skipped git.PathSet
	if index := filepath.Join(in.gitDir, "index"); in.gitDir != "" && fsutil.Exists(index) {
		g := in.checkout.With("GIT_INDEX_FILE=" + index)
		s.Uncommitted, err = g.List(ctx, nil, "diff-index", "--cached", "--name-only", "-z", "--no-renames", at, "--")
		if err == nil && git.HasSparsePatterns(in.gitDir) {
			skipped, err = skippedFiles(ctx, g, in.slot.top)
		}
	}
	if err == nil && s.Path != "" {
		in.files, err = comparer{in.slot, in.checkout}.compare(ctx, at)
		s.Uncommitted = append(s.Uncommitted, slices.DeleteFunc(in.files.changed, skipped.Covers)...)
		s.Untracked = append(s.Untracked, in.files.untracked...)
	}
	slices.Sort(s.Uncommitted)
	s.Uncommitted = slices.Compact(s.Uncommitted)
	return err
}

// unreachable describes the commits of head that no branch or tag holds.
func (in *inspector) unreachable(ctx context.Context, head string) ([]string, error) {
	commits, err := in.checkout.History().Log(ctx, head, "--not", "--branches", "--tags")
	if len(commits) > 0 && in.head != "" {
		if merged, err := in.checkout.History().Contains(ctx, in.head, head); merged || err != nil {
			return []string{}, err
		}
	}
	return commits, err
}
