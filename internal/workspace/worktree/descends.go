package worktree

import "context"

// Descends reports whether ancestor is in the history of commit. That is known
// only if the repository that holds workspace has both.
func Descends(ctx context.Context, workspace, commit, ancestor string) (holds, known bool, err error) {
	r, err := Discover(workspace)
	if r == nil || err != nil {
		return false, false, err
	}
	g, err := r.git(ctx)
	if err != nil {
		return false, false, err
	}
	for _, id := range []string{commit, ancestor} {
		if found, err := g.commitAt(ctx, id); found != id || err != nil {
			return false, false, err
		}
	}
	holds, err = g.before(ctx, ancestor, commit)
	return holds, err == nil, err
}
