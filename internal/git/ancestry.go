package git

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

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
	holds, err = g.IsAncestor(ctx, ancestor, commit)
	return holds, err == nil, err
}

// IsAncestor reports whether the commit a is b, or in its history. Both must be here.
func (r *Repo) IsAncestor(ctx context.Context, a, b string) (bool, error) {
	g, err := r.Runner(ctx)
	if err != nil {
		return false, err
	}
	return g.IsAncestor(ctx, a, b)
}

// IsAncestor reports whether a is b or an ancestor of it.
func (g Runner) IsAncestor(ctx context.Context, a, b string) (bool, error) {
	fork, err := g.MergeBase(ctx, a, b)
	return fork == a, err
}

// MergeBase returns what `git merge-base` prints for args, or "" if the commits share no history.
func (g Runner) MergeBase(ctx context.Context, args ...string) (string, error) {
	return g.Query(ctx, append([]string{"merge-base"}, args...)...)
}

// Resolve returns the id of the commit that name refers to, or "" if there is none.
func (g Runner) Resolve(ctx context.Context, name string) (string, error) {
	return g.Query(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}")
}

// Trees maps each of the commits that the repository has to its tree. The ids may be untrusted
// text, so anything but a full id is skipped.
func (g Runner) Trees(ctx context.Context, commits []string) (map[string]string, error) {
	var asked []string
	var input strings.Builder
	for _, id := range commits {
		if IsID(id) {
			asked = append(asked, id)
			fmt.Fprintf(&input, "%s^{commit}^{tree}\n", id)
		}
	}
	out, err := g.Output(ctx, []byte(input.String()), "cat-file", "--batch-check=%(objectname)")
	trees := map[string]string{}
	for at, answer := range strings.Split(out, "\n") {
		if at < len(asked) && IsID(answer) {
			trees[asked[at]] = answer
		}
	}
	return trees, err
}

// HasCommit reports whether id is the full id of a commit in the repository.
func (g Runner) HasCommit(ctx context.Context, id string) (bool, error) {
	trees, err := g.Trees(ctx, []string{id})
	return err == nil && len(trees) > 0, err
}

// Log returns the short id and the subject of each commit in a range.
func (g Runner) Log(ctx context.Context, revisions ...string) ([]string, error) {
	out, err := g.Output(ctx, nil, slices.Concat([]string{"rev-list", "--oneline"}, revisions, []string{"--"})...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}

// IsID reports whether s is a full SHA-1 or SHA-256 object id.
func IsID(s string) bool {
	id, err := hex.DecodeString(s)
	return err == nil && (len(id) == 20 || len(id) == 32)
}
