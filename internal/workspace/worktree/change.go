package worktree

import (
	"context"

	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/workspace/diff"
)

// WholeWork returns the range of a series' own work up to the commit tip, whether or not a run has
// proved it. Until HEAD has tip, the range leaves out what the two share, such as the commits that
// a rebase brought.
func (s Store) WholeWork(ctx context.Context, series task.Series, tip string) (git.Range, error) {
	w, err := s.Span(ctx, series.ID, series.Last.Base, tip)
	whole := git.Range{Base: w.Base, Tip: w.Commit}
	if err != nil || w.Commit == "" {
		return whole, err
	}
	g, err := s.Repo.Runner(ctx)
	if err != nil {
		return whole, err
	}
	head, err := headCommit(ctx, g)
	if err != nil {
		return whole, err
	}
	fork, err := g.History().MergeBase(ctx, tip, head)
	if err != nil || fork == "" || fork == tip {
		return whole, err
	}
	later, err := g.History().IsAncestor(ctx, w.Base, fork)
	if later {
		whole.Base = fork
	}
	return whole, err
}

// Diff returns the files that differ in a range, named from the top of the repository. It is for the
// user, so it hides no file. known is false if the repository lacks one of the two commits.
func (s Store) Diff(ctx context.Context, r git.Range) (files []diff.File, known bool, err error) {
	g, err := s.Repo.Runner(ctx)
	if err != nil {
		return nil, false, err
	}
	trees, err := g.Objects().Trees(ctx, []string{r.Base, r.Tip})
	if err != nil || trees[r.Base] == "" || trees[r.Tip] == "" {
		return nil, false, err
	}
	steps, err := g.History().Changes(ctx, r.Tip+" "+r.Base+"\n")
	if err != nil || len(steps) == 0 {
		return nil, true, err
	}
	files, err = readChanges(ctx, g, steps[0], func(name string) (string, bool) { return name, false })
	return files, true, err
}
