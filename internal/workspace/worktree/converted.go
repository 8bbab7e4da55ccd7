package worktree

import (
	"context"
	"slices"

	"agentflow/internal/git"
)

// withoutUsersConversions leaves out of written the files that only the user's Git settings make differ
// from the branch. In a reused worktree, the user's git may have checked a file out with CRLF, or a
// link as a file.
func (c committer) withoutUsersConversions(ctx context.Context, written []string) []string {
	f := c.folder
	if f.rescuer.dir == "" {
		return written
	}
	f.dropPipes(written)
	different := comparer{c.injections.slot, f.git}.withoutConverted(ctx, f.root, written, f.tip.files)
	slices.Sort(different)
	return slices.DeleteFunc(different, func(name string) bool {
		want := f.tip.files[name]
		if want.Mode != git.ModeLink {
			return false
		}
		got, err := git.Measure(f.root, name, want.ID)
		return err == nil && got.ID == want.ID
	})
}
