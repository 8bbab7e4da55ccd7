package workdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/program"
	"agentflow/internal/base/state"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/gitview"
	"agentflow/sandbox"
)

// The folders of the Git views, within the extras. A sandbox can write the first and only read the second.
const (
	gitViewsDir   = "git"
	gitObjectsDir = "git-objects"
)

// gitViews collects the views of one sandbox.
type gitViews struct {
	*common
	extras *Extras
	// place is the copy of the workspace that the repositories belong to. A private copy has none of
	// its own, and uses the checkout's.
	place  *job.Place
	hidden []string
	// unreachable lists the nested checkouts that the git of an outer one cannot enter.
	unreachable []string
	// made holds each view by the top of its files. routes has the views that cannot be mounted.
	made   map[string]gitview.View
	routes []gitview.Route
}

// addGitView gives a sandbox a view of each repository in place of its real Git folder, which the
// job's rules hide. A repository whose view fails stays hidden.
func (c *common) addGitView(ctx context.Context, use Purpose, e *Extras) error {
	j := c.request.Job
	v := &gitViews{common: c, extras: e, made: map[string]gitview.View{}, place: j.Place, hidden: union(j.Place.Hidden, c.layout.Place.Hidden)}
	if c.tree != nil {
		v.place = c.layout.Place
	}
	var nested, bare []string
	for _, rel := range v.place.Repositories() {
		if !workspace.IsDotGit(rel) {
			bare = append(bare, rel)
		} else if path.Dir(rel) != "." {
			nested = append(nested, path.Dir(rel))
		}
	}
	// The inner repositories come first, since a checkout's view depends on what became of those in it.
	v.addBare(ctx, bare)
	slices.SortFunc(nested, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, dir := range nested {
		v.addNested(ctx, dir)
	}
	v.addSubmodules(ctx)
	if err := v.addMain(ctx); err != nil {
		// A task's checks could pass just because git finds nothing.
		if c.request.Task != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		v.warn(err)
	}
	return cmp.Or(context.Cause(ctx), v.finish(use))
}

func (v *gitViews) addMain(ctx context.Context) (err error) {
	j := v.request.Job
	repo := j.Repo
	if repo == nil || fsutil.Within(filepath.Join(repo.Top, ".git"), j.Workspace) {
		return nil
	}
	prefix, _ := fsutil.Rel(repo.Top, j.Workspace)
	if v.tree != nil {
		if repo, err = git.CheckoutAt(v.tree.Top); err != nil {
			return err
		}
	}
	// Git finds new files by listing from the top. Otherwise it would report none, and still succeed.
	for dir, rest := v.layout.Place.Root, prefix; rest != "."; rest = path.Dir(rest) {
		dir = filepath.Dir(dir)
		v.extras.listed = append(v.extras.listed, dir)
	}
	fromTop := func(rels []string) (names []string) {
		for _, rel := range rels {
			names = append(names, path.Join(prefix, rel))
		}
		return names
	}
	var reviewed []string
	for _, work := range v.layout.Review.Works() {
		reviewed = append(reviewed, work.Commit, work.Base)
	}
	return v.add(ctx, repo.Top, gitview.Source{
		Repo: repo, Prefix: prefix, Commits: reviewed, Hides: j.HidesVersion, HideKey: j.HideKey(), Originals: j.Repo.Top,
		Hidden: fromTop(v.hidden), Frozen: fromTop(v.borrowed()), Unreachable: fromTop(v.unreachable),
	})
}

// borrowed returns the read-only paths that a worktree has from the checkout. They are no work of the
// task's, and `git stash` would fail on them.
func (v *gitViews) borrowed() (rels []string) {
	if v.tree == nil {
		return nil
	}
	for _, file := range v.request.Job.Settings {
		if !filepath.IsAbs(file.Path) {
			rels = append(rels, file.Path)
		}
	}
	for _, rule := range v.layout.Mounts {
		if rel, inside := fsutil.Rel(v.place.Root, rule.Path); inside && rule.Source != "" {
			rels = append(rels, rel)
		}
	}
	return rels
}

// add makes one view, and the rules that show it for the files at top.
func (v *gitViews) add(ctx context.Context, top string, src gitview.Source) error {
	j, name := v.request.Job, strconv.Itoa(len(v.made))
	to := gitview.Target{GitDir: filepath.Join(v.extras.dir, gitViewsDir, name), Objects: filepath.Join(v.extras.dir, gitObjectsDir, name)}
	src.Defaults = v.tree != nil
	view, err := gitview.Make(ctx, filepath.Join(j.State, state.GitViewsDir), src, to)
	if err == nil {
		err = v.attach(top, src.Repo, to)
	}
	if err != nil {
		next := "remove that cause; `git fsck` finds damage in a repository"
		if cause := finding.From(cmp.Or(src.Repo.CheckBorrowed(ctx), err))[0]; cause.Code == finding.GitObjectsMissing {
			err, next = cause, cause.Next
		}
		return errors.Join(finding.Finding{
			Code: finding.GitViewFailed, Path: top, Problem: "git cannot be used on this repository in the sandbox: " + ui.FirstLine(err.Error()), Next: next,
		}, fsutil.RemoveAll(to.GitDir), fsutil.RemoveAll(to.Objects))
	}
	if view.Blanks != "" {
		v.show(sandbox.Rule{Path: view.Blanks, Access: sandbox.Read})
	}
	if !view.Since.IsZero() {
		v.warn(finding.Finding{
			Code: finding.GitViewShallow, Path: top, Problem: "the history is very large, so in the sandbox it starts on " + view.Since.Format(time.DateOnly),
			Next: "if the work needs older commits, give the worker their diffs as inputs",
		})
	}
	v.made[top] = view
	return nil
}

// attach mounts the view where git looks for it. A .git that is a file or a link is covered by a
// file that names the view. With no mounts, or no .git to cover, the view gets a route for the
// wrapper. The host's own .git is never changed.
func (v *gitViews) attach(top string, repo *git.Repo, to gitview.Target) error {
	at := filepath.Join(repo.Top, ".git")
	if repo.Top == repo.GitDir {
		at = repo.GitDir
	}
	own := sandbox.Rule{Path: to.GitDir, Access: sandbox.Write}
	switch {
	case !v.request.Job.Backend.Mounts(), top != repo.Top:
		v.show(own)
		// A sandbox may show the folder of the worktrees at another path, so only the end of a path is matched.
		end := strings.TrimPrefix(top, filepath.Join(v.request.Job.State, state.WorktreesDir))
		v.routes = append(v.routes, gitview.Route{Top: end, GitDir: to.GitDir, Bare: top == repo.GitDir})
	case at == repo.GitDir:
		v.show(sandbox.Rule{Path: at, Access: sandbox.Write, Source: to.GitDir})
	default:
		pointer := filepath.Join(to.Objects, "gitfile")
		if err := os.WriteFile(pointer, fmt.Appendf(nil, "gitdir: %s\n", to.GitDir), 0o400); err != nil {
			return err
		}
		v.show(own, sandbox.Rule{Path: at, Access: sandbox.Read, Source: pointer})
	}
	return nil
}

// finish shows the views' objects. If there are routes, it puts the wrapper on PATH.
func (v *gitViews) finish(use Purpose) error {
	if len(v.made) == 0 {
		return nil
	}
	j, objects := v.request.Job, filepath.Join(v.extras.dir, gitObjectsDir)
	v.show(sandbox.Rule{Path: objects, Access: sandbox.Read})
	if j.Backend.Mounts() {
		// Git would stop looking for .git at the first of the sandbox's mounts.
		v.extras.Env = append(v.extras.Env, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1")
	}
	if len(v.routes) == 0 {
		return nil
	}
	allowed := j.WorkerEnv
	if use == ForChecks {
		allowed = j.CheckEnv
	}
	env, err := gitview.WriteWrapper(filepath.Join(objects, "bin"), program.PathIn(allowed), v.routes)
	v.extras.Env = append(v.extras.Env, env...)
	return err
}

func (v *gitViews) show(rules ...sandbox.Rule) { v.extras.Rules = append(v.extras.Rules, rules...) }

// warn reports a problem once, although a run may have several sandboxes.
func (v *gitViews) warn(err error) {
	for _, f := range finding.From(err) {
		if !slices.Contains(v.s.Result.Findings, f) {
			v.s.Warn(finding.GitViewFailed, f)
		}
	}
}
