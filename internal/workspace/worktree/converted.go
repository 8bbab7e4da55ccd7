package worktree

import (
	"context"
	"slices"

	"agentflow/internal/git"
)

// withoutConversions leaves out of written the files that only a conversion makes differ from the
// branch. A file in LFS holds its content and not its pointer. In a reused worktree, the user's git
// may also have checked a file out with CRLF, or a link as a file.
func (c committer) withoutConversions(ctx context.Context, written []string) []string {
	f, reused := c.folder, c.folder.rescuer.dir != ""
	g := f.plain
	if reused {
		g = f.git
	} else if g.LFS() == nil {
		return written
	}
	f.dropPipes(written)
	different := comparer{c.injections.slot, g}.withoutConverted(ctx, f.root, written, f.tip.files)
	slices.Sort(different)
	return slices.DeleteFunc(different, func(name string) bool {
		want := f.tip.files[name]
		if !reused || want.Mode != git.ModeLink {
			return false
		}
		got, err := git.Measure(f.root, name, want.ID)
		return err == nil && got.ID == want.ID
	})
}
