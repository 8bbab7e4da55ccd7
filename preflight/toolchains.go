package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/program"
	"agentflow/internal/job"
	"agentflow/internal/toolchain"
	"agentflow/sandbox"
)

// gatherToolchains applies the presets. It follows the survey, which finds the
// dependency folders, and so adds to the boundary after the fact.
func (f *facts) gatherToolchains(ctx context.Context, j *job.Job, request *boundaryRequest) {
	m := f.manifest
	for i, name := range m.Packages {
		if !slices.Contains(m.Toolchains, name) {
			f.fail(f.origin("packages", i).finding(finding.ToolchainUnlisted, fmt.Sprintf("%q is not among the toolchains", name), "add it to toolchains"))
		}
	}
	if f.ci {
		return
	}
	for _, name := range distinct(slices.Clone(m.Toolchains)) {
		downloads := slices.Contains(m.Packages, name)
		setup, err := toolchain.Resolve(ctx, name, toolchain.Options{Workspace: j.Workspace, Downloads: downloads, Dependencies: f.boundary.survey.Dependencies})
		if f.fail(err) {
			continue
		}
		j.Toolchains, j.Programs = append(j.Toolchains, setup), append(j.Programs, setup.Programs...)
		for _, p := range setup.Read {
			f.tools = append(f.tools, resolve("/", p))
		}
		if len(setup.Path) > 0 {
			path := []string{"PATH=" + strings.Join(append(slices.Clip(setup.Path), program.PathIn(j.WorkerEnv)), ":")}
			j.WorkerEnv, j.CheckEnv = job.Overlay(j.WorkerEnv, path), job.Overlay(j.CheckEnv, path)
		}
		for _, rel := range setup.Scratch {
			f.presetScratch(request, rel)
		}
		for _, rel := range setup.Borrow {
			// With no mounts, pip would install at a virtual environment's original path.
			f.borrow(j, request, rel, downloads && (j.Backend.Mounts() || name == "node"))
		}
	}
}

// presetScratch gives way to whatever the project says about the same path.
func (f *facts) presetScratch(request *boundaryRequest, rel string) bool {
	b := &f.boundary
	scratch := named{f.origin("toolchains", -1), "./" + rel}
	r := scratch.resolve(b.survey.Root)
	if len(r.links) > 0 || b.checkGrant(r) != nil || b.asksFor(r.real) {
		return false
	}
	if r.info != nil && !f.request.Backend.Mounts() {
		// Writes would reach the user's own folder. A worktree has a clone of it, or none.
		request.worktreeScratch = append(request.worktreeScratch, scratch)
	} else {
		request.scratch, b.scratch = append(request.scratch, scratch), append(b.scratch, r)
	}
	return true
}

// asksFor reports whether the project or the task wants to write at or inside dir.
func (b boundaryFacts) asksFor(dir string) bool {
	return slices.ContainsFunc(slices.Concat(b.write, b.owns), func(r resolved) bool { return fsutil.Within(dir, r.real) })
}

// borrow keeps a worker from changing the dependencies that its checks will use.
func (f *facts) borrow(j *job.Job, request *boundaryRequest, rel string, throwaway bool) {
	survey := f.boundary.survey
	dir := resolve(survey.Root, "./"+rel).real
	if f.boundary.asksFor(dir) || job.Under(survey.Hidden, rel) != "" {
		return
	}
	j.CheckoutMounts = append(j.CheckoutMounts, rel)
	// A virtual environment's scripts name it by its path in the checkout.
	j.Checkout = append(j.Checkout, sandbox.Rule{Path: dir, Access: sandbox.Read})
	for _, hidden := range survey.Hidden {
		if fsutil.Within(rel, hidden) {
			j.Checkout = append(j.Checkout, sandbox.Rule{Path: survey.Root + "/" + hidden})
		}
	}
	inScratch := func() bool { return job.Under(relative(survey.Root, f.boundary.scratch), rel) != "" }
	if inScratch() || throwaway && f.presetScratch(request, rel) {
		request.throwaway = append(request.throwaway, rel)
	}
	if i, found := slices.BinarySearch(survey.Protected, rel); !found && !inScratch() {
		survey.Protected = slices.Insert(survey.Protected, i, rel)
	}
}
