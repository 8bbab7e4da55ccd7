package facts

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/internal/toolchain"
	"agentflow/policies"
	"agentflow/preflight/internal/paths"
	"agentflow/sandbox"
)

// toolchains are the manifest's presets, as they are installed on this machine.
type toolchains struct {
	setups []toolchain.Setup
	// reads are the paths outside the workspace that the presets need.
	reads    []paths.Resolved
	requests []policies.Request
	// options describe the project, and versions are what the version managers select for it.
	options  toolchain.Options
	versions toolchain.Versions
}

// findToolchains selects the programs' versions, and sets up each preset. A preset that fails is reported and left out.
func (f *Facts) findToolchains(ctx context.Context, dependencies []string) (t toolchains, err error) {
	s := f.Settings
	if f.backend.image != nil || !f.backend.kind.RunsHere() {
		return resolveToolchains(ctx, s, dependencies) // The host's programs are not used.
	}
	o := toolchain.Options{Workspace: s.Project.Workspace, Dependencies: dependencies, Path: searchPath(), Checks: f.worker.checks}
	for _, r := range resolveReads(s, f.Flags.Read) {
		if r.Err == nil && !fsutil.Within(o.Workspace, r.Real) {
			o.Reads = append(o.Reads, r.Real)
		}
	}
	versions, versionsErr := toolchain.SelectVersions(ctx, o, filepath.Join(o.Workspace, f.worker.start))
	o.Path = versions.Path
	t, err = setUpPresets(ctx, s, o)
	t.versions, t.requests = versions, append(t.requests, versions.Requests...)
	hasNetwork := len(s.Manifest.Network)+len(s.Manifest.Packages)+len(f.Flags.AllowHosts) > 0
	return t, errors.Join(versionsErr, err, toolchain.CheckSupported(o, hasNetwork))
}

// resolveToolchains sets up each preset, with the operator's PATH as it is.
func resolveToolchains(ctx context.Context, s Settings, dependencies []string) (toolchains, error) {
	return setUpPresets(ctx, s, toolchain.Options{Workspace: s.Project.Workspace, Dependencies: dependencies})
}

func setUpPresets(ctx context.Context, s Settings, o toolchain.Options) (t toolchains, err error) {
	t.options = o
	names := toolchain.WithImplied(s.Manifest.Toolchains)
	for _, name := range names {
		if companion := toolchain.Companion(name, o); companion != "" && !slices.Contains(names, companion) {
			names = append(names, companion)
		}
	}
	var problems finding.List
	for _, name := range names {
		o.Downloads = downloads(s, name)
		setup, err := toolchain.Resolve(ctx, name, o)
		if err != nil {
			problems = append(problems, finding.From(err)...)
			continue
		}
		t.setups, t.reads = append(t.setups, setup), append(t.reads, resolveAbsolute(setup.Read)...)
		t.requests = append(t.requests, setup.Requests...)
	}
	return t, problems.Err()
}

// downloads reports whether a preset may download packages. A package manager and its language
// share their registries, so either name in packages counts for both.
func downloads(s Settings, name string) bool {
	return slices.Contains(toolchain.WithImplied(s.Manifest.Packages), toolchain.WithImplied([]string{name})[0])
}

// private returns the settings among the presets' reads, such as those of a framework's Python.
func (t toolchains) private() (private []string) {
	for _, r := range t.reads {
		if r.Info != nil && r.Info.IsDir() {
			private = append(private, privateIn(r.Real)...)
		}
	}
	return private
}

// checkPackages refuses downloads for a toolchain that the manifest does not list.
func checkPackages(s Settings) (out finding.List) {
	for _, name := range s.Entries("packages", s.Manifest.Packages) {
		if !slices.Contains(toolchain.WithImplied(s.Manifest.Toolchains), name.Text) {
			out = append(out, name.Finding(finding.ToolchainUnlisted,
				fmt.Sprintf("%q is not among the toolchains", name.Text), "add it to toolchains"))
		}
	}
	return out
}

// dependencyMounts are the checkout's dependency folders, such as node_modules, that a worktree lacks and uses too.
type dependencyMounts struct {
	// folders are relative to the workspace.
	folders []string
	// rules show each folder at its path in the checkout, which a virtual environment's scripts name.
	rules []sandbox.Rule
}

// addToolchains makes the presets' output folders and dependency folders scratch. It protects a
// dependency folder whose writes cannot be thrown away.
func (b *Boundary) addToolchains(s Settings, setups []toolchain.Setup, backend sandbox.Backend) (out dependencyMounts) {
	at, root := s.Origin("toolchains", -1), b.survey.Root
	for _, setup := range setups {
		for _, rel := range setup.Scratch {
			b.addScratch(at.Entry("./"+rel), backend)
		}
		b.addHidden(setup.Hide)
		// Tools keep caches in their dependency folders, though not Go's. Without mounts, Python's
		// would write at a virtual environment's original path.
		installs := (setup.Name != "go" || downloads(s, setup.Name)) && (backend.Mounts() || setup.Name != "python")
		for _, rel := range setup.Borrow {
			dir := paths.Resolve(root, "./"+rel).Real
			if b.writesIn(dir) || job.Under(b.survey.Hidden, rel) != "" {
				continue
			}
			out.folders = append(out.folders, rel)
			original := sandbox.Rule{Path: dir, Access: sandbox.Read}
			if installs && backend.Mounts() && setup.Name == "python" {
				original.Access = sandbox.Scratch // A virtual environment is used at this path.
			}
			out.rules = append(out.rules, original)
			if !backend.Mounts() && rel == "node_modules" {
				b.addNodeCaches(rel)
			}
			out.rules = append(out.rules, b.hiddenIn(rel)...)
			if b.inScratch(rel) || installs && b.addScratch(at.Entry("./"+rel), backend) {
				b.rules.throwaway = append(b.rules.throwaway, rel)
			}
			// A worker must not change the dependencies that its checks will use.
			if i, found := slices.BinarySearch(b.survey.Protected, rel); !found && !b.inScratch(rel) {
				b.survey.Protected = slices.Insert(b.survey.Protected, i, rel)
			}
		}
	}
	return out
}

// hiddenIn returns the rules for the hidden files in a folder of the checkout.
func (b *Boundary) hiddenIn(folder string) (rules []sandbox.Rule) {
	for _, hidden := range b.survey.Hidden {
		if fsutil.Within(folder, hidden) {
			rules = append(rules, sandbox.Rule{Path: b.survey.Root + "/" + hidden, Access: sandbox.Hidden})
		}
	}
	return rules
}

// addHidden hides those of a preset's files that are not hidden yet.
func (b *Boundary) addHidden(rels []string) {
	for _, rel := range rels {
		if i, _ := slices.BinarySearch(b.survey.Hidden, rel); job.Under(b.survey.Hidden, rel) == "" {
			b.survey.Hidden = slices.Insert(b.survey.Hidden, i, rel)
		}
	}
}

// addScratch makes a preset's folder scratch, and reports whether it did. It does nothing
// if the folder is a link, could not be granted, or holds a path that the project wants written.
func (b *Boundary) addScratch(folder paths.Entry, backend sandbox.Backend) bool {
	root := b.survey.Root
	r := folder.Resolve(root)
	if len(r.Links) > 0 || checkGrant(b.survey, r, findTypo(root, r)) != nil || b.writesIn(r.Real) {
		return false
	}
	if r.Info != nil && !backend.Mounts() {
		// Without mounts, writes would reach the user's own folder. A worktree has a clone of the folder, or none.
		b.rules.worktreeScratch = append(b.rules.worktreeScratch, folder)
	} else {
		b.rules.grants.scratch, b.Scratch = append(b.rules.grants.scratch, folder), append(b.Scratch, r)
	}
	return true
}

// writesIn reports whether the project or the task wants to write at or inside dir.
func (b *Boundary) writesIn(dir string) bool {
	return slices.ContainsFunc(slices.Concat(b.Write, b.owns), func(r paths.Resolved) bool { return fsutil.Within(dir, r.Real) })
}

func (b *Boundary) inScratch(rel string) bool {
	return job.Under(relative(b.survey.Root, b.Scratch), rel) != ""
}
