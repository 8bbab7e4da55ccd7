package job

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/workspace"
	"agentflow/sandbox"
)

// A Place is a copy of the workspace in which a worker runs.
type Place struct {
	workspace.Boundary
	// Folders marks the writable paths that were named with a final slash. A missing one is created as a folder.
	Folders map[string]bool
	// Copy, if set, is the host's folder that holds a private copy of the write paths, each at its
	// relative path. The sandbox shows them beneath Root. It needs a back end that can mount.
	Copy string
}

// Abs returns the absolute path of rel.
func (p *Place) Abs(rel string) string { return filepath.Join(p.Root, rel) }

func (p *Place) rules(access sandbox.Access, rels []string) []sandbox.Rule {
	rules := make([]sandbox.Rule, len(rels))
	for i, rel := range rels {
		rules[i] = sandbox.Rule{Path: p.Abs(rel), Access: access, Folder: p.Folders[rel]}
	}
	return rules
}

// Writable reports whether the worker's changes at rel are kept.
func (p *Place) Writable(rel string) bool {
	return Under(p.Write, rel) != "" && Under(p.Scratch, rel) == "" && Under(p.Hidden, rel) == "" && Under(p.Protected, rel) == ""
}

// Under returns the member of a sorted list that is rel or lies above it, or "".
func Under(sorted []string, rel string) string {
	for ; ; rel = filepath.Dir(rel) {
		if _, found := slices.BinarySearch(sorted, rel); found {
			return rel
		}
		if rel == "." || rel == "/" {
			return ""
		}
	}
}

// WorkerSpec returns the sandbox of the worker. mounts are further rules that the
// workspace needs, such as the verified copies of assets.
func (j *Job) WorkerSpec(p *Place, private string, mounts ...sandbox.Rule) sandbox.Spec {
	// Beneath a hidden or scratch path, a read rule would show the original.
	protected := slices.DeleteFunc(slices.Clone(p.Protected), func(rel string) bool {
		return Under(p.Hidden, rel) != "" || Under(p.Scratch, rel) != ""
	})
	return j.spec(p, j.Start, private,
		p.rules(sandbox.Read, []string{"."}), p.fromCopy(p.rules(sandbox.Write, p.Write)), p.rules(sandbox.Scratch, p.Scratch),
		p.rules(sandbox.Read, protected), p.asScratch(mounts, func(rel string) bool { return Under(p.Scratch, rel) == rel }))
}

// WithCopy returns the place with its write paths taken from the private copy at root, by mounts.
func (p *Place) WithCopy(root string) *Place {
	return &Place{Boundary: p.Boundary, Folders: p.Folders, Copy: root}
}

// InCopy returns the place as it is in the private copy at root.
func (p *Place) InCopy(root string) *Place {
	b, survey := p.Boundary, *p.Survey
	survey.Root = root
	// Publishing must be able to read every file, as Git must in a worktree.
	b.Survey, b.InWorktree = &survey, true
	return &Place{Boundary: b, Folders: p.Folders}
}

// fromCopy makes the rules for write paths show the private copy, if there is one.
func (p *Place) fromCopy(rules []sandbox.Rule) []sandbox.Rule {
	for i, rule := range rules {
		if rel, _ := fsutil.Rel(p.Root, rule.Path); p.Copy != "" {
			rules[i].Source, rules[i].Inline = filepath.Join(p.Copy, rel), rule.Access == sandbox.Scratch && rel != "."
		}
	}
	return rules
}

// OnHost returns the host's path of the file that the worker has at rel, which must be in a write path.
func (p *Place) OnHost(rel string) string { return filepath.Join(cmp.Or(p.Copy, p.Root), rel) }

// asScratch returns a copy of mounts in which the chosen ones are writable and thrown away.
func (p *Place) asScratch(mounts []sandbox.Rule, chosen func(rel string) bool) []sandbox.Rule {
	mounts = slices.Clone(mounts)
	for i, rule := range mounts {
		if rel, inside := fsutil.Rel(p.Root, rule.Path); inside && rule.Source != "" && chosen(rel) {
			mounts[i].Access = sandbox.Scratch
		}
	}
	return mounts
}

// CheckSpec returns the sandbox of the checks: a throwaway copy of the workspace, in
// which even the folders that are mounted from the checkout can be written.
func (j *Job) CheckSpec(p *Place, private string, mounts ...sandbox.Rule) sandbox.Spec {
	// The work has been published, but the user may have changed those files since.
	var copies []sandbox.Rule
	if p.Copy != "" {
		copies = p.fromCopy(p.rules(sandbox.Scratch, p.Write))
	}
	// A build in a monorepo also writes beside the workspace, as in the top's target folder.
	mounts = slices.Clone(mounts)
	for i, rule := range mounts {
		if j.Backend.Mounts() && p.InWorktree && rule.Access == sandbox.Read && rule.Source == "" && fsutil.Within(rule.Path, p.Root) {
			mounts[i].Access = sandbox.Scratch
		}
	}
	return j.spec(p, ".", private, p.rules(sandbox.Scratch, []string{"."}), copies, p.asScratch(mounts, func(string) bool { return true }))
}

// ReadOnlySpec shows what the worker would see, and lets nothing be written.
func (j *Job) ReadOnlySpec(p *Place, private string) sandbox.Spec {
	return j.spec(p, j.Start, private, p.rules(sandbox.Read, []string{"."}))
}

func (j *Job) spec(p *Place, start, private string, inside ...[]sandbox.Rule) sandbox.Spec {
	outside := j.Outside
	if p.Root != j.Workspace {
		outside = slices.Concat(outside, j.Checkout)
	}
	return sandbox.Spec{
		Backend: j.Backend, Runtime: j.Runtime, Dir: p.Abs(start), Private: private, Processes: j.Limits.Processes,
		Memory: j.Limits.Memory, CPUs: j.Limits.CPUs, FileSize: j.Limits.FileSize,
		Aliased: j.aliased(p), Image: j.imageRoot(), LocalServers: j.LocalServers, Certificates: j.Network.ReachesOtherMachines(),
		Rules: j.hideGit(p, slices.Concat(outside, slices.Concat(inside...), p.rules(sandbox.Hidden, p.Hidden))),
	}
}

// aliased returns the folder of the worktrees, if p is in it and its path has a name such as .local.
// Many tools skip or refuse every file beneath a name that starts with a dot.
func (j *Job) aliased(p *Place) string {
	if worktrees := filepath.Join(j.State, state.WorktreesDir); fsutil.Within(worktrees, p.Root) && strings.Contains(worktrees, "/.") {
		return worktrees
	}
	return ""
}
