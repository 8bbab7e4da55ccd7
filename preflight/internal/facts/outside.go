package facts

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/policies"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// System is the host's folders, such as /usr, that the policy shows to every worker.
type System struct {
	// Home is HOME's real path.
	Home  string
	shown []paths.Resolved
	// dirs are the real paths of those that exist here.
	dirs []string
}

// findSystem expands the policy's system patterns.
func findSystem(policy *policies.Policy, b backend) System {
	system, patterns := System{Home: paths.Resolve("/", "~").Real}, policy.System
	if b.image != nil {
		// An image has its own system folders. It leaves this file to the runtime, and localhost needs it.
		patterns = []string{"/etc/hosts"}
	}
	for _, p := range expand(patterns) {
		if !b.kind.RunsHere() {
			// A dry run for another system shows paths that this one lacks.
			system.shown = append(system.shown, paths.Resolved{Real: p})
		} else if r := paths.Resolve("/", p); r.Info != nil {
			system.shown, system.dirs = append(system.shown, r), append(system.dirs, r.Real)
		}
	}
	return system
}

// expand replaces each pattern that has a * in its last name with the paths that it matches.
// It lists a folder only once, since several patterns of every launch are in /etc.
func expand(patterns []string) (expanded []string) {
	listings := map[string][]string{}
	for _, pattern := range patterns {
		dir, name := filepath.Split(pattern)
		if !strings.Contains(name, "*") {
			expanded = append(expanded, pattern)
			continue
		}
		if _, listed := listings[dir]; !listed {
			listings[dir] = namesIn(dir)
		}
		first := len(expanded)
		for _, entry := range listings[dir] {
			if matches, _ := filepath.Match(name, entry); matches { // Built-in patterns are well formed.
				expanded = append(expanded, dir+entry)
			}
		}
		slices.Sort(expanded[first:])
	}
	return expanded
}

// namesIn returns the names in a folder, unsorted. What cannot be listed is not shown to a worker.
func namesIn(dir string) []string {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1)
	return names
}

// holdsHome reports whether HOME is a person's folder beneath a system folder.
// /usr/home/NAME is one, and a service account's /usr/sbin is not.
func (s System) holdsHome() bool { return fsutil.WithinAny(s.dirs, filepath.Dir(filepath.Dir(s.Home))) }

// Shows reports whether every worker can read the real path p.
func (s System) Shows(p string) bool {
	return fsutil.WithinAny(s.dirs, p) && (!fsutil.Within(s.Home, p) || !s.holdsHome())
}

// resolveReads follows the read paths of the policy, the manifest and the flags.
func resolveReads(s Settings, flagRead []string) []paths.Resolved {
	return paths.ResolveAll(s.Project.Workspace, slices.Concat(
		paths.Origin{Field: "read", File: s.Show(s.Policy.File)}.Entries(s.Policy.Read),
		s.Entries("read", s.Manifest.Read),
		flagEntries(s.Project, "--read", flagRead)))
}

// readsInCI returns the inputs and the manifest's read paths that CI can judge. It leaves out
// what a clone lacks, and what depends on the operator's machine.
func readsInCI(s Settings, inputs []paths.Resolved) []paths.Resolved {
	root := s.Project.Workspace
	reads := slices.Concat(inputs, paths.ResolveAll(root, s.Entries("read", s.Manifest.Read)))
	return slices.DeleteFunc(reads, func(r paths.Resolved) bool {
		return r.Info == nil || leavesWorkspace(root, r) && !paths.Reserved(r.Real)
	})
}

// leavesWorkspace reports whether a path starts or ends outside the workspace at root.
func leavesWorkspace(root string, r paths.Resolved) bool {
	return paths.OnHost(r.Text) || !fsutil.Within(root, cmp.Or(r.Real, r.Typed))
}

func resolveAbsolute(files []string) []paths.Resolved {
	return paths.ResolveAll("/", paths.Origin{}.Entries(files))
}

// checkRead refuses a read path that is broken, missing, hidden, or unsafe to mount.
func checkRead(project job.Project, hidden []string, r paths.Resolved) finding.List {
	refuse := func(code, problem, next string) finding.List {
		return finding.List{r.Finding(code, fmt.Sprintf("%q %s", r.Text, problem), next)}
	}
	switch {
	case r.Err != nil:
		return finding.List{r.Unresolved()}
	case r.Info == nil:
		return refuse(finding.ReadMissing, "does not exist", "create it, or leave it out")
	case paths.Reserved(r.Real):
		return refuse(finding.GrantProtected, "would replace a private folder of the sandbox", "name narrower paths")
	case r.Info.Mode().Type()&^os.ModeDir != 0:
		return refuse(finding.GrantProtected, "is a socket, pipe or device", "leave it out")
	}
	if rel, inside := fsutil.Rel(project.Workspace, r.Real); inside {
		if by := job.Under(hidden, rel); by != "" {
			return finding.List{hiddenFinding(r.Entry, by)}
		}
	} else if fsutil.WithinAny([]string{project.State, project.Config}, r.Real) {
		return refuse(finding.GrantProtected, "is inside agentflow's own folders", "leave it out")
	}
	return nil
}

// allowedReads returns the read paths that checkRead accepts.
func allowedReads(project job.Project, hidden []string, reads []paths.Resolved) []paths.Resolved {
	return slices.DeleteFunc(slices.Clone(reads), func(r paths.Resolved) bool { return checkRead(project, hidden, r) != nil })
}

// outside is what a worker sees beyond its own copy of the workspace. job.Job describes each field.
type outside struct {
	rules, checkout           []sandbox.Rule
	checkoutMounts, repoReads []string
}

// showOutside makes the rules that show the system folders, the read paths, the tools and
// Git's files. The rules hide HOME, agentflow's own folders and the work graph.
func showOutside(project job.Project, system System, reads, tools []paths.Resolved) (o outside) {
	for _, r := range reads {
		if rel, inside := fsutil.Rel(project.Workspace, r.Typed); inside {
			o.checkoutMounts = append(o.checkoutMounts, rel)
		}
	}
	reads = slices.Concat(reads, ignoreFilesAbove(project))
	o.repoReads = inRepoOnly(project, reads)

	hide := func(p string) sandbox.Rule { return sandbox.Rule{Path: p, Access: sandbox.Hidden} }
	if system.holdsHome() {
		o.rules = append(o.rules, hide(system.Home))
	}
	shown, _ := readRules(project, slices.Concat(system.shown, reads, tools, gitFolders(project)))
	o.rules = append(append(o.rules, shown...), hide(project.State), hide(project.Config))
	if store := GraphStore(project); store != "" {
		o.rules = append(o.rules, hide(store))
	}
	// In a worktree the checkout is hidden. Otherwise a readable folder above it would show its hidden files.
	_, git := readRules(project, gitFolders(project))
	o.checkout = append([]sandbox.Rule{hide(project.Workspace)}, git...)
	return o
}

// readRules returns a read rule for each path and each link on the way to it, divided into
// those beyond the workspace and those within it. It makes none for agentflow's own folders.
func readRules(project job.Project, shown []paths.Resolved) (beyond, within []sandbox.Rule) {
	for _, r := range shown {
		for _, p := range append(r.Links, r.Real) {
			rule := sandbox.Rule{Path: p, Access: sandbox.Read}
			switch {
			// On macOS /tmp is a link, which may be shown.
			case p == "", paths.Reserved(p) && (p == r.Real || p != "/tmp"):
			case fsutil.Within(project.Workspace, p):
				within = append(within, rule)
			case !fsutil.WithinAny([]string{project.State, project.Config}, p):
				beyond = append(beyond, rule)
			}
		}
	}
	return beyond, within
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

// inRepoOnly returns the parts of reads that lie in the repository but outside the workspace,
// relative to the repository's top. A worktree has its own copy of those.
func inRepoOnly(project job.Project, reads []paths.Resolved) (names []string) {
	if project.Repo == nil || project.Repo.Top == project.Workspace {
		return nil
	}
	top := project.Repo.Top
	for _, r := range reads {
		for _, p := range append(r.Links, r.Real) {
			if fsutil.Within(p, top) && p == r.Real {
				p = top
			}
			if name, inside := fsutil.Rel(top, p); inside && !fsutil.Within(project.Workspace, p) && !fsutil.Within(".git", name) {
				names = append(names, name)
			}
		}
	}
	return names
}
