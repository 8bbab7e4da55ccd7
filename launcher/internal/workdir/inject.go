package workdir

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/worktree"
	"agentflow/sandbox"
)

// An injector gives a worktree what the job needs from the user's checkout: the
// verified files, and the untracked folders such as node_modules. Nothing that is
// injected is committed, unless the worker edits it.
type injector struct {
	job  *job.Job
	tree *worktree.Tree
	// injected holds the paths in the workspace that come from the checkout.
	injected []string
	// mounts holds the rules that show the checkout's folders in the worktree.
	mounts []sandbox.Rule
	// scripts holds those of injected that are the stage's entry points.
	scripts []string
}

// A placer makes the file or folder rel in dst.
type placer = func(dst *os.Root, rel string) error

// prepareWorktree fills tree, and makes it the layout's place.
func (c *common) prepareWorktree(ctx context.Context, tree *worktree.Tree) (*injector, error) {
	in := &injector{job: c.request.Job, tree: tree}
	if err := in.injectVerified(ctx, c.layout.AssetCopies); err != nil {
		return nil, err
	}
	if err := in.showRepoReads(ctx); err != nil {
		return nil, err
	}
	mountPoints, err := in.showCheckoutMounts(ctx)
	if err != nil {
		return nil, err
	}
	lent, err := in.injectToolchainFiles(ctx)
	if err != nil {
		return nil, err
	}
	covered, err := c.injectStageScripts(ctx, in)
	if err != nil {
		return nil, err
	}
	place, err := in.job.WorktreePlace(tree.Dir, slices.Concat(tree.Submodules, mountPoints, lent, covered))
	if err != nil {
		return nil, err
	}
	// The clones are made after the place is checked, so that the check finds the same empty mount points on every back end.
	if err := in.cloneMounts(ctx, func(string) bool { return true }); err != nil {
		return nil, err
	}
	c.layout.Place, c.layout.Base, c.tree = place, tree.Base, tree
	c.layout.Mounts = append(slices.Clone(in.mounts), sandbox.Rule{Path: filepath.Join(tree.Top, ".git"), Access: sandbox.Hidden})
	c.mountAssets()
	return in, nil
}

func (in *injector) inject(ctx context.Context, rel string, place placer) error {
	in.injected = append(in.injected, rel)
	return in.tree.Inject(ctx, rel, place)
}

// injectVerified gives the worktree the very bytes that preflight checked.
func (in *injector) injectVerified(ctx context.Context, assetCopies []string) error {
	for _, file := range slices.Concat(in.job.Settings, in.job.Inputs) {
		// An input that an earlier attempt or a dependency has edited is work by now.
		if filepath.IsAbs(file.Path) || in.tree.Changed(file.Path) {
			continue
		}
		if err := in.inject(ctx, file.Path, copyOf(filepath.Join(in.job.Workspace, file.Path))); err != nil {
			return err
		}
		if sum, err := fsutil.Hash(filepath.Join(in.tree.Dir, file.Path), io.Discard); err != nil || sum != file.Sum {
			return finding.Finding{
				Code: finding.InputChanged, Path: file.Path, Problem: "changed while the launch was being prepared", Next: "launch again",
			}
		}
	}
	for i, a := range in.job.Assets() {
		if a.MatchesIn(in.tree.Dir) {
			continue
		}
		if err := in.inject(ctx, a.Path, copyOf(assetCopies[i])); err != nil {
			return err
		}
	}
	return nil
}

// showCheckoutMounts makes a mount point in the worktree for each of the checkout's
// untracked read paths, such as node_modules, and returns those paths.
func (in *injector) showCheckoutMounts(ctx context.Context) (mountPoints []string, err error) {
	hidden := slices.Clone(in.job.Outside)
	for _, rel := range slices.Concat(in.job.Place.Hidden, in.job.Place.Repositories()) {
		hidden = append(hidden, sandbox.Rule{Path: in.job.Place.Abs(rel), Access: sandbox.Hidden})
	}
	for _, rel := range slices.Sorted(slices.Values(in.job.CheckoutMounts)) {
		if rel == "." || in.tree.Tracked(rel) || fsutil.WithinAny(in.injected, rel) || workspace.InControl(rel) != "" {
			continue
		}
		source, err := fsutil.Canonical(in.job.Place.Abs(rel))
		if err != nil {
			return nil, err
		}
		rule, place := sandbox.Rule{Path: filepath.Join(in.tree.Dir, rel), Access: sandbox.Read, Source: source}, mountPointFor(source)
		// What lies outside the repository may be a whole disk, so it is linked and not cloned.
		if !in.job.Backend.Mounts() && !fsutil.Within(in.job.Repo.Top, source) {
			rule, place = sandbox.Rule{Path: source, Access: sandbox.Read}, linkTo(source)
		}
		if err := in.inject(ctx, rel, place); err != nil {
			return nil, err
		}
		mountPoints = append(mountPoints, rel)
		in.mounts = append(append(in.mounts, rule), moveHidden(hidden, source, rule.Path)...)
	}
	return mountPoints, nil
}

// cloneMounts takes the place of mounts on a back end that has none. At each chosen
// mount point it puts a fresh clone of the source, without the hidden files.
func (in *injector) cloneMounts(ctx context.Context, chosen func(mountPoint string) bool) error {
	for _, rule := range in.mounts {
		if rule.Source == "" || in.job.Backend.Mounts() || !chosen(rule.Path) {
			continue
		}
		var hidden []string
		for _, inSource := range moveHidden(in.mounts, rule.Path, rule.Source) {
			hidden = append(hidden, inSource.Path)
		}
		name, _ := fsutil.Rel(in.tree.Top, rule.Path)
		clone := func(*os.Root, string) error { return fsutil.Clone(rule.Source, rule.Path, hidden...) }
		if err := in.tree.InjectFromTop(ctx, name, clone); err != nil {
			return fmt.Errorf("the task's worktree needs a copy of %s: %w", rule.Source, err)
		}
	}
	return nil
}

// resetScratch clones the mounts that are scratch paths again, so that the checks do
// not see what the worker installed in them. It also puts back the work's version of the stage's scripts.
func (in *injector) resetScratch(ctx context.Context, place *job.Place) error {
	if err := in.tree.Withdraw(ctx, in.scripts); err != nil {
		return err
	}
	return in.cloneMounts(ctx, func(mountPoint string) bool {
		rel, inside := fsutil.Rel(place.Root, mountPoint)
		name, _ := fsutil.Rel(in.tree.Top, mountPoint)
		return inside && slices.Contains(place.Scratch, rel) || slices.Contains(in.job.SharedDependencies, name)
	})
}

// moveHidden returns the rules that hide something in the folder from, moved to the folder to.
func moveHidden(rules []sandbox.Rule, from, to string) (moved []sandbox.Rule) {
	for _, rule := range rules {
		if rule.Access == sandbox.Hidden && fsutil.Within(from, rule.Path) {
			moved = append(moved, sandbox.Rule{Path: to + strings.TrimPrefix(rule.Path, from), Access: sandbox.Hidden})
		}
	}
	return moved
}

func copyOf(source string) placer {
	return func(dst *os.Root, rel string) error {
		source, err := fsutil.Canonical(source)
		if err != nil {
			return err
		}
		src, err := os.OpenRoot(filepath.Dir(source))
		if err != nil {
			return err
		}
		defer src.Close()
		return fsutil.Copy(src, filepath.Base(source), dst, rel)
	}
}

func linkTo(source string) placer {
	return func(dst *os.Root, rel string) error { return dst.Symlink(source, rel) }
}

// mountPointFor makes an empty folder or file, whichever source is.
func mountPointFor(source string) placer {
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
