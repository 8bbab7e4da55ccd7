package verify

import (
	"context"
	"fmt"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/git"
)

// maxSearch bounds the ancestors among which the start of a receipt's work is looked for.
const maxSearch = 10_000

// place checks that s, which is for c's tree, is also for c's place in the history. Otherwise a commit
// could undo any later work by going back to a tree that was once proved. It returns the earlier
// attempts below c.
func (j *judge) place(ctx context.Context, c *commit, s *Signed) (attempts []*commit, problem *finding.Finding, err error) {
	attempts, below, err := j.descend(ctx, c, s)
	if err != nil {
		return nil, nil, err
	}
	if len(c.Parents) > 1 {
		below = append(below, c.Parents[1:]...)
	}
	for _, id := range below {
		if undone, err := j.undone(ctx, c, s, id); err != nil {
			return nil, nil, err
		} else if undone != "" {
			return nil, new(about(c, finding.ReceiptReused, "has a tree that was proved, but "+undone,
				"merge the proved commit in its place; to undo later work, have a task prove that change")), nil
		}
	}
	return attempts, nil, nil
}

// descend follows first parents from c through the commits that s lists, and returns the attempts
// among them. If it reaches nothing that the work was built on, below holds the commit at which it stopped.
func (j *judge) descend(ctx context.Context, c *commit, s *Signed) (attempts []*commit, below []string, err error) {
	listed, others := git.SetOf(s.Attempts), git.SetOf(s.Others)
	// left is how many more trees the proved history can have had.
	left, onStart := len(s.Attempts)+len(s.Others), false
	for len(c.Parents) > 0 && c.Parents[0] != s.Base {
		parent, err := j.get(ctx, c.Parents[0])
		switch {
		case err != nil:
			return nil, nil, err
		case parent.Tree == s.BaseTree && (left == 0 || !listed[parent.Tree]): // An attempt may have undone the one before.
			return attempts, nil, nil
		case parent.Tree == c.Tree:
		case left > 0 && (listed[parent.Tree] || others[parent.Tree]):
			left, onStart = left-1, onStart || others[parent.Tree]
		case onStart, slices.Contains(s.Merges, parent.ID): // After a correction, the work is on an earlier merge than its base.
			return attempts, nil, nil
		default:
			return attempts, []string{parent.ID}, nil
		}
		if listed[parent.Tree] && len(parent.Parents) == 1 {
			attempts = append(attempts, parent)
		}
		c = parent
	}
	return attempts, nil, nil
}

// undone says what c undoes of the history of the commit below, or returns "". That commit is not
// where the work of s began, so c is the result of a squash, a rebase or a copy.
//
// For example, work on B proves the tree T, and main then moves from B to M. A commit on M with the
// tree T passes only if T has the changes from B to M.
func (j *judge) undone(ctx context.Context, c *commit, s *Signed, below string) (string, error) {
	parent, err := j.get(ctx, below)
	if err != nil {
		return "", err
	}
	start, newest, err := j.nearest(ctx, parent, j.builtOn(s, parent.Tree))
	switch {
	case err != nil || start == parent:
		return "", err
	case start == nil && newest.After(s.Time):
		return "it stands on commits that are newer than the receipt, and not on the base of that work", nil
	case start == nil:
		return "", nil // The base was squashed into c.
	}
	if kept, err := j.git.History().Keeps(ctx, c.ID, git.Range{Base: start.ID, Tip: below}); kept || err != nil {
		return "", err
	}
	return fmt.Sprintf("it undoes later changes, from %.12s..%.12s", start.ID, below), nil
}

// builtOn returns the tree of s and the trees that its work was built on. That includes what other
// trusted receipts were built on, if s builds on their work. It stops early once it has found wanted.
func (j *judge) builtOn(s *Signed, wanted string) map[string]bool {
	trees := map[string]bool{s.Tree.ID: true}
	for queue := []*Signed{s}; len(queue) > 0 && !trees[wanted]; queue = queue[1:] {
		if !queue[0].By.Trusted {
			continue
		}
		for _, tree := range slices.Concat([]string{queue[0].BaseTree}, queue[0].Attempts, queue[0].Others, queue[0].Joined) {
			if !trees[tree] {
				trees[tree] = true
				queue = append(queue, j.receipts.writers[tree]...)
			}
		}
	}
	return trees
}

// nearest returns the commit with one of the trees that is nearest to from in its history. If there
// is none, it returns the latest time at which one of those commits was made.
func (h *history) nearest(ctx context.Context, from *commit, trees map[string]bool) (found *commit, newest time.Time, err error) {
	seen := map[string]bool{}
	for queue := []string{from.ID}; len(queue) > 0 && len(seen) < maxSearch; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		c, err := h.get(ctx, queue[0])
		if err != nil || trees[c.Tree] {
			return c, newest, err
		}
		if c.Committed.After(newest) {
			newest = c.Committed
		}
		seen[c.ID], queue = true, append(queue, c.Parents...)
	}
	return nil, newest, nil
}
