package workdir

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/internal/workspace/gitview"
	"agentflow/sandbox"
)

// addNested adds the view of the checkout at dir in the workspace.
func (v *gitViews) addNested(ctx context.Context, dir string) {
	// A .git that leads to no repository of this checkout's own is only hidden.
	repo, err := git.CheckoutAt(v.place.Abs(dir))
	if err == nil {
		v.warn(v.addInner(ctx, repo, dir, ""))
	}
	if _, made := v.made[v.place.Abs(dir)]; !made || !v.request.Job.Backend.Mounts() {
		v.unreachable = append(v.unreachable, dir)
	}
}

// addSubmodules serves the submodules of a worktree, which hold files and no .git, from those of the checkout.
func (v *gitViews) addSubmodules(ctx context.Context) {
	if v.tree == nil {
		return
	}
	for _, dir := range v.tree.Submodules {
		if repo, err := git.CheckoutAt(v.request.Job.Place.Abs(dir)); err == nil && job.Under(v.hidden, dir) == "" {
			v.warn(v.addInner(ctx, repo, dir, v.tree.SubmoduleCommit(dir)))
		}
	}
}

// addBare adds the views of the bare repositories. One that is tracked and has nothing to withhold is
// test data, and is shown as it is. The files of any other count as hidden in the checkout around it.
func (v *gitViews) addBare(ctx context.Context, dirs []string) {
	indexes := map[string]*git.Tracked{}
	isTracked := func(abs string) bool {
		around, _ := git.Discover(abs)
		if around == nil {
			return false
		}
		if indexes[around.Top] == nil {
			indexes[around.Top] = git.ReadTracked(around.Top)
		}
		name, _ := fsutil.Rel(around.Top, abs)
		return indexes[around.Top].In(name + "/").Has("HEAD")
	}
	for _, dir := range dirs {
		abs := v.place.Abs(dir)
		// With commondir, the folder is a linked worktree's part of another Git folder.
		if !fsutil.Exists(filepath.Join(abs, "commondir")) {
			v.warn(v.addInner(ctx, git.BareAt(abs), dir, ""))
		}
		if v.made[abs].Harmless && isTracked(abs) {
			v.show(sandbox.Rule{Path: v.layout.Place.Abs(dir), Access: sandbox.Read})
			v.routes = slices.DeleteFunc(v.routes, func(r gitview.Route) bool { return r.Top == abs })
		} else {
			v.hidden = union(v.hidden, []string{dir})
		}
	}
}

// addInner adds the view of the repository at dir in the workspace. A hide pattern applies both from
// the workspace and from the repository's own top. detached is as in gitview.Source.
func (v *gitViews) addInner(ctx context.Context, repo *git.Repo, dir, detached string) error {
	j := v.request.Job
	beneath := func(rels []string) (names []string) {
		for _, rel := range rels {
			if name, inside := strings.CutPrefix(rel, dir+"/"); inside {
				names = append(names, name)
			}
		}
		return names
	}
	return v.add(ctx, v.place.Abs(dir), gitview.Source{
		Repo: repo, Prefix: ".", Detached: detached, HideKey: j.HideKey() + " in " + dir, Originals: j.Place.Abs(dir),
		Hides: func(rel string, content func() ([]byte, error)) bool {
			return j.HidesVersion(path.Join(dir, rel), content) || j.HidesVersion(rel, content)
		},
		Hidden: beneath(v.hidden), Unreachable: beneath(v.unreachable),
		Untrusted: j.Repo == nil || repo.CommonDir != j.Repo.CommonDir,
	})
}
