package worktree

import (
	"context"
	"errors"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
)

// viewSuffix keeps a view apart from every task's worktree, since no id has a tilde.
const viewSuffix = "~view"

// View returns a worktree on no branch, which Close always removes. Its Base is
// the first of the works' commits that no other holds, or HEAD if there is none.
func (r *Repo) View(ctx context.Context, stateDir, workspace, task string, works []task.Work) (*Tree, error) {
	t, err := r.lockView(stateDir, workspace, task)
	if err != nil {
		return nil, err
	}
	if t.checkout, err = r.git(ctx); err != nil {
		return nil, errors.Join(err, t.release())
	}
	if err := t.show(ctx, works); err != nil {
		return nil, errors.Join(err, t.Close(ctx))
	}
	return t, nil
}

// DropView removes the view that a dead launcher left, unless another has taken it.
func (r *Repo) DropView(ctx context.Context, stateDir, workspace, task string) error {
	t, err := r.lockView(stateDir, workspace, task)
	if finding.Has(err, finding.TaskTaken) {
		return nil
	} else if err != nil {
		return err
	}
	return t.Close(ctx)
}

func (r *Repo) lockView(stateDir, workspace, task string) (*Tree, error) {
	t, err := r.place(stateDir, workspace, task)
	if err != nil {
		return nil, err
	}
	t = r.tree(t.project(), t.prefix, task+viewSuffix)
	t.Branch = ""
	return t, t.lockTask()
}

func (t *Tree) isView() bool { return t.Branch == "" }

func (t *Tree) show(ctx context.Context, works []task.Work) (err error) {
	if err := t.findHead(ctx); err != nil {
		return err
	}
	commit, forks := t.head, []string{"merge-base", "--octopus", t.head}
	if len(works) > 0 {
		tips := []string{"merge-base", "--independent"}
		for _, w := range works {
			tips, forks = append(tips, w.Commit), append(forks, w.Base)
		}
		out, err := t.checkout.output(ctx, nil, tips...)
		if err != nil {
			return err
		}
		t.Beside = slices.DeleteFunc(tips[2:], func(id string) bool { return !strings.Contains(out, id) })
		commit = t.Beside[0]
		t.Beside = slices.DeleteFunc(t.Beside, func(id string) bool { return id == commit })
	}
	if err := t.list(ctx, commit, commit); err != nil {
		return err
	}
	// What the work changed is not lent from the checkout, even once it is merged.
	fork, err := t.checkout.ask(ctx, forks...)
	t.origin, t.fork = t.base, t.base
	if err == nil && fork != "" && fork != commit {
		t.fork, err = t.checkout.listing(ctx, fork)
	}
	if err != nil {
		return err
	}
	t.record = record{Base: commit, Tip: commit, Busy: true}
	if err := t.clear(ctx); err != nil {
		return err
	}
	if err := t.populate(ctx); err != nil {
		return err
	}
	return t.describe(ctx)
}

// Span completes the work that ends at commit, or returns it empty if that is
// not here. base is where the graph says that its line began, if it does.
func (r *Repo) Span(ctx context.Context, stateDir, line, base, commit string) (w task.Work, err error) {
	w.Line = line
	t, err := r.place(stateDir, r.Top, line)
	if err != nil {
		return w, err
	}
	if t.checkout, err = r.git(ctx); err != nil {
		return w, err
	}
	trees, err := t.checkout.trees(ctx, []string{commit})
	if err != nil || trees[commit] == "" {
		return w, err
	}
	if err := t.findHead(ctx); err != nil {
		return w, err
	}
	if base == "" && t.load() == nil && !t.record.Retired {
		base = t.record.Base
	}
	w.Branch, w.Commit, w.Tree = t.Branch, commit, trees[commit]
	w.Base, err = t.checkout.baseOf(ctx, t.head, commit, base)
	return w, err
}

// Before reports whether the commit a is b, or in its history. Both must be here.
func (r *Repo) Before(ctx context.Context, a, b string) (bool, error) {
	g, err := r.git(ctx)
	if err != nil {
		return false, err
	}
	return g.before(ctx, a, b)
}
