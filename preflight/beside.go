package preflight

import (
	"os"
	"path/filepath"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
)

// ignoreFilesAbove returns the .gitignore files that apply to a workspace in a
// sub-folder. A link is passed over, as it is by git.
func ignoreFilesAbove(j *job.Job) (files []resolved) {
	if len(gitFolders(j)) == 0 {
		return nil
	}
	for dir := j.Workspace; dir != j.Repo.Top && dir != "/"; {
		dir = filepath.Dir(dir)
		file := filepath.Join(dir, ".gitignore")
		if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, resolved{real: file})
		}
	}
	return files
}

// noteRepoRead notes what of a readable path lies in the repository and not in
// the workspace, since a worktree has it in another place.
func noteRepoRead(j *job.Job, r resolved) {
	if j.Repo == nil || j.Repo.Top == j.Workspace {
		return
	}
	for _, p := range append(r.links, r.real) {
		if fsutil.Within(p, j.Repo.Top) && p == r.real {
			p = j.Repo.Top
		}
		if name, inside := fsutil.Rel(j.Repo.Top, p); inside && !fsutil.Within(j.Workspace, p) && !fsutil.Within(".git", name) {
			j.RepoReads = append(j.RepoReads, name)
		}
	}
}
