package preflight

import (
	"cmp"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/toolchain"
)

func (c *pathCase) outsideWorkspace() {
	r := c.reach
	switch {
	case c.Allowed && c.write:
		c.Rule = c.toolchainRule("has its build cache in %q", r.Rule, func(toolchain.Setup) bool { return true })
	case c.Allowed:
		c.Rule = c.readRule(r.Rule)
		c.noteMissing()
	case r.Hidden && fsutil.WithinAny([]string{c.project.State, c.project.Config}, cmp.Or(c.host.real, r.Path)):
		c.refuse(builtIn("protected", "agentflow's own folders are hidden, but for what each run is given for itself"), "no entry can show them")
	case r.Hidden && r.Rule != "" && r.Rule == graphStore(c.job):
		c.refuse(builtIn("protected", "BEADS_DIR is the work graph, which is always hidden"), "no entry can show it")
	case r.Hidden:
		stop := r.Path
		if fsutil.Within(stop, c.host.real) {
			stop = c.host.real // It would get through a folder that led to a rule.
		}
		c.Rule = builtIn("none", "nothing grants it: no rule shows %q", stop)
		c.askToShow()
	default:
		c.Rule = c.readRule(r.Rule)
		c.Rule.Text += ", which is read-only"
		c.askToShow()
	}
}

// askToShow serves a path that ends, or is stopped, outside the workspace.
func (c *pathCase) askToShow() {
	h := c.host
	switch {
	case h.err != nil:
		c.Unfixable = h.unresolved().Problem
		return
	case c.write && !fsutil.Within(c.project.Workspace, h.real):
		c.Unfixable = "only paths in the workspace can be granted; for temporary files a worker has $TMPDIR"
		return
	}
	// A path shows the links on its way, and so the hidden link is the one to name.
	p := h.real
	for _, link := range h.links {
		if !slices.Contains(c.reach.Links, link) && !fsutil.Within(c.project.Workspace, link) {
			p = throughLink(link, h.real)
			break
		}
	}
	if rel, inHome := fsutil.Rel(c.home, p); inHome && rel != "." {
		p = "~/" + rel
	}
	c.wants = entry{"read", p}
}

// throughLink returns the narrowest path that goes by way of link towards end.
func throughLink(link, end string) string {
	target := resolve("/", link).real
	rest, _ := fsutil.Rel(target, end)
	return filepath.Join(link, rest)
}

// readRule finds who has made the path p, outside the workspace, readable.
func (c *pathCase) readRule(p string) Rule {
	shows := func(r resolved) bool { return r.real == p || slices.Contains(r.links, p) }
	if i := slices.IndexFunc(c.reads, shows); i >= 0 {
		r := c.reads[i]
		if r.line == 0 && r.file != "" {
			r.line = policyLines(c.policy.File)["read "+r.text]
		}
		return r.rule("read", "%s: %q", r.field, r.text)
	}
	preset := c.toolchainRule("shows %q", p, func(s toolchain.Setup) bool {
		return slices.ContainsFunc(s.Read, func(text string) bool { return shows(resolve("/", text)) })
	})
	switch {
	case preset.Kind != "":
		return preset
	case p == "":
		return builtIn("system", "the loader opens the root folder")
	case c.inSystem(p), slices.Contains(c.policy.System, p), slices.ContainsFunc(c.policy.System, func(text string) bool { return shows(resolve("/", text)) }):
		return builtIn("system", "the built-in policy shows %q to every worker", p)
	case slices.ContainsFunc(slices.Concat(gitFolders(c.job), ignoreFilesAbove(c.job)), shows):
		return builtIn("git", "%q is shown so that git works", p)
	}
	return builtIn("program", "%q belongs to agentflow, the worker's command or a program that it requires", p)
}
