package workdir

import (
	"context"

	"agentflow/internal/workspace/diff"
)

// The methods in this file are for a workspace in a worktree. inPlace has its own.

// baseCommit returns the commit that the work in the worktree started from.
func (c *common) baseCommit() string {
	if c.request.reviewsOtherWork() {
		for _, work := range c.layout.Review.Works() {
			if work.Commit == c.tree.Base {
				return work.Base
			}
		}
	}
	return c.tree.Base
}

func (c *common) SinceBase(ctx context.Context) ([]string, error) {
	return c.tree.Since(ctx, c.baseCommit())
}

func (c *common) Versions(ctx context.Context, rels []string) ([]diff.File, error) {
	files, err := c.tree.Versions(ctx, c.baseCommit(), rels, c.hidden)
	c.omitHiddenVersions(files)
	return files, err
}

func (c *common) CheckLayout(ctx context.Context, replace map[string]diff.Side) (Layout, func(), error) {
	return c.checkLayout(replace, func(*Layout, *replacements) error { return nil })
}
