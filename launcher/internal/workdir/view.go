package workdir

import (
	"context"
	"errors"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/review"
)

// inView is a throwaway checkout of other tasks' work. It has no write paths.
type inView struct {
	common
	view     *worktree.View
	injector *injector
}

func openView(ctx context.Context, c common) (Workspace, error) {
	if err := c.checkRepository(ctx); err != nil {
		return nil, err
	}
	if err := c.s.Journal.Intend(run.Viewing); err != nil {
		return nil, err
	}
	view, err := c.request.worktrees().OpenView(ctx, c.request.Task.ID, c.layout.Review.Works())
	if err != nil {
		return nil, err
	}
	w := &inView{common: c, view: view}
	w.layout.ExtraCommits = view.ExtraCommits
	w.sayIfInPlaceIsIgnored()
	if err = w.completeTree(ctx, view.Tree); err == nil {
		w.injector, err = w.prepareWorktree(ctx, view.Tree)
	}
	if err == nil {
		err = w.mountDiffs(func(item review.Item, from task.Work) ([]diff.File, bool, error) {
			return view.Compare(ctx, from.Commit, item.Work.Commit, w.hidden)
		})
	}
	if err != nil {
		w.Close(ctx, false)
		return nil, err
	}
	return w, nil
}

func (w *inView) Collect(ctx context.Context, before *Baseline, exit Exit) Changes {
	changes, _, safe := w.sweepAfter(before, exit)
	if safe {
		changes.Err = w.injector.resetScratch(ctx, w.layout.Place)
	}
	changes.Err = errors.Join(changes.Err, w.rehashAssets())
	return changes
}

func (w *inView) Close(ctx context.Context, _ bool) {
	w.s.Warn(finding.WorktreeFailed, w.view.Close(ctx))
}
