package facts

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// resolveReads follows the read paths of the policy, the manifest and the flags.
func resolveReads(s Settings, flagRead []string) []paths.Resolved {
	return paths.ResolveAll(s.Project.Workspace, slices.Concat(
		paths.Origin{Field: "read", File: s.Show(s.Policy.File)}.Entries(s.Policy.Read),
		s.Entries("read", s.Manifest.Read), s.Entries("home", s.Manifest.Home),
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
	rules, checkout                   []sandbox.Rule
	checkoutMounts, repoReads, shared []string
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
	shown := readRules(project, slices.Concat(system.shown, reads, tools))
	o.rules = append(slices.Concat(o.rules, shown), hide(project.State), hide(project.Config))
	if store := GraphStore(project); store != "" {
		o.rules = append(o.rules, hide(store))
	}
	// In a worktree the checkout is hidden. Otherwise a readable folder above it would show its hidden files.
	o.checkout = []sandbox.Rule{hide(project.Workspace)}
	return o
}

// readRules returns a read rule for each path beyond the workspace, and each link on the way to it.
// It makes none for agentflow's own folders.
func readRules(project job.Project, shown []paths.Resolved) (rules []sandbox.Rule) {
	for _, r := range shown {
		for _, p := range append(r.Links, r.Real) {
			// On macOS /tmp is a link, which may be shown.
			reserved := paths.Reserved(p) && (p == r.Real || p != "/tmp")
			if p != "" && !reserved && !fsutil.WithinAny([]string{project.Workspace, project.State, project.Config}, p) {
				rules = append(rules, sandbox.Rule{Path: p, Access: sandbox.Read})
			}
		}
	}
	return rules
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
