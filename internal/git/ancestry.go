package git

import (
	"context"
	"encoding/hex"
	"slices"
)

// A History answers questions about commits: how they are related, what they changed, and whether
// their work has landed. It changes nothing in the repository.
type History struct{ git Runner }

// History returns the history of the repository that g runs in.
func (g Runner) History() History { return History{g} }

// Descends reports whether ancestor is in the history of commit. known is false unless the
// repository around workspace has both commits.
func Descends(ctx context.Context, workspace, commit, ancestor string) (holds, known bool, err error) {
	r, err := Discover(workspace)
	if r == nil || err != nil {
		return false, false, err
	}
	g, err := r.Runner(ctx)
	if err != nil {
		return false, false, err
	}
	for _, id := range []string{commit, ancestor} {
		if found, err := g.Resolve(ctx, id); found != id || err != nil {
			return false, false, err
		}
	}
	holds, err = g.History().IsAncestor(ctx, ancestor, commit)
	return holds, err == nil, err
}

// IsAncestor reports whether the commit a is b, or in its history. Both must be here.
func (r *Repo) IsAncestor(ctx context.Context, a, b string) (bool, error) {
	g, err := r.Runner(ctx)
	if err != nil {
		return false, err
	}
	return g.History().IsAncestor(ctx, a, b)
}

// IsAncestor reports whether a is b or an ancestor of it.
func (h History) IsAncestor(ctx context.Context, a, b string) (bool, error) {
	fork, err := h.MergeBase(ctx, a, b)
	return fork == a, err
}

// MergeBase returns what `git merge-base` prints for args, or "" if the commits share no history.
func (h History) MergeBase(ctx context.Context, args ...string) (string, error) {
	return h.git.Query(ctx, append([]string{"merge-base"}, args...)...)
}

// Log returns the short id and the subject of each commit in a range.
func (h History) Log(ctx context.Context, revisions ...string) ([]string, error) {
	return h.git.Lines(ctx, nil, slices.Concat([]string{"rev-list", "--oneline"}, revisions, []string{"--"})...)
}

// IsID reports whether s is a full SHA-1 or SHA-256 object id.
func IsID(s string) bool {
	id, err := hex.DecodeString(s)
	return err == nil && (len(id) == 20 || len(id) == 32)
}
