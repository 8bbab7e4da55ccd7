package worktree

import "context"

// Holds reports whether HEAD has all the work of commit, if only as a squash
// into files that had changed meanwhile.
func (r *Repo) Holds(ctx context.Context, commit string) (bool, error) {
	g, err := r.git(ctx)
	if err != nil {
		return false, err
	}
	head, err := g.commitAt(ctx, "HEAD")
	if err != nil || head == "" || !isID(commit) {
		return false, err
	}
	return g.holds(ctx, head, commit)
}
