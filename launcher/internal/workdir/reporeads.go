package workdir

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/sandbox"
)

// showRepoReads handles the readable paths that are in the repository but outside
// the workspace. Each appears at the same relative path in the worktree: the branch's
// version if it has one, or else the checkout's. A folder of the branch also gets the files that
// Git ignores in the checkout, such as a monorepo's node_modules and its other packages' builds.
func (in *injector) showRepoReads(ctx context.Context) error {
	var shown []string
	for names := union(in.job.RepoReads, nil); len(names) > 0; names = names[1:] {
		name := names[0]
		if fsutil.WithinAny(shown, name) {
			continue
		}
		source := filepath.Join(in.job.Repo.Top, name)
		isInput := slices.ContainsFunc(in.job.Inputs, func(file job.File) bool { return file.Path == source })
		if !in.tree.CommittedFromTop(name) || isInput {
			if err := in.lendFromTop(ctx, name); err != nil {
				return err
			}
			shown = append(shown, name)
			continue
		}
		in.mounts = append(in.mounts, sandbox.Rule{Path: filepath.Join(in.tree.Top, name), Access: sandbox.Read})
		ignored, err := in.ignoredIn(ctx, name)
		if err != nil {
			return err
		}
		names = append(names, ignored...)
	}
	return nil
}

// lendFromTop shows the checkout's version of a path outside the workspace.
func (in *injector) lendFromTop(ctx context.Context, name string) error {
	source, seenAt := filepath.Join(in.job.Repo.Top, name), filepath.Join(in.tree.Top, name)
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	rules, place := []sandbox.Rule{{Path: seenAt, Access: sandbox.Read}}, linkTo(source)
	if info.Mode().Type() != fs.ModeSymlink {
		rules[0].Source, place = source, mountPointFor(source)
		if slices.Contains(in.job.SharedDependencies, name) {
			rules[0].Access = sandbox.Scratch
		}
		rules = append(rules, moveHidden(in.job.Outside, source, seenAt)...)
	}
	in.mounts = append(in.mounts, rules...)
	return in.tree.InjectFromTop(ctx, name, place)
}

// ignoredIn lists the ignored files and folders of the checkout that the worktree's folder dir gets.
// It leaves out the workspace's own, those that are hidden, and those of editors and agents. All paths
// start at the top.
func (in *injector) ignoredIn(ctx context.Context, dir string) ([]string, error) {
	j := in.job
	if info, err := os.Lstat(filepath.Join(j.Repo.Top, dir)); err != nil || !info.IsDir() {
		return nil, nil //nolint:nilerr // Only the branch has it, or it is a file.
	}
	prefix, err := j.Repo.Prefix(j.Workspace)
	if err != nil {
		return nil, err
	}
	var hidden []string
	for _, rule := range j.Outside {
		if rel, inside := fsutil.Rel(j.Repo.Top, rule.Path); inside && rule.Access == sandbox.Hidden {
			hidden = append(hidden, rel)
		}
	}
	slices.Sort(hidden)
	names, err := j.Repo.IgnoredIn(ctx, dir)
	return slices.DeleteFunc(names, func(name string) bool {
		useless := slices.Contains([]string{"__pycache__", ".DS_Store", ".idea"}, path.Base(name)) || path.Ext(name) == ".log"
		return useless || job.Under(hidden, name) != "" || workspace.InControl(name) != "" ||
			fsutil.Within(name, prefix) || fsutil.Within(prefix, name) || in.tree.CommittedFromTop(name)
	}), err
}
