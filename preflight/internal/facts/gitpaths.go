package facts

import (
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/job"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// gitRules returns the rules for the repository's Git folders, divided into those beyond the
// workspace and those within it.
func gitRules(project job.Project) (beyond, within []sandbox.Rule) {
	return readRules(project, gitFolders(project))
}

// GitPaths returns the paths that are shown so that git works inside the sandbox.
func GitPaths(project job.Project) []paths.Resolved {
	return slices.Concat(gitFolders(project), ignoreFilesAbove(project))
}

// gitFolders returns the repository's Git folders. A launch in a sub-folder without a
// manifest gets none, so that it does not show the whole repository's history.
func gitFolders(project job.Project) []paths.Resolved {
	repo := project.Repo
	if repo == nil || repo.Top != project.Workspace && project.Manifest == "" {
		return nil
	}
	return []paths.Resolved{{Real: repo.GitDir, Links: repo.Links}, {Real: repo.CommonDir}, {Real: filepath.Join(repo.Top, ".git")}}
}

// ignoreFilesAbove returns the .gitignore files that apply to a workspace in a
// sub-folder. Like git, it skips one that is a link.
func ignoreFilesAbove(project job.Project) (files []paths.Resolved) {
	if len(gitFolders(project)) == 0 {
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
