package worktree

import (
	"context"
	"errors"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/git"
	"agentflow/internal/task"
)

// viewSuffix gives a view a slot that no task's worktree can have, since no task id has a tilde.
const viewSuffix = "~view"

// A View is a worktree on no branch, in which a task such as a review looks at other tasks' work.
// Nothing is committed from it, and Close removes it.
type View struct {
	Tree *Tree
	// ExtraCommits are the commits of the works that Tree.Base does not contain.
	ExtraCommits []string

	slot *slot
	// checkout runs git in the user's checkout.
	checkout git.Runner
}

// OpenView locks and returns a view for task. It shows the first of the works' commits that no other
// work contains, or HEAD if there are no works.
func (s Store) OpenView(ctx context.Context, task string, works []task.Work) (*View, error) {
	prefix, err := s.Repo.Prefix(s.Workspace)
	if err != nil {
		return nil, err
	}
	slot, err := s.lockView(task)
	if err != nil {
		return nil, err
	}
	checkout, err := s.Repo.Runner(ctx)
	if err != nil {
		return nil, errors.Join(err, slot.release())
	}
	view, err := createView(ctx, slot, checkout, prefix, works)
	if err != nil {
		return nil, errors.Join(err, removeView(ctx, slot))
	}
	return view, nil
}

// DropView removes the view that a dead launcher left, unless another launch is now using it.
func (s Store) DropView(ctx context.Context, task string) error {
	slot, err := s.lockView(task)
	if finding.Has(err, finding.TaskTaken) {
		return nil
	} else if err != nil {
		return err
	}
	return removeView(ctx, slot)
}

// Close removes the view and releases its lock, even if ctx has ended. A second Close does nothing.
func (v *View) Close(ctx context.Context) error {
	if v.slot.held == nil {
		return nil
	}
	v.Tree.folder.close()
	return removeView(ctx, v.slot)
}

func (s Store) lockView(task string) (*slot, error) {
	own, err := s.slot(task)
	if err != nil {
		return nil, err
	}
	view := newSlot(s.Repo, own.dir(), task+viewSuffix)
	return view, view.lock()
}

func removeView(ctx context.Context, s *slot) error {
	return errors.Join(s.erase(s.withRepoLock(context.WithoutCancel(ctx), s.unregister)), s.release())
}

func createView(ctx context.Context, s *slot, checkout git.Runner, prefix string, works []task.Work) (*View, error) {
	head, err := headCommit(ctx, checkout)
	if err != nil {
		return nil, err
	}
	commit, extra, err := chooseCommit(ctx, checkout, head, works)
	if err != nil {
		return nil, err
	}
	base, err := readBase(ctx, checkout, prefix, commit)
	if err != nil {
		return nil, err
	}
	// The fork comes before every work, so that a file that they changed counts as Changed even once merged.
	forkArgs := []string{"--octopus", head}
	for _, w := range works {
		forkArgs = append(forkArgs, w.Base)
	}
	fork, err := forkFiles(ctx, checkout, base, forkArgs...)
	if err != nil {
		return nil, err
	}
	s.record = record{Base: commit, Tip: commit, Busy: true}
	if err := s.clear(ctx); err != nil {
		return nil, err
	}
	f, err := createFolder(ctx, s, checkout, prefix, "", base)
	if err != nil {
		return nil, err
	}
	tree, err := newTree(ctx, s, f, base, fork)
	if err != nil {
		f.close()
		return nil, err
	}
	return &View{Tree: tree, ExtraCommits: extra, slot: s, checkout: checkout}, nil
}

// chooseCommit returns the commit that a view shows, and the works' commits that it does not contain.
func chooseCommit(ctx context.Context, g git.Runner, head string, works []task.Work) (commit string, extra []string, err error) {
	if len(works) == 0 {
		return head, nil, nil
	}
	var tips []string
	for _, w := range works {
		tips = append(tips, w.Commit)
	}
	out, err := g.Output(ctx, nil, append([]string{"merge-base", "--independent"}, tips...)...)
	if err != nil {
		return "", nil, err
	}
	tips = slices.DeleteFunc(tips, func(id string) bool { return !strings.Contains(out, id) })
	commit = tips[0]
	return commit, slices.DeleteFunc(tips, func(id string) bool { return id == commit }), nil
}
