package launcher

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
	"agentflow/sandbox"
)

// injectCheckoutMounts makes a mount point in the worktree for each of the checkout's
// untracked read paths, such as node_modules, and returns the rules that show
// the path there.
func (l *launch) injectCheckoutMounts(ctx context.Context) (mounts []string, rules []sandbox.Rule, err error) {
	hidden := slices.Clone(l.job.Outside)
	for _, rel := range l.job.Place.Hidden {
		hidden = append(hidden, sandbox.Rule{Path: l.job.Place.Abs(rel), Access: sandbox.Hidden})
	}
	for _, rel := range slices.Sorted(slices.Values(l.job.CheckoutMounts)) {
		if rel == "." || l.tree.Tracked(rel) || fsutil.WithinAny(l.injected, rel) || workspace.InControl(rel) != "" {
			continue
		}
		source, err := fsutil.Canonical(l.job.Place.Abs(rel))
		if err != nil {
			return nil, nil, err
		}
		rule, place := sandbox.Rule{Path: filepath.Join(l.tree.Dir, rel), Access: sandbox.Read, Source: source}, mountPointFor(source)
		// What lies outside the repository may be a whole disk, and is not cloned.
		if !l.job.Backend.Mounts() && !fsutil.Within(l.job.Repo.Top, source) {
			rule = sandbox.Rule{Path: source, Access: sandbox.Read}
			place = func(dst *os.Root, rel string) error { return dst.Symlink(source, rel) }
		}
		if err := l.inject(ctx, rel, place); err != nil {
			return nil, nil, err
		}
		mounts, rules = append(mounts, rel), append(append(rules, rule), hiddenBeneath(hidden, source, rule.Path)...)
	}
	return mounts, rules, nil
}

func mountPointFor(source string) func(dst *os.Root, rel string) error {
	return func(dst *os.Root, rel string) error {
		info, err := os.Lstat(source)
		if err != nil {
			return err
		}
		if info.IsDir() {
			return dst.Mkdir(rel, fs.ModePerm)
		}
		return dst.WriteFile(rel, nil, 0o644)
	}
}

// cloneSources does the work of the worktree's mounts on a back end that has
// none. It puts a fresh clone of the source, without the hidden files, at each
// mount point that is chosen. The clone is injected, so it is never committed.
func (l *launch) cloneSources(ctx context.Context, chosen func(mountPoint string) bool) error {
	for _, rule := range l.place.Extra {
		if rule.Source == "" || l.job.Backend.Mounts() || !chosen(rule.Path) {
			continue
		}
		var hidden []string
		for _, inSource := range hiddenBeneath(l.place.Extra, rule.Path, rule.Source) {
			hidden = append(hidden, inSource.Path)
		}
		name, _ := fsutil.Rel(l.tree.Top, rule.Path)
		err := l.tree.InjectFromTop(ctx, name, func(*os.Root, string) error { return fsutil.Clone(rule.Source, rule.Path, hidden...) })
		if err != nil {
			return fmt.Errorf("the task's worktree needs a copy of %s: %w", rule.Source, err)
		}
	}
	return nil
}

// isScratch reports whether the absolute path p is one of the scratch paths.
func (l *launch) isScratch(p string) bool {
	rel, inside := fsutil.Rel(l.place.Root, p)
	return inside && slices.Contains(l.place.Scratch, rel)
}
