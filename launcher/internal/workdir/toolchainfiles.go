package workdir

import (
	"context"
	"maps"
	"os"
	"slices"

	"agentflow/internal/base/fsutil"
)

// injectToolchainFiles gives the worktree the untracked files that a package manager made in the
// checkout, such as Yarn's .pnp.cjs. It returns their paths, which the worker must not write.
func (in *injector) injectToolchainFiles(ctx context.Context) (rels []string, err error) {
	files := in.job.ToolchainFiles(in.tree.Dir)
	for _, rel := range slices.Sorted(maps.Keys(files)) {
		if in.tree.Tracked(rel) || in.tree.Committed(rel) || fsutil.WithinAny(in.injected, rel) {
			continue
		}
		write := func(dst *os.Root, rel string) error { return dst.WriteFile(rel, []byte(files[rel]), 0o644) }
		if err := in.inject(ctx, rel, write); err != nil {
			return nil, err
		}
		rels = append(rels, rel)
	}
	return rels, nil
}
