package facts

import (
	"context"
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/job"
	"agentflow/internal/workspace/worktree"
	"agentflow/preflight/internal/paths"
)

// GitPaths returns the paths that are shown so that git works inside the sandbox.
func GitPaths(project job.Project) []paths.Resolved { return ignoreFilesAbove(project) }

// ignoreFilesAbove returns the .gitignore files that apply to a workspace in a
// sub-folder. Like git, it skips one that is a link.
func ignoreFilesAbove(project job.Project) (files []paths.Resolved) {
	if project.Repo == nil {
		return nil
	}
	for dir := project.Workspace; dir != project.Repo.Top && dir != "/"; {
		dir = filepath.Dir(dir)
		file := filepath.Join(dir, ".gitignore")
		if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, paths.Resolved{Real: file})
		}
	}
	return files
}

// CheckRepository returns the features of the repository for which a task's worktree would be refused.
func CheckRepository(ctx context.Context, j *job.Job) finding.List {
	if j.Repo == nil {
		return nil
	}
	_, err := worktree.Store{Repo: j.Repo, StateDir: j.State, Workspace: j.Workspace}.Check(ctx, j.Place.Writable)
	return finding.From(err)
}
