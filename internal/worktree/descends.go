package worktree

import (
	"context"

	"agentflow/internal/hosttool"
)

// Descends reports whether ancestor is in the history of commit. That is known
// only if the repository that holds workspace has both.
func Descends(ctx context.Context, workspace, commit, ancestor string) (holds, known bool, err error) {
	r, err := Discover(workspace)
	if r == nil || err != nil {
		return false, false, err
	}
	g, err := r.git(ctx, workspace)
	if err != nil {
		return false, false, err
	}
	for _, id := range []string{commit, ancestor} {
		if found, err := g.commitAt(ctx, id); found != id || err != nil {
			return false, false, err
		}
	}
	if err = g.run(ctx, "merge-base", "--is-ancestor", ancestor, commit); hosttool.Status(err) == 1 {
		return false, true, nil
	}
	return err == nil, err == nil, err
}
