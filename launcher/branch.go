package launcher

import (
	"context"
	"slices"

	"agentflow/internal/job"
)

// weighBranch says why what earlier attempts left on a task's branch, or in its
// worktree, keeps the task from closing. It returns nil if nothing does.
func (l *launch) weighBranch(ctx context.Context) (*verdict, error) {
	if l.branch == nil || !l.branch.Reused || l.job.Role != "writer" {
		return nil, nil
	}
	if l.branch.Accepted() {
		return &verdict{Failed, exitFailed, "the worker exited 0 but changed nothing since the task was last closed", seeLog}, nil
	}
	if foreign := outside(l.place.Write, l.branch.Written()); len(foreign) > 0 {
		return &verdict{
			Blocked, exitBlocked, "an earlier attempt changed what the task does not own now: " + some(foreign),
			"undo that with a commit in " + l.tree.Dir + ", or grant those paths again",
		}, nil
	}
	// The checks could pass because of files that no commit holds.
	loose, err := l.branch.Uncommitted(ctx)
	loose = outside(l.place.Scratch, loose)
	if len(loose) > 0 {
		return &verdict{
			Blocked, exitBlocked, "the task's worktree has changes outside the write paths that are not committed: " + some(loose),
			"commit or undo them in " + l.tree.Dir,
		}, nil
	}
	return nil, err
}

// outside keeps those of rels that lie in none of the sorted paths.
func outside(paths, rels []string) []string {
	return slices.DeleteFunc(slices.Clone(rels), func(rel string) bool { return job.Under(paths, rel) != "" })
}
