package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/workflow/holder"
	"agentflow/internal/workflow/swept"
	"agentflow/internal/workspace/worktree"
	"agentflow/manifest"
)

// A workplace is what this machine knows of the tasks: their runs and their work.
type workplace interface {
	// holder finds the run that has claimed a task.
	holder(t task.Task) (holder.Run, error)
	// reviewStages returns the stages to which the manifest gives a reviewer's role.
	reviewStages() ([]string, error)
	present(ctx context.Context, series []task.Series) (map[string]worktree.SeriesState, error)
	// sizes is git.History.Sizes. It returns none outside Git, and until branches has succeeded.
	sizes(ctx context.Context, ranges []git.Range) (map[git.Range]git.Size, error)
	// branches returns none outside Git. The methods below are called only if there are branches.
	branches(ctx context.Context) ([]git.Branch, error)
	incoming(ctx context.Context, tips []string) (git.Incoming, error)
	tryMerges(ctx context.Context, pairs [][2]string) []git.MergeTrial
	// changes returns the changes of each range.
	changes(ctx context.Context, ranges []git.Range) ([][]git.Change, error)
	// holds reports whether a commit in the history of head has the changes of tip. It takes several
	// git calls.
	holds(ctx context.Context, head, tip string) (bool, error)
}

// A checkout is the workplace of a real project.
type checkout struct {
	workspace, manifest, stateDir string
	// branches sets repo and git. repo stays nil outside Git.
	repo *git.Repo
	git  git.Runner
	// opened is set once git can be used.
	opened bool
}

func checkoutOf(p swept.Project) *checkout {
	return &checkout{workspace: p.Workspace(), manifest: p.Manifest(), stateDir: p.StateDir()}
}

func (c *checkout) holder(t task.Task) (holder.Run, error) { return holder.Find(c.stateDir, t) }

func (c *checkout) reviewStages() (stages []string, err error) {
	if c.manifest == "" {
		return nil, nil
	}
	m, _, err := manifest.Load(c.manifest)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(m.Stages(), func(stage string) bool { return !task.Role(m.ForStage(stage).Role).Traits().NeedsVerdict }), nil
}

func (c *checkout) present(ctx context.Context, series []task.Series) (map[string]worktree.SeriesState, error) {
	return worktree.Current(ctx, c.workspace, series)
}

func (c *checkout) branches(ctx context.Context) (_ []git.Branch, err error) {
	if c.repo, err = git.Discover(c.workspace); err != nil || c.repo == nil {
		return nil, err
	}
	if c.git, err = c.repo.Runner(ctx); err != nil {
		return nil, err
	}
	c.opened = true
	return c.git.Branches(ctx)
}

func (c *checkout) sizes(ctx context.Context, ranges []git.Range) (map[git.Range]git.Size, error) {
	if !c.opened || len(ranges) == 0 {
		return map[git.Range]git.Size{}, nil
	}
	return c.git.History().Sizes(ctx, ranges)
}

func (c *checkout) incoming(ctx context.Context, tips []string) (git.Incoming, error) {
	return c.git.History().Incoming(ctx, tips)
}

func (c *checkout) tryMerges(ctx context.Context, pairs [][2]string) []git.MergeTrial {
	return c.git.TryMerges(ctx, c.repo, pairs)
}

func (c *checkout) changes(ctx context.Context, ranges []git.Range) ([][]git.Change, error) {
	var pairs strings.Builder
	for _, r := range ranges {
		fmt.Fprintln(&pairs, r.Tip, r.Base)
	}
	return c.git.History().Changes(ctx, pairs.String(), "--always")
}

func (c *checkout) holds(ctx context.Context, head, tip string) (bool, error) {
	return c.git.History().Contains(ctx, head, tip)
}
