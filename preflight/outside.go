package preflight

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/job"
	"agentflow/sandbox"
)

// gatherOutside decides what a worker sees beyond the workspace.
func (f *facts) gatherOutside(j *job.Job) {
	var shown []resolved
	system := f.policy.System
	if j.Image != nil {
		// Images leave this file to whoever runs them, and localhost needs it.
		system = []string{"/etc/hosts"}
	}
	for _, pattern := range system {
		paths := []string{pattern}
		if strings.Contains(pattern, "*") {
			paths, _ = filepath.Glob(pattern) // Built-in patterns are well formed.
		}
		for _, p := range paths {
			// A dry run for another system shows paths that this one lacks.
			if r := resolve("/", p); !j.Backend.RunsHere() {
				shown = append(shown, resolved{real: p})
			} else if r.info != nil {
				shown, f.systemDirs = append(shown, r), append(f.systemDirs, r.real)
			}
		}
	}
	policyReads := make([]named, len(f.policy.Read))
	for i, text := range f.policy.Read {
		policyReads[i] = named{origin{field: "read", file: f.show(f.policy.File)}, text}
	}
	f.reads = append(f.reads, resolveAll(j.Workspace, slices.Concat(
		policyReads, f.fromManifest("read", f.manifest.Read), f.fromFlag("--read", f.request.Read)))...)
	for _, r := range f.reads {
		if f.checkRead(r) != nil {
			continue
		}
		shown = append(shown, r)
		noteRepoRead(j, r)
		if rel, inside := fsutil.Rel(j.Workspace, r.typed); inside {
			j.CheckoutMounts = append(j.CheckoutMounts, rel)
		}
	}
	for _, r := range ignoreFilesAbove(j) {
		shown = append(shown, r)
		noteRepoRead(j, r)
	}
	if f.homeInSystem() {
		j.Outside = []sandbox.Rule{{Path: f.home}}
	}
	outside, _ := readRules(j, slices.Concat(shown, f.tools, f.installations(j), gitFolders(j)))
	j.Outside = slices.Concat(j.Outside, outside, []sandbox.Rule{{Path: j.State}, {Path: j.Config}})
	// A folder above the checkout, such as /usr, would show its hidden files.
	_, git := readRules(j, gitFolders(j))
	j.Checkout = slices.Concat([]sandbox.Rule{{Path: j.Workspace}}, git, j.Checkout)
	if store := graphStore(j); store != "" {
		j.Outside = append(j.Outside, sandbox.Rule{Path: store})
	}
}

// homeInSystem reports whether HOME is a person's folder beneath a system one,
// as /usr/home/NAME is and a service account's /usr/sbin is not.
func (f *facts) homeInSystem() bool {
	return fsutil.WithinAny(f.systemDirs, filepath.Dir(filepath.Dir(f.home)))
}

// inSystem reports whether the policy shows the real path p to every worker.
func (f *facts) inSystem(p string) bool {
	return fsutil.WithinAny(f.systemDirs, p) && (!fsutil.Within(f.home, p) || !f.homeInSystem())
}

// graphStore returns the Beads store that the operator has named, which is
// hidden like one called .beads, or "".
func graphStore(j *job.Job) string {
	if dir := os.Getenv("BEADS_DIR"); dir != "" {
		return resolve(j.Dir, dir).real
	}
	return ""
}

// readRules returns the rules beyond the workspace and those within it. It
// leaves agentflow's folders hidden.
func readRules(j *job.Job, shown []resolved) (outside, within []sandbox.Rule) {
	for _, r := range shown {
		for _, p := range append(r.links, r.real) {
			rule := sandbox.Rule{Path: p, Access: sandbox.Read}
			switch {
			// On macOS /tmp is a link, which may be shown.
			case p == "", reserved(p) && (p == r.real || p != "/tmp"):
			case fsutil.Within(j.Workspace, p):
				within = append(within, rule)
			case !fsutil.WithinAny([]string{j.State, j.Config}, p):
				outside = append(outside, rule)
			}
		}
	}
	return outside, within
}

// gitFolders lets git work inside. Without a manifest, a launch in a sub-folder
// shows that folder and not the whole repository's history.
func gitFolders(j *job.Job) []resolved {
	repo := j.Repo
	if repo == nil || repo.Top != j.Workspace && j.Manifest == "" {
		return nil
	}
	return []resolved{{real: repo.GitDir, links: repo.Links}, {real: repo.CommonDir}, {real: filepath.Join(repo.Top, ".git")}}
}

func checkReads(f *facts) (out finding.List) {
	for _, r := range f.reads {
		out = append(out, f.checkRead(r)...)
	}
	return out
}

func (f *facts) checkRead(r resolved) finding.List {
	switch {
	case r.err != nil:
		return finding.List{r.unresolved()}
	case r.info == nil:
		return finding.List{r.finding(finding.ReadMissing, fmt.Sprintf("%q does not exist", r.text), "create it, or leave it out")}
	case reserved(r.real):
		return finding.List{r.finding(finding.GrantProtected, fmt.Sprintf("%q would replace a private folder of the sandbox", r.text), "name narrower paths")}
	case r.info.Mode().Type()&^os.ModeDir != 0:
		return finding.List{r.finding(finding.GrantProtected, fmt.Sprintf("%q is a socket, pipe or device", r.text), "leave it out")}
	}
	if rel, inside := fsutil.Rel(f.project.Workspace, r.real); inside {
		if hidden := job.Under(f.boundary.survey.Hidden, rel); hidden != "" {
			return finding.List{r.hidden(hidden)}
		}
	} else if fsutil.WithinAny([]string{f.project.State, f.project.Config}, r.real) {
		return finding.List{r.finding(finding.GrantProtected, fmt.Sprintf("%q is inside agentflow's own folders", r.text), "leave it out")}
	}
	return nil
}
