package job

import (
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox"
)

// GitFolders returns the real Git folders that a sandbox around p could show: those of the
// workspace's repository, and those inside p.
func (j *Job) GitFolders(p *Place) (folders []string) {
	if j.Repo != nil {
		folders = []string{j.Repo.GitDir, j.Repo.CommonDir, filepath.Join(j.Repo.Top, ".git")}
	}
	for _, rel := range p.Repositories() {
		folders = append(folders, p.Abs(rel))
	}
	slices.Sort(folders)
	// An operator who launches in a Git folder has made it the workspace.
	return slices.DeleteFunc(slices.Compact(folders), func(dir string) bool { return dir == j.Workspace })
}

// hideGit returns rules under which no real Git folder can be read. They hold credentials and every
// version of each hidden file. The launcher adds a filtered view in their place.
func (j *Job) hideGit(p *Place, rules []sandbox.Rule) []sandbox.Rule {
	folders := j.GitFolders(p)
	// A bare repository may hold its own worktrees, and so the workspace.
	closed := slices.DeleteFunc(slices.Clone(folders), func(dir string) bool { return fsutil.Within(dir, j.Workspace) })
	rules = slices.DeleteFunc(rules, func(r sandbox.Rule) bool { return r.Access != sandbox.Hidden && fsutil.WithinAny(closed, r.Path) })
	for _, dir := range folders {
		rules = append(rules, sandbox.Rule{Path: dir, Access: sandbox.Hidden})
	}
	return rules
}
