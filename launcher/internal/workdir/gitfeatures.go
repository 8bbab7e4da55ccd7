package workdir

import (
	"context"
	"fmt"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/session"
)

// checkRepository refuses a repository with a feature that a task's worktree cannot support.
func (c *common) checkRepository(ctx context.Context) error {
	notes, err := c.request.worktrees().Check(ctx, c.request.Job.Place.Writable)
	for _, note := range notes {
		c.s.Say(note)
	}
	return err
}

// completeTree fills in the LFS files of a worktree, and says what the worktree still lacks.
func (c *common) completeTree(ctx context.Context, tree *worktree.Tree) error {
	if n := tree.SkippedFiles(); n > 0 {
		c.s.Say(fmt.Sprintf("the worktree is sparse, like your checkout (files left out: %d)", n))
	}
	pointers, err := tree.FillLFS(ctx)
	if len(pointers) > 0 {
		c.s.Report(finding.Finding{
			Code: finding.LFSObjectMissing, Problem: "these files are Git LFS pointers in the worktree, as they are in your checkout: " + ui.Summarize(pointers),
			Next: "if the work needs their content, run: git lfs pull --exclude=",
		})
	}
	return err
}

// reportUnsigned reports a failure to sign, once. unsigned is nil if there was none.
func reportUnsigned(s *session.Session, unsigned *finding.Finding) {
	if unsigned != nil && !slices.Contains(s.Result.Findings, *unsigned) {
		s.Report(*unsigned)
	}
}
