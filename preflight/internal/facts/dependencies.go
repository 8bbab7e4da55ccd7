package facts

import (
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// sharedDependencies returns the dependency folders in the folders above a workspace that is part of
// a monorepo, as paths from the repository's top. A read path must show them.
func sharedDependencies(s Settings, reads []paths.Resolved) (names []string) {
	p := s.Project
	if p.Repo == nil || len(s.Manifest.Toolchains) == 0 {
		return nil
	}
	for dir := p.Workspace; dir != p.Repo.Top && dir != "/"; {
		dir = filepath.Dir(dir)
		for _, name := range []string{"node_modules", ".venv", "venv"} {
			folder := filepath.Join(dir, name)
			info, err := os.Lstat(folder)
			isRead := slices.ContainsFunc(reads, func(r paths.Resolved) bool { return r.Err == nil && fsutil.Within(r.Real, folder) })
			if rel, _ := fsutil.Rel(p.Repo.Top, folder); err == nil && info.IsDir() && isRead {
				names = append(names, rel)
			}
		}
	}
	return names
}

// discardWritesIn makes the shared dependency folders scratch, where the back end can throw writes away.
// It leaves alone a folder that the rules hide.
func discardWritesIn(shared []string, project job.Project, backend sandbox.Backend, rules []sandbox.Rule) []sandbox.Rule {
	for _, name := range shared {
		folder := filepath.Join(project.Repo.Top, name)
		hides := func(r sandbox.Rule) bool {
			return r.Access == sandbox.Hidden && fsutil.Within(project.Repo.Top, r.Path) && fsutil.Within(r.Path, folder)
		}
		if backend.Mounts() && !slices.ContainsFunc(rules, hides) {
			rules = append(rules, sandbox.Rule{Path: folder, Access: sandbox.Scratch})
		}
	}
	return rules
}

// addNodeCaches lets tools write their caches in the user's own node_modules, on a back end that cannot
// throw writes away. A cache that exists stays read-only, since the user's tools would run what a worker
// put there. The exception holds only Vite's temporary files, which are never read twice.
func (b *Boundary) addNodeCaches(nodeModules string) {
	for _, name := range []string{".cache", ".tmp", ".vite", ".vite-temp"} {
		r := paths.Resolve(b.survey.Root, "./"+nodeModules+"/"+name)
		if r.Err == nil && len(r.Links) == 0 && (r.Info == nil || name == ".vite-temp" && r.Info.IsDir()) {
			b.caches = append(b.caches, r)
		}
	}
}
