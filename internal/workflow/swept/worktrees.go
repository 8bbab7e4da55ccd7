package swept

import (
	"context"
	"fmt"

	"agentflow/internal/base/finding"
	"agentflow/internal/git"
	"agentflow/internal/run"
	"agentflow/internal/workspace/worktree"
)

// Worktrees are the tasks' worktrees of the repository around a folder.
type Worktrees struct {
	// store has no Repo if the folder is not in Git.
	store worktree.Store
}

// Worktrees opens the worktrees of the repository around dir.
func (o Opener) Worktrees(ctx context.Context, stateDir, dir string) (Worktrees, error) {
	if _, err := o.sweep(ctx, stateDir, dir); err != nil {
		return Worktrees{}, err
	}
	repo, err := git.Discover(dir)
	return Worktrees{worktree.Store{Repo: repo, StateDir: stateDir}}, err
}

// List describes every task that has a worktree or a branch.
func (w Worktrees) List(ctx context.Context) ([]worktree.Status, error) {
	if w.store.Repo == nil {
		return []worktree.Status{}, nil
	}
	return w.store.List(ctx)
}

// Retire removes a task's worktree and branch, unless that would lose work. It refuses
// a task with a run that still needs recovery, since that run may hold staged files.
func (w Worktrees) Retire(ctx context.Context, task string, options worktree.RetireOptions) (worktree.Retired, error) {
	repo, stateDir := w.store.Repo, w.store.StateDir
	if repo == nil {
		return worktree.Retired{}, finding.Finding{
			Code: finding.WorktreeNotFound, Problem: "this folder is not in a Git repository", Next: "change to the project's checkout",
		}
	}
	ids, err := run.UnsettledOf(stateDir, repo.Top, task)
	if err != nil {
		return worktree.Retired{}, err
	}
	for _, id := range ids {
		if live, _ := run.Live(stateDir, id); !live {
			return worktree.Retired{}, finding.Finding{
				Code: finding.WorktreeInUse, Problem: fmt.Sprintf("run %s of %s is not recovered, and may hold work", id, task),
				Next: "run: agentflow runs recover " + id,
			}
		}
	}
	return w.store.Retire(ctx, task, options)
}

// RetireMerged retires each task whose branch is merged, as Retire does. It goes on after a task that
// it must keep, and returns why in kept. That includes a task whose state cannot be read.
func (w Worktrees) RetireMerged(ctx context.Context, options worktree.RetireOptions) (retired []worktree.Retired, kept finding.List, err error) {
	all, err := w.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	retired, kept = []worktree.Retired{}, finding.List{}
	for _, s := range all {
		if len(s.Findings) > 0 || s.Merge != worktree.Merged {
			kept = append(kept, s.Findings...)
		} else if done, err := w.Retire(ctx, s.Task, options); err != nil {
			kept = append(kept, finding.From(err)...)
		} else {
			retired = append(retired, done)
		}
	}
	return retired, kept, ctx.Err()
}

// FollowMove lets the repository around dir take over its runs and worktrees, if it was moved there.
// It runs no other program. Whatever opens the worktrees next reports an error.
func FollowMove(stateDir, dir string) {
	if repo, _ := git.Discover(dir); repo != nil {
		_ = worktree.Store{Repo: repo, StateDir: stateDir}.FollowMove()
	}
}
