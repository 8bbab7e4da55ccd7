package launcher

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/sandbox"
)

// showRepoReads makes what the worker may read in the repository, beyond the
// workspace, appear at the same relative path in the worktree: the branch's
// version if it has one, or else the checkout's.
func (l *launch) showRepoReads(ctx context.Context) (rules []sandbox.Rule, err error) {
	var injected []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(l.job.RepoReads))) {
		source, seenAt := filepath.Join(l.job.Repo.Top, name), filepath.Join(l.tree.Top, name)
		isInput := slices.ContainsFunc(l.job.Inputs, func(in job.File) bool { return in.Path == source })
		if fsutil.WithinAny(injected, name) {
			continue
		}
		rules = append(rules, sandbox.Rule{Path: seenAt, Access: sandbox.Read})
		if l.tree.CommittedFromTop(name) && !isInput {
			continue
		}
		info, err := os.Lstat(source)
		if err != nil {
			return nil, err
		}
		place := func(dst *os.Root, name string) error { return dst.Symlink(source, name) }
		if info.Mode().Type() != fs.ModeSymlink {
			rules[len(rules)-1].Source, place = source, mountPointFor(source)
			rules = append(rules, hiddenBeneath(l.job.Outside, source, seenAt)...)
		}
		if err := l.tree.InjectFromTop(ctx, name, place); err != nil {
			return nil, err
		}
		injected = append(injected, name)
	}
	return rules, nil
}

// hiddenBeneath carries what the rules hide in source along with it.
func hiddenBeneath(rules []sandbox.Rule, source, seenAt string) (moved []sandbox.Rule) {
	for _, rule := range rules {
		if rule.Access == sandbox.Hidden && fsutil.Within(source, rule.Path) {
			moved = append(moved, sandbox.Rule{Path: seenAt + strings.TrimPrefix(rule.Path, source), Access: sandbox.Hidden})
		}
	}
	return moved
}
