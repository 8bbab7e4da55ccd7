package workdir

import (
	"context"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/workspace/diff"
	"agentflow/sandbox"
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
	return c.checkLayout(replace, func(layout *Layout, r *replacements) error {
		if err := c.resetTree(ctx); err != nil {
			return err
		}
		layout.Mounts = c.mountsForChecks()
		for _, name := range c.extra {
			p := filepath.Join(c.tree.Top, name)
			if rel, inside := fsutil.Rel(c.tree.Dir, p); inside {
				r.remove(rel)
			} else {
				layout.Mounts = append(layout.Mounts, sandbox.Rule{Path: p, Access: sandbox.Hidden})
			}
		}
		// The manifest and the lock file are there for the worker. An input is lent to the checks too.
		j := c.request.Job
		for _, file := range j.Settings {
			isInput := slices.ContainsFunc(j.Inputs, func(input job.File) bool { return input.Path == file.Path })
			if !filepath.IsAbs(file.Path) && !c.tree.Committed(file.Path) && !isInput {
				r.remove(file.Path)
			}
		}
		return nil
	})
}

// resetTree makes the worktree's files those of a fresh checkout, once, and sets c.extra.
func (c *common) resetTree(ctx context.Context) (err error) {
	if c.isReset {
		return nil
	}
	rescuedBefore := c.tree.Rescued() != ""
	c.extra, err = c.tree.Reset(ctx)
	if dir := c.tree.Rescued(); dir != "" && !rescuedBefore {
		c.s.Say("uncommitted changes in the task's worktree were in the way of the checks, and are now in " + dir)
	}
	c.isReset = err == nil
	return err
}

// mountsForChecks returns the layout's mounts, except those that put the checkout's version over a path of the commit.
func (c *common) mountsForChecks() (mounts []sandbox.Rule) {
	for _, rule := range c.layout.Mounts {
		name, inside := fsutil.Rel(c.tree.Top, rule.Path)
		switch {
		case rule.Path == c.sidesPath(): // A link into it must not pass for a resolved conflict.
		case !inside, rule.Source == "", slices.Contains(c.layout.AssetCopies, rule.Source), c.tree.Lent(name):
			mounts = append(mounts, rule)
		case !fsutil.Within(c.tree.Dir, rule.Path):
			mounts = append(mounts, sandbox.Rule{Path: rule.Path, Access: sandbox.Read})
		}
	}
	return mounts
}
