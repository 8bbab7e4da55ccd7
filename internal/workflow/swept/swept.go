// Package swept opens a project for the commands that run git or bd in it.
//
// A worker whose launcher died may have left a Beads store, a repository or a manifest
// of its own, which git and bd would obey. So everything here first recovers the files
// of the dead runs nearby. Commands reach the tracker and the repository only through
// this package, and a test of imports holds them to that.
package swept

import (
	"context"
	"errors"

	"agentflow/internal/base/finding"
	"agentflow/internal/git"
	"agentflow/internal/workflow/beads"
	"agentflow/launcher"
	"agentflow/preflight"
)

// An Opener opens projects, and reports the recoveries that it makes first.
type Opener struct {
	// Progress is told what a recovery waits for.
	Progress func(text string)
	// Found is given the findings of each recovery.
	Found func([]finding.Finding)
}

// sweep recovers the files of the dead runs near dir, and leaves their tasks as they are.
// It reports whether there were any.
func (o Opener) sweep(ctx context.Context, stateDir, dir string) (found bool, err error) {
	FollowMove(stateDir, dir)
	recovered, err := launcher.Recover(ctx, launcher.RecoverOptions{StateDir: stateDir, Near: dir, Progress: o.Progress})
	for _, r := range recovered {
		o.Found(r.Findings)
		err = errors.Join(err, r.Unswept())
	}
	return len(recovered) > 0, err
}

// A Project is a project in which no dead run has left control files.
type Project struct{ *preflight.Project }

// Project opens the project around the request's folder.
func (o Opener) Project(ctx context.Context, request preflight.Request) (Project, error) {
	p, err := preflight.Open(request)
	if err != nil {
		return Project{}, err
	}
	changed, err := o.sweep(ctx, p.StateDir(), p.Workspace())
	if err == nil && changed {
		// A planted .git or manifest may have changed what was found the first time.
		p, err = preflight.Open(request)
	}
	if err != nil {
		return Project{}, err
	}
	return Project{p}, nil
}

// Tracker returns the project's work graph.
func (p Project) Tracker() *beads.Tracker {
	return beads.Open(p.Workspace()).UseManifest(p.Manifest())
}

// Descends is git.Descends in the project's repository.
func (p Project) Descends(ctx context.Context, commit, ancestor string) (holds, known bool, err error) {
	return git.Descends(ctx, p.Workspace(), commit, ancestor)
}

// WorkIn returns the commit head, less any review commits on top. It returns head itself if the
// project's repository lacks it.
func (p Project) WorkIn(ctx context.Context, head string) (string, error) {
	repo, err := git.Discover(p.Workspace())
	if repo == nil || err != nil {
		return head, err
	}
	g, err := repo.Runner(ctx)
	if err != nil {
		return "", err
	}
	works, err := g.History().SkipReviews(ctx, head)
	return works[head], err
}

// TrackerForLauncher is the Tracker option of a launch, a dry run and a recovery. Each
// sweeps for itself before it calls the function.
func TrackerForLauncher(workspace string) launcher.Tracker {
	return TrackerFor(preflight.Request{Dir: workspace})(workspace)
}

// TrackerFor is TrackerForLauncher for a launch whose request may name a manifest.
func TrackerFor(request preflight.Request) func(workspace string) launcher.Tracker {
	return func(workspace string) launcher.Tracker {
		tracker := beads.Open(workspace)
		// A launch reports an error of Open itself, and a recovery must go on without a manifest.
		if p, err := preflight.Open(request); err == nil && p.Workspace() == workspace {
			tracker.UseManifest(p.Manifest())
		}
		return tracker
	}
}
