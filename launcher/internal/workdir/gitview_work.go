package workdir

import (
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/workspace/gitview"
	"agentflow/launcher/internal/session"
)

// keptObjectsDir is the folder, among a run's files that were set aside, for the objects of its worker's stashes.
const keptObjectsDir = "git-objects"

// keepGitWork saves what would be lost with the Git views of a closed sandbox: stashes, and commits
// on branches that are not checked out. A stash may hold the user's own uncommitted changes.
// It reports whether the worker committed on the branch that is checked out.
func keepGitWork(s *session.Session) (committed bool) {
	dir, kept := filepath.Join(s.Journal.Dir, extrasDir, gitViewsDir), filepath.Join(s.Journal.Dir, run.SetAsideDir, keptObjectsDir)
	views, _ := os.ReadDir(dir) // There are none outside a repository.
	for _, view := range views {
		gitDir := filepath.Join(dir, view.Name())
		work := gitview.ReadWork(gitDir)
		committed = committed || work.Committed
		if len(work.Aside) == 0 {
			continue
		}
		s.Warn(finding.GitViewFailed, gitview.SaveObjects(gitDir, kept))
		maskIfPrivate(s, kept)
		s.Report(finding.Finding{
			Code:    finding.WriteDiscarded,
			Problem: "the worker left changes in a Git stash or on another branch, and your repository does not have them: " + ui.Some(work.Aside, 3),
			Next:    "to see them, run in that repository: GIT_ALTERNATE_OBJECT_DIRECTORIES=" + ui.Word(kept) + " git show -m " + work.Aside[0],
		})
	}
	return committed
}

// closeGitViews is for the worker's sandbox, just before its extras are discarded.
func (c *common) closeGitViews() {
	// A task's worker is told that the launcher commits for it.
	if keepGitWork(c.s) && c.tree == nil {
		c.s.Report(finding.Finding{
			Code: finding.WriteDiscarded, Problem: "commits that were made in the sandbox do not reach your repository; the changed files do",
			Next: "review those files, and commit them yourself",
		})
	}
}
