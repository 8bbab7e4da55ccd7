package access

import (
	"cmp"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/toolchain"
	"agentflow/preflight/internal/facts"
	"agentflow/preflight/internal/paths"
)

// outsideWorkspace explains a path that ends, or is stopped, among the host's other files.
func (c *pathCase) outsideWorkspace() {
	r := c.reach
	switch {
	case c.Allowed && c.write:
		c.Rule = toolchainRule(c.settings, c.job.Toolchains, "has its build cache in %q", r.Rule, func(toolchain.Setup) bool { return true })
	case c.Allowed:
		c.Rule = c.readRule(r.Rule)
		c.noteMissing()
	case r.Hidden && fsutil.WithinAny([]string{c.job.State, c.job.Config}, cmp.Or(c.host.Real, r.Path)):
		c.refuse(builtIn("protected", "agentflow's own folders are hidden, but for what each run is given for itself"), "no entry can show them")
	case r.Hidden && r.Rule != "" && r.Rule == facts.GraphStore(c.job.Project):
		c.refuse(builtIn("protected", "BEADS_DIR is the work graph, which is always hidden"), "no entry can show it")
	case r.Hidden:
		stop := r.Path
		if fsutil.Within(stop, c.host.Real) {
			stop = c.host.Real // Name the whole path: a rule for it would open the folders above it.
		}
		c.Rule = builtIn("none", "nothing grants it: no rule shows %q", stop)
		c.askToShow()
	default:
		c.Rule = c.readRule(r.Rule)
		c.Rule.Text += ", which is read-only"
		c.askToShow()
	}
}

// askToShow proposes a read entry for a path that is denied outside the workspace.
func (c *pathCase) askToShow() {
	h := c.host
	switch {
	case h.Err != nil:
		c.Unfixable = h.Unresolved().Problem
		return
	case c.write && !fsutil.Within(c.job.Workspace, h.Real):
		c.Unfixable = "only paths in the workspace can be granted; for temporary files a worker has $TMPDIR"
		if repo := c.job.Repo; repo != nil && fsutil.Within(repo.Top, h.Real) {
			c.Unfixable = "only paths in the workspace can be granted; to write elsewhere in the repository, run agentflow init at its top, and launch from there"
		}
		return
	}
	// A read entry also shows the links on its way, so the entry must go through the first hidden link.
	p := h.Real
	for _, link := range h.Links {
		if !slices.Contains(c.reach.Links, link) && !fsutil.Within(c.job.Workspace, link) {
			p = throughLink(link, h.Real)
			break
		}
	}
	if rel, inHome := fsutil.Rel(c.system.Home, p); inHome && rel != "." {
		p = "~/" + rel
	}
	c.wants = entry{"read", p}
}

// throughLink returns the narrowest path that goes by way of link towards end.
func throughLink(link, end string) string {
	target := paths.Resolve("/", link).Real
	rest, _ := fsutil.Rel(target, end)
	return filepath.Join(link, rest)
}

// readRule returns the setting or built-in rule that makes p, a path outside the workspace, readable.
func (c *pathCase) readRule(p string) Rule {
	shows := func(r paths.Resolved) bool { return r.Real == p || slices.Contains(r.Links, p) }
	redacted := slices.Contains(c.redactedFiles(), p)
	if i := slices.IndexFunc(c.reads, func(r paths.Resolved) bool { return shows(r) || redacted && fsutil.Within(r.Real, p) }); i >= 0 {
		r := c.reads[i]
		if r.Line == 0 && r.File != "" {
			r.Line = c.settings.PolicyLines()["read "+r.Text]
		}
		return ruleAt(r.Origin, "read", "%s: %q", r.Field, r.Text)
	}
	preset := toolchainRule(c.settings, c.job.Toolchains, "shows %q", p, func(s toolchain.Setup) bool {
		return slices.ContainsFunc(s.Read, func(text string) bool { return shows(paths.Resolve("/", text)) })
	})
	switch {
	case preset.Kind != "":
		return preset
	case p == "":
		return builtIn("system", "the loader opens the root folder")
	case c.system.Shows(p), slices.Contains(c.settings.Policy.System, p), slices.ContainsFunc(c.settings.Policy.System, func(text string) bool { return shows(paths.Resolve("/", text)) }):
		return builtIn("system", "the built-in policy shows %q to every worker", p)
	case slices.ContainsFunc(facts.GitPaths(c.job.Project), shows):
		return builtIn("git", "%q is shown so that git works", p)
	}
	return builtIn("program", "%q belongs to agentflow, the worker's command or a program that it requires", p)
}
