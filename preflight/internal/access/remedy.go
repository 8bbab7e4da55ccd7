package access

import (
	"context"

	"agentflow/preflight/internal/facts"
)

// A Tried is something that a run was denied. Action and Target are as for Ask.
type Tried struct {
	Action, Target string
	// NotInWorktree is set for a file that the user's checkout has, and the run's worktree lacked.
	NotInWorktree bool
	// NotInHome is set for a file of the operator's HOME that the run looked for in its own.
	NotInHome bool
}

// Remedy answers for the launch that f describes. Only the answer's rule, fixes and Unfixable are of use.
func Remedy(ctx context.Context, f *facts.Facts, t Tried) (*Answer, error) {
	q, err := Ask(t.Action, t.Target)
	if err != nil {
		return nil, err
	}
	q.notInWorktree, q.notInHome, q.notBrokered = t.NotInWorktree, t.NotInHome, true
	if broken := brokenGrants(f); len(broken) > 0 {
		return nil, broken
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r, err := rule(f, q)
	if err != nil {
		return nil, err
	}
	if r.wants != (entry{}) {
		r.findFixes(ctx, f, q)
	}
	return &r.Answer, ctx.Err()
}
