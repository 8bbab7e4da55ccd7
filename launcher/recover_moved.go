package launcher

import (
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/run"
	"agentflow/internal/workspace/worktree"
)

// followMove lets the repository at Near take over its runs, if a dead run's workspace is gone. That
// run may be of this project, from before the project was moved. It reports whether it looked.
func (o RecoverOptions) followMove(dead []*run.Record) bool {
	gone := func(r *run.Record) bool { return r.Task != "" && !fsutil.Exists(r.Workspace) }
	if o.Near == "" || !slices.ContainsFunc(dead, gone) {
		return false
	}
	repo, _ := git.Discover(o.Near) // Whatever opens the repository or its worktrees next reports an error.
	return repo != nil && worktree.Store{Repo: repo, StateDir: o.StateDir}.FollowMove() == nil
}
