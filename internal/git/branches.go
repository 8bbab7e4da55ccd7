package git

import (
	"context"
	"slices"
	"strings"
)

// A Branch is a local or a remote-tracking branch.
type Branch struct {
	// Name is the short name, such as main or origin/main.
	Name, Tip string
	Local     bool
	// Current says that HEAD is on this branch.
	Current bool
	// Worktree is the folder that has the branch checked out, if any. The folder may no longer exist.
	Worktree string
}

// Branches lists the branches. The one with the latest commit comes first.
func (g Runner) Branches(ctx context.Context) (all []Branch, err error) {
	const fields = 4
	items, err := g.List(ctx, nil, "for-each-ref", "--sort=-committerdate",
		"--format=%(objectname)%00%(refname)%00%(HEAD)%00%(worktreepath)%00", "refs/heads/", "refs/remotes/")
	for f := range slices.Chunk(items[:len(items)-len(items)%fields], fields) {
		name, local := strings.CutPrefix(f[1], "refs/heads/")
		if !local {
			name = strings.TrimPrefix(name, "refs/remotes/")
		}
		all = append(all, Branch{Name: name, Tip: strings.TrimSpace(f[0]), Local: local, Current: f[2] == "*", Worktree: f[3]})
	}
	return all, err
}

// Resolve returns the id of the commit that name refers to, or "" if there is none.
func (g Runner) Resolve(ctx context.Context, name string) (string, error) {
	return g.Query(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}")
}
